//! What the tracer needs of the host's code, in whichever form that is.

use std::borrow::Cow;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};

use super::traced::{GlobalId, Traced, TracedObject};
use super::tracer::{CallArguments, CallPlace, TraceState, Tracer};
use crate::facts::offload::layout::ParameterLayout;
use crate::model::Site;

pub(super) struct ListedGlobal<'a> {
    pub name: Cow<'a, str>,
    pub is_defined: bool,
    pub is_local: bool,
    /// Whether it is a constant that the source has no name for.
    pub is_literal: bool,
}

/// The trace was too long, or did not settle.
pub(super) struct TraceAbandoned;

/// The state and the result at a function's return. None if it does not return.
pub(super) type TraceOutcome = Result<Option<(TraceState, Traced)>, TraceAbandoned>;

pub(super) trait Listing: Sized {
    fn describe(&self, global: GlobalId) -> ListedGlobal<'_>;

    /// The functions and variables that name it.
    fn users(&self, global: GlobalId) -> Vec<GlobalId>;

    /// At most eight bytes, if they never change.
    fn read_constant(&self, global: GlobalId, offset: i64, bytes: i64) -> Option<Traced>;

    /// Traces a function's body. It is abandoned if the global has none.
    fn run(
        tracer: &mut Tracer<Self>,
        function: GlobalId,
        arguments: &CallArguments,
        state: TraceState,
    ) -> TraceOutcome;

    fn has_body(&self, global: GlobalId) -> bool;

    fn layout(&self, slot: TracedObject) -> Option<ParameterLayout>;

    /// All at once, since machine code has its debug information read for them.
    fn sites(&self, places: &[CallPlace]) -> Vec<Site>;
}

/// The blocks that the first reaches.
pub(super) fn reverse_postorder(count: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    let mut graph = DiGraph::<(), (), usize>::default();
    (0..count).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(edges);
    let mut order: Vec<_> =
        DfsPostOrder::new(&graph, NodeIndex::new(0)).iter(&graph).map(NodeIndex::index).collect();
    order.reverse();
    order
}
