//! The order of a function's blocks, its nest of loops, and which block dominates which.

use smallvec::{SmallVec, smallvec};

use crate::analysis::block_order::{BlockEdges, BlockOrder};
use crate::llvm::{Block, Function, Opcode};

/// A block's number is its place in reverse postorder.
pub(super) struct BlockLayout<'m> {
    pub order: BlockOrder<'m>,
    pub nest: LoopNest,
}

/// By the number of the block.
pub(super) struct LoopNest(Vec<NestedBlock>);

#[derive(Clone, Copy, Default)]
pub(super) struct NestedBlock {
    pub immediate_dominator: u32,
    /// That of its innermost loop.
    pub header: Option<u32>,
    /// For a header, that of the next loop out.
    pub outer_header: Option<u32>,
    /// The span of its subtree, in a preorder of the dominator tree.
    subtree: (u32, u32),
}

impl<'m> BlockLayout<'m> {
    /// None if a loop has several entries.
    pub fn new(function: Function<'m>) -> Option<Self> {
        // Only an exception takes the second edge of an `invoke`.
        let is_invoke =
            |block: Block| block.terminator().is_some_and(|last| last.opcode() == Opcode::LLVMInvoke);
        let most_edges = |block| if is_invoke(block) { 1 } else { usize::MAX };
        let order = BlockOrder::new(function.entry_block()?, function.blocks().count(), most_edges);
        Some(Self { nest: LoopNest::new(order.blocks.len(), &order.edges)?, order })
    }
}

impl std::ops::Index<u32> for LoopNest {
    type Output = NestedBlock;

    fn index(&self, block: u32) -> &NestedBlock {
        &self.0[block as usize]
    }
}

impl LoopNest {
    /// The blocks are numbered in reverse postorder. None if a loop has several entries.
    fn new(count: usize, edges: &BlockEdges) -> Option<Self> {
        let mut this = Self(vec![NestedBlock::default(); count]);
        this.find_dominators(edges);
        this.find_subtrees();
        (0..count)
            .all(|header| edges.latches(header).is_empty() || this.find_loop(header as u32, edges))
            .then_some(this)
    }

    /// If each loop has one entry, back edges change no dominator, and one pass finds them all. If not, some
    /// back edge is left whose target does not dominate its source.
    fn find_dominators(&mut self, edges: &BlockEdges) {
        for block in 1..self.0.len() as u32 {
            let common = |mut left: u32, mut right: u32| {
                while left != right {
                    (left, right) = (left.min(right), self[left.max(right)].immediate_dominator);
                }
                left
            };
            let earlier =
                edges.predecessors(block as usize).iter().map(|&it| it as u32).filter(|&it| it < block);
            self.0[block as usize].immediate_dominator = earlier.reduce(common).unwrap_or(0);
        }
    }

    /// Each block's parent comes before it. A span's end grows as the children take their places.
    fn find_subtrees(&mut self) {
        let blocks = &mut self.0[..];
        let mut sizes: SmallVec<[u32; 32]> = smallvec![1; blocks.len()];
        for block in (1..blocks.len()).rev() {
            sizes[blocks[block].immediate_dominator as usize] += sizes[block];
        }
        blocks[0].subtree = (0, 1);
        for block in 1..blocks.len() {
            let end = &mut blocks[blocks[block].immediate_dominator as usize].subtree.1;
            let start = std::mem::replace(end, *end + sizes[block]);
            blocks[block].subtree = (start, start + 1);
        }
    }

    /// An outer loop's header comes first, so an inner loop then takes its own blocks over. False if the
    /// loop has another entry.
    fn find_loop(&mut self, header: u32, edges: &BlockEdges) -> bool {
        let mut waiting = SmallVec::<[usize; 16]>::from_slice(edges.latches(header as usize));
        let has_one_entry = waiting.iter().all(|&latch| self.dominates(header, latch as u32));
        let own = &mut self.0[header as usize];
        own.outer_header = own.header.replace(header);
        while let Some(block) = waiting.pop() {
            if self.0[block].header.replace(header) != Some(header) {
                waiting.extend_from_slice(edges.predecessors(block));
            }
        }
        has_one_entry
    }

    pub fn dominates(&self, upper: u32, lower: u32) -> bool {
        let (start, end) = self[upper].subtree;
        (start..end).contains(&self[lower].subtree.0)
    }

    /// The headers of the loops that the block is in, innermost first.
    pub fn loops_of(&self, block: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(self[block].header, |&header| self[header].outer_header)
    }

    /// Whether the user is in every loop that the other block is in.
    pub fn stays_in_loops_of(&self, user: u32, other: u32) -> bool {
        self[other].header.is_none_or(|header| self.loops_of(user).any(|own| own == header))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{BlockEdges, LoopNest};
    use crate::analysis::walk;

    /// A chain through all the blocks would make each dominate the next, so each hangs on some earlier one.
    fn graphs() -> impl Strategy<Value = (usize, Vec<(usize, usize)>)> {
        let others = prop::collection::vec((0..64usize, 0..64usize), 0..5);
        (prop::collection::vec(0..64usize, 1..9), others).prop_map(|(parents, others)| {
            let count = parents.len() + 1;
            let tree = parents.into_iter().zip(1..).map(|(parent, block)| (parent % block, block));
            let others = others.into_iter().map(|(from, to)| (from % count, 1 + to % (count - 1)));
            (count, tree.chain(others).collect())
        })
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn dominators_and_loops_are_as_their_definitions_say((count, edges) in graphs()) {
            let reaches = |from: usize, to: usize, avoided: usize| {
                let next = |at| edges.iter().filter(move |edge| edge.0 == at && at != avoided).map(|edge| edge.1);
                walk([from], next).any(|block| block == to && block != avoided)
            };
            let dominates = |upper, lower| !reaches(0, lower, upper);
            let back_edges = || edges.iter().filter(|(from, to)| to <= from);
            let targets = |from| edges.iter().filter(move |edge| edge.0 == from).map(|edge| edge.1).collect();
            let graph: Vec<Vec<_>> = (0..count).map(targets).collect();
            let nest = LoopNest::new(count, &BlockEdges::new(graph.iter().map(Vec::as_slice), edges.len()));
            prop_assert_eq!(nest.is_some(), back_edges().all(|&(latch, header)| dominates(header, latch)));
            for (nest, upper, lower) in nest.iter().flat_map(|it| (0..count * count).map(move |n| (it, n / count, n % count))) {
                prop_assert_eq!(nest.dominates(upper as u32, lower as u32), dominates(upper, lower));
                let is_in_loop =
                    back_edges().any(|&(latch, header)| header == upper && (lower == upper || reaches(lower, latch, upper)));
                prop_assert_eq!(nest.loops_of(lower as u32).any(|header| header == upper as u32), is_in_loop);
            }
        }
    }
}
