//! The direct calls between functions, for finding recursion.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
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

/// The way from a library function to a call of it that a pass has just added. Inlining may fold
/// that way up, and leave only a function that calls itself, or that has no body.
pub struct Circuit {
    /// Each function's name, and whether it is local.
    steps: Vec<(String, bool)>,
}

impl Circuit {
    pub fn find<'m>(library_function: Function<'m>, caller: Function<'m>) -> Option<Self> {
        let (mut callers, mut pending) = (FxHashMap::default(), VecDeque::from([library_function]));
        while let Some(function) = pending.pop_front().filter(|_| !callers.contains_key(&caller)) {
            let called = callees(function).into_iter().filter_map(|callee| callee.object()?.as_function());
            for callee in called.filter(|&callee| callee != library_function && callee.is_emitted()) {
                callers.entry(callee).or_insert_with(|| {
                    pending.push_back(callee);
                    function
                });
            }
        }
        let backwards: Vec<_> =
            std::iter::successors(Some(caller), |step| callers.get(step).copied()).collect();
        let steps = backwards.iter().rev().map(|step| (step.link_name(), step.is_local())).collect();
        (backwards.len() > 1 && !backwards.iter().copied().any(looks_folded)).then_some(Self { steps })
    }

    /// A way that has merely vanished may have been dead code.
    pub fn is_folded_in(&self, module: Module) -> bool {
        let survivors = self.steps.iter().filter_map(|(name, _)| module.function(name));
        survivors.filter(|function| function.is_emitted()).any(looks_folded)
    }

    /// Adds the way up to the first function that `has_call`, since inlining copies the call upward.
    pub fn add_to(
        &self,
        graph: &mut Vec<Calls>,
        local_names: &mut Vec<String>,
        has_call: impl Fn(&str) -> bool,
    ) {
        let last = self.steps.iter().position(|(name, _)| has_call(name)).unwrap_or(self.steps.len() - 1);
        let steps = &self.steps[..=last];
        let edge =
            |pair: &[(String, bool)]| Calls { caller: pair[0].0.clone(), callees: vec![pair[1].0.clone()] };
        graph.extend(steps.windows(2).map(edge));
        local_names.extend(steps.iter().filter(|(_, is_local)| *is_local).map(|(name, _)| name.clone()));
    }
}

fn looks_folded(function: Function) -> bool {
    let mut ends = function.blocks().filter_map(|block| block.terminator());
    !ends.any(|last| last.opcode() == Opcode::LLVMRet) || callees(function).contains(&function)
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
