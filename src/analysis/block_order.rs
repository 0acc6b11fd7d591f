//! A function's blocks in reverse postorder, with their edges, all by index.
//! Every function gets one, so it is made of flat lists, which cost far less than a `Cfg`.

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use crate::llvm::Block;

pub(super) struct BlockOrder<'m> {
    /// Those that the entry reaches. Most small functions have one, and then nothing is allocated.
    pub blocks: SmallVec<[Block<'m>; 1]>,
    /// Without the entry.
    indices: FxHashMap<Block<'m>, usize>,
    pub edges: BlockEdges,
}

/// Between the blocks of a [`BlockOrder`].
#[derive(Default)]
pub(super) struct BlockEdges {
    count: usize,
    /// Where each block's successors start in here, then the same for its predecessors, and then the end.
    /// The lists follow.
    table: Vec<usize>,
}

/// A block, while the search runs. Its number says when it was first met.
struct MetBlock<'m> {
    block: Block<'m>,
    /// Its targets, once it has been entered.
    edges: Option<(usize, usize)>,
    /// How many of those are still to be followed.
    left: usize,
    /// The block that it was entered from.
    parent: usize,
    index: usize,
}

impl<'m> BlockOrder<'m> {
    /// The order is mostly that of each block's successors. `most_edges` says how many of those to follow, and
    /// `count` is a guess at the number of blocks.
    pub fn new(entry: Block<'m>, count: usize, most_edges: impl Fn(Block<'m>) -> usize) -> Self {
        let mut has_edge = false;
        entry.for_each_successor(|_| has_edge = true);
        if !has_edge {
            return Self {
                blocks: smallvec![entry],
                indices: FxHashMap::default(),
                edges: BlockEdges::default(),
            };
        }
        let mut indices = FxHashMap::with_capacity_and_hasher(count, FxBuildHasher);
        let new = |block| MetBlock { block, edges: None, left: 0, parent: 0, index: 0 };
        let (mut met, mut targets) = (Vec::with_capacity(count), Vec::with_capacity(2 * count));
        let (mut postorder, mut at) = (Vec::with_capacity(count), 0);
        met.push(new(entry));
        while postorder.last() != Some(&0) {
            let (start, _) = met[at].edges.unwrap_or_else(|| {
                let (block, start) = (met[at].block, targets.len());
                let end = start.saturating_add(most_edges(block));
                block.for_each_successor(|target| {
                    if targets.len() < end {
                        targets.push(*indices.entry(target).or_insert_with(|| {
                            met.push(new(target));
                            met.len() - 1
                        }));
                    }
                });
                met[at].left = targets.len() - start;
                *met[at].edges.insert((start, targets.len()))
            });
            // The last edge goes first, and so its block comes last.
            match (0..met[at].left).rfind(|edge| met[targets[start + edge]].edges.is_none()) {
                Some(edge) => {
                    let target = targets[start + edge];
                    (met[at].left, met[target].parent, at) = (edge, at, target);
                }
                None => {
                    postorder.push(at);
                    at = met[at].parent;
                }
            }
        }
        let order = || postorder.iter().rev().copied();
        order().zip(0..).for_each(|(number, index)| met[number].index = index);
        indices.values_mut().chain(&mut targets).for_each(|number| *number = met[*number].index);
        let successors =
            order().map(|number| met[number].edges.map_or(&[][..], |(start, end)| &targets[start..end]));
        let edges = BlockEdges::new(successors, targets.len());
        Self { blocks: Vec::from_iter(order().map(|number| met[number].block)).into(), indices, edges }
    }

    /// None for a block that the entry does not reach.
    pub fn index(&self, block: Block<'m>) -> Option<usize> {
        if block == self.blocks[0] { Some(0) } else { self.indices.get(&block).copied() }
    }
}

impl BlockEdges {
    /// `total` is the number of edges.
    pub fn new<'s>(successors: impl ExactSizeIterator<Item = &'s [usize]>, total: usize) -> Self {
        let count = successors.len();
        let mut end = 2 * count + 1;
        let mut table = vec![0; end + 2 * total];
        for (block, targets) in successors.enumerate() {
            table[block] = end;
            for &target in targets {
                (table[end], end) = (target, end + 1);
                table[count + target] += 1;
            }
        }
        let mut edge = end;
        // Each count of predecessors becomes the end of its list, and moves back to its start as that is filled.
        for start in &mut table[count..=2 * count] {
            end += *start;
            *start = end;
        }
        for block in (0..count).rev() {
            while edge > table[block] {
                edge -= 1;
                let list = count + table[edge];
                let start = table[list] - 1;
                (table[list], table[start]) = (start, block);
            }
        }
        Self { count, table }
    }

    #[inline]
    fn list(&self, list: usize) -> &[usize] {
        self.table.get(list + 1).map_or(&[], |&end| &self.table[self.table[list]..end])
    }

    #[inline]
    pub fn successors(&self, block: usize) -> &[usize] {
        self.list(block)
    }

    /// In order, and one for each edge.
    #[inline]
    pub fn predecessors(&self, block: usize) -> &[usize] {
        self.list(self.count + block)
    }

    /// The sources of the edges that go back to the block.
    #[inline]
    pub fn latches(&self, header: usize) -> &[usize] {
        let all = self.predecessors(header);
        &all[all.len() - all.iter().rev().take_while(|&&from| from >= header).count()..]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::BlockEdges;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn each_edge_is_in_both_its_lists(graph in prop::collection::vec(prop::collection::vec(0..6usize, 0..4), 6)) {
            let edges = BlockEdges::new(graph.iter().map(Vec::as_slice), graph.iter().map(Vec::len).sum());
            for (block, targets) in graph.iter().enumerate() {
                let from = |from: usize| graph[from].iter().filter(|&&to| to == block).map(move |_| from);
                prop_assert_eq!(edges.successors(block), targets);
                prop_assert_eq!(edges.predecessors(block), Vec::from_iter((0..6).flat_map(from)));
                prop_assert_eq!(edges.latches(block), Vec::from_iter((block..6).flat_map(from)));
            }
        }
    }
}
