//! The names that a module gives to the link, and takes from it.

use serde::{Deserialize, Serialize};

use super::{Fact, Symbols};
use crate::analysis::{ModuleAssembly, ModuleContext};
use crate::backend::WholeModule;
use crate::llvm::{Global, Linkage};
use crate::object::native::{Binding, Strength};

impl Fact for Symbols {
    fn gather(cx: &ModuleContext) -> Self {
        let mut symbols = Self::default();
        for global in cx.module.globals().filter(|global| !global.is_local() && !global.is_reserved()) {
            if global.is_emitted() {
                symbols.define(global.link_name(), binding(global));
            } else if global.linkage() != Linkage::ExternalWeak && global.users().next().is_some() {
                symbols.undefined.push(global.link_name());
            }
        }
        // Parsing assembly takes a process, and only a missing library function can depend on it.
        if (cx.build.freestanding || cx.triple().lacks_runtime()) && cx.backend_run().is_none() {
            symbols.defined.extend_from_slice(&cx.get::<ModuleAssembly>().exported);
        }
        symbols
    }
}

fn binding(global: Global) -> Binding {
    let strength = match (global.common_size(), global.linkage()) {
        (Some(size), _) => Strength::Common(size),
        (_, Linkage::Weak | Linkage::LinkOnce) => Strength::Weak,
        _ => Strength::Strong,
    };
    let comdat = global.comdat().filter(|comdat| comdat.deduplicates());
    Binding { strength, comdat: comdat.map(|comdat| comdat.name().into_owned()) }
}

/// What the module's object file leaves undefined. Empty unless `--confirm` or the host compiled it.
#[derive(Default, Serialize, Deserialize)]
pub struct ConfirmedSymbols(pub Vec<String>);

impl Fact for ConfirmedSymbols {
    fn gather(cx: &ModuleContext) -> Self {
        if let Some(run) = cx.backend_run() {
            return Self(run.symbols.iter().flat_map(|symbols| &symbols.undefined).cloned().collect());
        }
        let verdict = (cx.build.confirm && cx.is_final()).then(|| cx.get::<WholeModule>().as_ref()).flatten();
        Self(verdict.map(|verdict| verdict.undefined().to_vec()).unwrap_or_default())
    }
}
