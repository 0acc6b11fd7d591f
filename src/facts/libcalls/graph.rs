//! The direct calls between functions, for finding recursion.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::llvm::{Attribute, Function, Global, Module, Opcode};

#[derive(Serialize, Deserialize)]
pub struct Calls {
    /// A function, or an alias, whose one callee is what it stands for.
    pub caller: String,
    pub callees: Vec<String>,
}

/// Calls on the way to an abort are left out: a `memcpy` that can report an error with `printf`
/// is no endless recursion.
fn callees(function: Function) -> Vec<Global> {
    let mut seen = FxHashSet::default();
    let ordinary = function
        .blocks()
        .filter(|block| block.terminator().is_none_or(|last| last.opcode() != Opcode::LLVMUnreachable));
    let calls = ordinary
        .flat_map(|block| block.instructions())
        .filter(|call| call.called().is_some() && !call.has(Attribute::Cold));
    let called = calls.filter_map(|call| call.called()?.as_global());
    called
        .filter(|callee| {
            !callee.is_reserved()
                && !callee.has(Attribute::Cold)
                && !callee.has(Attribute::NoReturn)
                && seen.insert(*callee)
        })
        .collect()
}

/// The functions of this module that the roots reach, each with what it calls.
pub fn reach<'m>(mut pending: Vec<Function<'m>>) -> Vec<(Function<'m>, Vec<Global<'m>>)> {
    let (mut reached, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(function) = pending.pop() {
        if function.is_emitted() && seen.insert(function) {
            let called = callees(function);
            pending.extend(called.iter().filter_map(|callee| callee.object()?.as_function()));
            reached.push((function, called));
        }
    }
    reached
}

/// The graph from the roots on, and the names in it that are local to the module.
pub fn gather<'m>(module: Module<'m>, roots: Vec<Function<'m>>) -> (Vec<Calls>, Vec<String>) {
    let reached: Vec<_> = reach(roots).into_iter().map(|(function, callees)| (*function, callees)).collect();
    let bodies: FxHashSet<_> = reached.iter().map(|(function, _)| *function).collect();
    let aliases = module.aliases_and_ifuncs().filter(|alias| alias.is_alias());
    let aliases =
        aliases.filter_map(|alias| Some((alias, vec![alias.object().filter(|body| bodies.contains(body))?])));
    let (mut graph, mut local_names) = (Vec::new(), Vec::new());
    for (caller, callees) in reached.into_iter().chain(aliases) {
        local_names.extend(caller.is_local().then(|| caller.link_name()));
        graph.push(Calls {
            caller: caller.link_name(),
            callees: callees.into_iter().map(Global::link_name).collect(),
        });
    }
    (graph, local_names)
}
