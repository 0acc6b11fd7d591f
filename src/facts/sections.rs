//! The named ELF sections that a module puts its definitions in.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::Fact;
use crate::analysis::ModuleContext;
use crate::model::Position;

/// For each section, its first thread-local member and its first other one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct NamedSections(pub Vec<SectionMember>);

#[derive(Clone, Serialize, Deserialize)]
pub struct SectionMember {
    pub section: String,
    pub symbol: String,
    pub is_thread_local: bool,
    pub position: Option<Position>,
}

impl Fact for NamedSections {
    fn gather(cx: &ModuleContext) -> Self {
        let triple = cx.triple();
        // These emulate thread-local storage by default, and then ignore the variable's section.
        let may_emulate =
            triple.environment == "android" || triple.environment == "ohos" || triple.system == "openbsd";
        if triple.format != "elf" || may_emulate {
            return Self::default();
        }
        let (mut members, mut seen) = (Vec::new(), FxHashSet::default());
        let globals = cx.module.functions().map(|function| *function).chain(cx.module.variables());
        for global in globals.filter(|global| global.has_section()) {
            let section = global.section();
            if section == "llvm.metadata" || !cx.is_live(global) {
                continue;
            }
            let is_thread_local = global.is_thread_local();
            if seen.insert((section.clone(), is_thread_local)) {
                let (section, symbol) = (section.into_owned(), global.name().into_owned());
                members.push(SectionMember { section, symbol, is_thread_local, position: global.position() });
            }
        }
        Self(members)
    }
}
