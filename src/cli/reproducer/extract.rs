//! Copies the definitions that findings name out of their modules, and reads each module only once.

use std::collections::BTreeMap;

use super::Subject;
use crate::analysis::{globals_in, walk};
use crate::cli::load::Loader;
use crate::llvm::{Context, Copier, Global, Module, isolate};
use crate::model::Finding;
use crate::sys::{Child, Task};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reach {
    /// The finding's function and its symbol.
    Named,
    /// Those, the first few definitions that they lead to, and the module's assembly.
    Nearby,
}

/// For each subject, the text of an extract of the module that `module_of` picks for it.
pub(super) fn extracts(
    modules: &[Option<Vec<u8>>],
    subjects: &[&Subject],
    reach: Reach,
    module_of: impl Fn(&Subject) -> Option<usize>,
) -> Vec<Option<Vec<u8>>> {
    let mut by_module: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (index, subject) in subjects.iter().enumerate() {
        module_of(subject).into_iter().for_each(|module| by_module.entry(module).or_default().push(index));
    }
    let mut texts = vec![None; subjects.len()];
    for (module, indices) in by_module {
        let work = |child: &Child| {
            let (context, loader) = (Context::new(child), Loader::new(subjects[indices[0]].options.clone()));
            let (module, _) = loader.load(child, &context, modules[module].as_ref()?, "input", false).ok()?;
            let copy = |&index: &usize| extract(child, module.view(), &subjects[index].finding, reach);
            Some(indices.iter().map(copy).collect::<Vec<_>>())
        };
        let copies = isolate::run(Task::new("copy definitions for reproducers", 600), work).ok().flatten();
        indices.into_iter().zip(copies.unwrap_or_default()).for_each(|(index, text)| texts[index] = text);
    }
    texts
}

fn extract(child: &Child, module: Module, finding: &Finding, reach: Reach) -> Option<Vec<u8>> {
    const NEARBY: usize = 50;
    let mut definitions = named_definitions(module, finding);
    if reach == Reach::Nearby {
        definitions = walk(definitions, used_definitions).take(NEARBY).collect();
    }
    definitions.first()?;
    let mut copy = Copier::new(child, module, reach == Reach::Nearby, &definitions).finish();
    copy.strip_debug_info();
    // Its callers stay behind, and without them a `static` function would count as dead.
    finding.site.function.iter().for_each(|function| copy.export(function));
    Some(copy.text())
}

pub(super) fn named_definitions<'m>(module: Module<'m>, finding: &Finding) -> Vec<Global<'m>> {
    let names = [&finding.site.function, &finding.symbol].into_iter().flatten();
    let mut named: Vec<_> = names.filter_map(|name| module.global(name)).collect();
    named.retain(|global| !global.is_declaration());
    named.dedup();
    named
}

pub(super) fn used_definitions(global: Global<'_>) -> impl Iterator<Item = Global<'_>> {
    let body = global.as_function().into_iter().flat_map(|function| function.instructions());
    let operands = body.flat_map(|instruction| instruction.operands()).chain(global.operands());
    globals_in(operands).filter(|global| !global.is_declaration())
}
