//! The dominator tree of a [`Cfg`].

use std::cmp::Reverse;

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::NodeIndex;
use petgraph::visit::{DfsPostOrder, Walker};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Cfg, CfgNode, FunctionAnalysis, ModuleContext};
use crate::llvm::{Function, Instruction};

pub struct DominatorTree<'m> {
    immediate: FxHashMap<CfgNode<'m>, CfgNode<'m>>,
    postorder: FxHashMap<CfgNode<'m>, usize>,
    /// Each from a latch to its header, outer loops first.
    pub back_edges: Vec<(CfgNode<'m>, CfgNode<'m>)>,
}

impl FunctionAnalysis for DominatorTree<'static> {
    type Output<'m> = DominatorTree<'m>;

    fn run<'m>(cx: &ModuleContext<'m>, function: Function<'m>) -> DominatorTree<'m> {
        DominatorTree::new(cx.get_for::<Cfg>(function))
    }
}

impl<'m> DominatorTree<'m> {
    /// The function must have a body.
    pub fn new(cfg: &Cfg<'m>) -> Self {
        let (graph, entry) = (&cfg.graph, NodeIndex::new(0));
        let tree = simple_fast(graph, entry);
        let parent = |node| Some((graph[node], graph[tree.immediate_dominator(node)?]));
        let mut postorder = FxHashMap::with_capacity_and_hasher(graph.node_count(), FxBuildHasher);
        postorder.extend(DfsPostOrder::new(graph, entry).iter(graph).map(|node| graph[node]).zip(0..));
        let mut immediate = FxHashMap::with_capacity_and_hasher(graph.node_count(), FxBuildHasher);
        immediate.extend(graph.node_indices().filter_map(parent));
        let edges = graph.raw_edges().iter().map(|edge| (graph[edge.source()], graph[edge.target()]));
        let mut back_edges: Vec<_> =
            edges.filter(|(latch, header)| postorder[header] >= postorder[latch]).collect();
        back_edges.sort_by_key(|(_, header)| Reverse(postorder[header]));
        Self { immediate, postorder, back_edges }
    }

    /// The node and all that dominate it, nearest first. There are none if it is unreachable.
    pub fn dominators(&self, node: CfgNode<'m>) -> impl Iterator<Item = CfgNode<'m>> {
        let start = self.postorder.contains_key(&node).then_some(node);
        std::iter::successors(start, |node| self.immediate.get(node).copied())
    }

    /// Whether `later` comes after `earlier` in reverse postorder. Both must be reachable.
    pub fn is_after(&self, later: CfgNode<'m>, earlier: CfgNode<'m>) -> bool {
        self.postorder[&later] < self.postorder[&earlier]
    }
}

impl<'m> ModuleContext<'m> {
    /// Whether the function cannot return without running this instruction's block.
    pub fn is_unavoidable(&self, instruction: Instruction<'m>) -> bool {
        let Some((function, block)) = instruction.function().zip(instruction.block()) else { return false };
        let mut dominators = self.get_for::<DominatorTree>(function).dominators(CfgNode::Exit);
        !self.get_for::<Cfg>(function).contains(CfgNode::Exit)
            || dominators.any(|node| node == CfgNode::Block(block))
    }
}
