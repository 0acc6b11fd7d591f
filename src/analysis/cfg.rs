//! A function's control-flow graph.

use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{FunctionAnalysis, ModuleContext};
use crate::llvm::{Block, Function, Instruction, Opcode};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CfgNode<'m> {
    Block(Block<'m>),
    /// Follows every `ret`.
    Exit,
}

/// It holds only what the entry reaches.
pub struct Cfg<'m> {
    /// The entry is its first node.
    pub(super) graph: DiGraph<CfgNode<'m>, ()>,
    pub(super) indices: FxHashMap<CfgNode<'m>, NodeIndex>,
}

/// The graph that instruction selection sees, in which a branch on a constant has one edge.
impl FunctionAnalysis for Cfg<'static> {
    type Output<'m> = Cfg<'m>;

    fn run<'m>(_: &ModuleContext<'m>, function: Function<'m>) -> Cfg<'m> {
        Cfg::new(function, |block| {
            let branch = block.terminator().filter(|last| last.opcode() == Opcode::LLVMBr);
            Some(usize::from(branch?.operand(0)?.as_integer()? == 0))
        })
    }
}

impl<'m> Cfg<'m> {
    /// `only_successor` gives the index of the successor that a block always takes, if it has one.
    pub fn new(function: Function<'m>, only_successor: impl Fn(Block<'m>) -> Option<usize>) -> Self {
        let room = function.blocks().count() + 1;
        let mut graph = DiGraph::with_capacity(room, 2 * room);
        let mut indices = FxHashMap::with_capacity_and_hasher(room, FxBuildHasher);
        let entry = function.entry_block().map(CfgNode::Block);
        indices.extend(entry.map(|entry| (entry, graph.add_node(entry))));
        // The list of nodes is also the queue of a search by breadth.
        for from in (0..).map(NodeIndex::new) {
            let Some(&node) = graph.node_weight(from) else { break };
            let CfgNode::Block(block) = node else { continue };
            let only = only_successor(block);
            let taken =
                block.successors().enumerate().filter(|&(index, _)| only.is_none_or(|only| only == index));
            let returns = block.terminator().is_some_and(|last| last.opcode() == Opcode::LLVMRet);
            for next in taken.map(|(_, next)| CfgNode::Block(next)).chain(returns.then_some(CfgNode::Exit)) {
                let to = *indices.entry(next).or_insert_with(|| graph.add_node(next));
                graph.add_edge(from, to, ());
            }
        }
        Self { graph, indices }
    }

    pub fn contains(&self, node: CfgNode<'m>) -> bool {
        self.indices.contains_key(&node)
    }

    pub fn successors(&self, block: Block<'m>) -> impl Iterator<Item = Block<'m>> {
        let next = self
            .indices
            .get(&CfgNode::Block(block))
            .into_iter()
            .flat_map(|&index| self.graph.neighbors(index));
        next.filter_map(
            |index| if let CfgNode::Block(block) = self.graph[index] { Some(block) } else { None },
        )
    }
}

impl<'m> ModuleContext<'m> {
    /// Whether the instruction's block reaches instruction selection.
    pub fn is_reachable(&self, instruction: Instruction<'m>) -> bool {
        let place = instruction.function().zip(instruction.block());
        place.is_some_and(|(function, block)| self.get_for::<Cfg>(function).contains(CfgNode::Block(block)))
    }
}
