//! The direct calls between a module's functions. A function's edges are found when first asked for.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Analysis, ModuleContext, walk};
use crate::llvm::{Attribute, Function, Global, Module, Opcode};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CallEdge<'m> {
    /// A function or an alias, and no intrinsic.
    callee: Global<'m>,
    /// Whether the call is on the way to an abort.
    is_cold: bool,
}

/// It holds for as long as no pass runs.
#[derive(Default)]
pub struct CallGraph<'m>(RefCell<FxHashMap<Function<'m>, Rc<[CallEdge<'m>]>>>);

impl Analysis for CallGraph<'static> {
    type Output<'m> = CallGraph<'m>;

    fn run<'m>(_: &ModuleContext<'m>) -> CallGraph<'m> {
        CallGraph::default()
    }
}

impl<'m> CallGraph<'m> {
    fn edges(&self, function: Function<'m>) -> Rc<[CallEdge<'m>]> {
        self.0.borrow_mut().entry(function).or_insert_with(|| find_edges(function)).clone()
    }

    /// The functions that it calls by their own names.
    pub fn callees(&self, function: Function<'m>) -> Vec<Function<'m>> {
        self.edges(function).iter().filter_map(|edge| edge.callee.as_function()).collect()
    }

    /// Its callees when nothing goes wrong. A `memcpy` that can report an error with `printf` is no
    /// endless recursion.
    pub fn usual_callees(&self, function: Function<'m>) -> Vec<Global<'m>> {
        self.edges(function).iter().filter(|edge| !edge.is_cold).map(|edge| edge.callee).collect()
    }

    /// The bodies behind those.
    fn usual_bodies(&self, function: Function<'m>) -> impl Iterator<Item = Function<'m>> + use<'m> {
        let bodies =
            self.usual_callees(function).into_iter().filter_map(|callee| callee.object()?.as_function());
        bodies.filter(|body| body.is_emitted())
    }

    /// The roots that have a body, and the bodies that their usual calls lead to.
    pub fn usually_reached(&self, roots: Vec<Function<'m>>) -> impl Iterator<Item = Function<'m>> {
        walk(roots.into_iter().filter(|root| root.is_emitted()), |function| self.usual_bodies(function))
    }

    /// The roots and all that lead to them. None if one has its address taken, so that anything may
    /// call it, or if they have more than `most_uses` uses.
    pub fn transitive_callers(
        roots: impl IntoIterator<Item = Function<'m>>,
        most_uses: usize,
    ) -> Option<Vec<Function<'m>>> {
        let mut uses_left = Some(most_uses);
        let callers = |callee: Function<'m>| {
            let calls = callee.users().map_while(|user| {
                let call = user.as_instruction().filter(|call| call.callee() == Some(callee));
                uses_left = call.and(uses_left).and_then(|left| left.checked_sub(1));
                uses_left.and(call)
            });
            calls.filter_map(|call| call.function()).collect::<Vec<_>>()
        };
        let found = walk(roots, callers).collect();
        uses_left.and(Some(found))
    }

    /// Whether inlining has left a function that never returns, or that calls itself.
    fn looks_folded(&self, function: Function<'m>) -> bool {
        let mut ends = function.blocks().filter_map(|block| block.terminator());
        !ends.any(|last| last.opcode() == Opcode::LLVMRet) || self.usual_callees(function).contains(&function)
    }
}

fn find_edges(function: Function<'_>) -> Rc<[CallEdge<'_>]> {
    let (mut edges, mut seen) = (Vec::new(), FxHashSet::default());
    for block in function.blocks() {
        let aborts = block.terminator().is_some_and(|last| last.opcode() == Opcode::LLVMUnreachable);
        for call in block.instructions() {
            let Some(callee) = call.called().and_then(|called| called.as_global()) else { continue };
            let is_cold = aborts
                || call.has(Attribute::Cold)
                || callee.has(Attribute::Cold)
                || callee.has(Attribute::NoReturn);
            let edge = CallEdge { callee, is_cold };
            edges.extend((!callee.is_reserved() && seen.insert(edge)).then_some(edge));
        }
    }
    edges.into()
}

/// The calls that lead from a library function to a call of it that a pass has just added. They are
/// kept by name, because inlining may then leave only a function that calls itself or has no body.
pub struct CallPath {
    /// Each function's name, and whether it is local.
    pub steps: Vec<(String, bool)>,
}

impl CallPath {
    pub(super) fn find<'m>(library_function: Function<'m>, caller: Function<'m>) -> Option<Self> {
        let graph = CallGraph::default();
        let mut search = walk([library_function], |function| graph.usual_bodies(function));
        search.find(|&function| function == caller)?;
        let backwards: Vec<_> = search.path_back_from(caller).collect();
        let steps = backwards.iter().rev().map(|step| (step.link_name(), step.is_local())).collect();
        (backwards.len() > 1 && !backwards.iter().any(|&step| graph.looks_folded(step)))
            .then_some(Self { steps })
    }

    /// Whether inlining has folded the path up. One that has merely vanished may have been dead code.
    pub fn is_folded_in<'m>(&self, module: Module<'m>, graph: &CallGraph<'m>) -> bool {
        let mut survivors = self.steps.iter().filter_map(|(name, _)| module.function(name));
        survivors.any(|function| function.is_emitted() && graph.looks_folded(function))
    }
}
