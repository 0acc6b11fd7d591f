//! The direct calls between functions, for finding recursion.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::analysis::{CallGraph, CallPath, ModuleContext};
use crate::llvm::{Function, Global};

#[derive(Clone, Serialize, Deserialize)]
pub struct CallEdges {
    /// A function, or an alias, whose one callee is what it stands for.
    pub caller: String,
    pub callees: Vec<String>,
}

/// Adds the path up to the first function that `has_call`, since inlining copies the call upward.
pub(super) fn add_path(
    path: &CallPath,
    graph: &mut Vec<CallEdges>,
    local_names: &mut Vec<String>,
    has_call: impl Fn(&str) -> bool,
) {
    let last = path.steps.iter().position(|(name, _)| has_call(name)).unwrap_or(path.steps.len() - 1);
    let steps = &path.steps[..=last];
    let edge =
        |pair: &[(String, bool)]| CallEdges { caller: pair[0].0.clone(), callees: vec![pair[1].0.clone()] };
    graph.extend(steps.windows(2).map(edge));
    local_names.extend(steps.iter().filter(|(_, is_local)| *is_local).map(|(name, _)| name.clone()));
}

/// The graph from the roots on, and the names in it that are local to the module.
pub fn gather<'m>(cx: &ModuleContext<'m>, roots: Vec<Function<'m>>) -> (Vec<CallEdges>, Vec<String>) {
    let calls = cx.get::<CallGraph>();
    let reached: Vec<_> =
        calls.usually_reached(roots).map(|function| (*function, calls.usual_callees(function))).collect();
    let bodies: FxHashSet<_> = reached.iter().map(|(function, _)| *function).collect();
    let aliases = cx.module.aliases_and_ifuncs().filter(|alias| alias.is_alias());
    let aliases =
        aliases.filter_map(|alias| Some((alias, vec![alias.object().filter(|body| bodies.contains(body))?])));
    let (mut graph, mut local_names) = (Vec::new(), Vec::new());
    for (caller, callees) in reached.into_iter().chain(aliases) {
        local_names.extend(caller.is_local().then(|| caller.link_name()));
        graph.push(CallEdges {
            caller: caller.link_name(),
            callees: callees.into_iter().map(Global::link_name).collect(),
        });
    }
    (graph, local_names)
}
