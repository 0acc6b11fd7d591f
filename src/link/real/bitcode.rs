//! Reads what a bitcode file of a link shares with the others. It has no record, and LTO's objects no longer show it.

use super::LinkModel;
use crate::analysis::abi::InterfaceScope;
use crate::analysis::{BuildOptions, Compilation, ModuleContext, Stage};
use crate::facts::{Allowances, Fact, Facts, Interface, Need, Platform, SourceFile};
use crate::llvm::{Context, OwnedModule};
use crate::model::Gap;
use crate::sys::Child;

impl LinkModel<'_> {
    /// One unit for each such file, with no symbols, since those are in LTO's objects.
    pub fn bitcode_units(&self, child: &Child, needs: &[Need]) -> Vec<(Facts, Vec<Gap>)> {
        let is_wanted = needs.contains(&Need::of::<Interface>());
        let files = self.loaded().filter(|(_, file)| is_wanted && file.is_bitcode());
        files
            .map(|(index, file)| read(child, Facts::empty(self.source(index), needs), file.content()))
            .collect()
    }
}

fn read(child: &Child, mut facts: Facts, content: &[u8]) -> (Facts, Vec<Gap>) {
    let (context, build) = (Context::new(child), BuildOptions::default());
    let module = match OwnedModule::parse(&context, content, "", |_| None) {
        Ok(module) => module,
        Err(problem) => return (facts, vec![Gap::input(super::units::DECLARATIONS, problem)]),
    };
    let cx = ModuleContext::new(module.view(), &build, Compilation::at(Stage::BeforeLink));
    facts.platform = Some(Platform::new(cx.triple(), false));
    facts.language = cx.language();
    facts.set(Allowances::gather(&cx));
    facts.set(SourceFile::gather(&cx));
    facts.set(Interface::of(&cx, InterfaceScope::Outer, None));
    (facts, cx.take_gaps())
}
