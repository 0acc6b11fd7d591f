//! What only joining the files shows.

mod asm_duplicate;
mod asm_reference;
mod device_duplicate;
mod device_undefined;
mod flag_conflict;
mod late_reference;
mod section_conflict;

use rustc_hash::FxHashSet;

use crate::analysis::{InlineAssemblyCalls, ModuleContext};
use crate::llvm::{Global, Instruction};

pub(super) const LINTS: &[super::Lint] = &[
    flag_conflict::LINT,
    section_conflict::LINT,
    asm_duplicate::LINT,
    asm_reference::LINT,
    late_reference::LINT,
    device_undefined::LINT,
    device_duplicate::LINT,
];

/// The module's assembly, then the text of each inline assembly that will be emitted, with its call.
fn assembly_texts<'m>(cx: &ModuleContext<'m>) -> Vec<(std::borrow::Cow<'m, str>, Option<Instruction<'m>>)> {
    let is_emitted = |&&call: &&Instruction<'m>| {
        call.function().is_some_and(|function| cx.is_live(*function)) && cx.is_reachable(call)
    };
    let calls = cx.get::<InlineAssemblyCalls>().iter().filter(is_emitted);
    let inline = calls.filter_map(|&call| Some((call.inline_assembly()?.template, Some(call))));
    [(cx.module.assembly(), None)].into_iter().chain(inline).collect()
}

/// The functions that hold these calls, each once.
fn functions_of<'m>(calls: impl IntoIterator<Item = Option<Instruction<'m>>>) -> Vec<Global<'m>> {
    let mut seen = FxHashSet::default();
    let functions = calls.into_iter().filter_map(|call| Some(*call?.function()?));
    functions.filter(|function| seen.insert(*function)).collect()
}

/// The functions that cannot be compiled without the module's assembly, and so fail along with it.
fn macro_users<'m>(cx: &ModuleContext<'m>) -> Vec<Global<'m>> {
    let has_macros = cx.module.assembly().contains(".macro");
    functions_of(cx.get::<InlineAssemblyCalls>().iter().filter(|_| has_macros).copied().map(Some))
}
