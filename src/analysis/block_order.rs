//! A function's blocks in reverse postorder, with their edges, all by index.
//! Every function gets one, so it is made of flat lists, which cost far less than a `Cfg`.

use std::ops::Range;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use crate::llvm::Block;

pub(super) struct BlockOrder<'m> {
    /// Those that the entry reaches.
    pub blocks: SmallVec<[OrderedBlock<'m>; 1]>,
    /// Without the entry, so that the many functions of one block need no table.
    indices: FxHashMap<Block<'m>, usize>,
    /// The successors of all blocks.
    edges: Vec<usize>,
}

pub(super) struct OrderedBlock<'m> {
    pub block: Block<'m>,
    edges: Range<usize>,
    pub predecessors: usize,
}

impl<'m> BlockOrder<'m> {
    /// The order is mostly that in which `successors` gives the blocks. `count` is a guess at their number.
    pub fn new<I: Iterator<Item = Block<'m>>>(
        entry: Block<'m>,
        count: usize,
        successors: impl Fn(Block<'m>) -> I,
    ) -> Self {
        if successors(entry).next().is_none() {
            let blocks = smallvec![OrderedBlock { block: entry, edges: 0..0, predecessors: 0 }];
            return Self { blocks, indices: FxHashMap::default(), edges: Vec::new() };
        }
        let mut indices = FxHashMap::with_capacity_and_hasher(count, FxBuildHasher);
        let (mut edges, mut postorder) = (Vec::with_capacity(2 * count), SmallVec::with_capacity(count));
        // Until the order is known, a block's number says when it was first met. Each has its place in postorder,
        // which is None until it is entered.
        let mut met: SmallVec<[_; 32]> = smallvec![(entry, None)];
        // Each block on the path, with the number of its edges that are still to be followed.
        let mut path = SmallVec::<[(OrderedBlock, usize, usize); 16]>::new();
        let mut next = Some(0);
        loop {
            if let Some(number) = next.take().filter(|&number| met[number].1.is_none()) {
                met[number].1 = Some(0);
                let (block, start) = (met[number].0, edges.len());
                edges.extend(successors(block).map(|target| {
                    *indices.entry(target).or_insert_with(|| {
                        met.push((target, None));
                        met.len() - 1
                    })
                }));
                let own = OrderedBlock { block, edges: start..edges.len(), predecessors: 0 };
                path.push((own, number, edges.len() - start));
            }
            match path.last_mut() {
                Some(&mut (_, number, 0)) => {
                    met[number].1 = Some(postorder.len());
                    postorder.extend(path.pop().map(|(block, ..)| block));
                }
                Some((block, _, left)) => {
                    *left -= 1;
                    next = Some(edges[block.edges.start + *left]);
                }
                None => break,
            }
        }
        let mut blocks: SmallVec<[OrderedBlock; 1]> = postorder;
        blocks.reverse();
        for number in edges.iter_mut().chain(indices.values_mut()) {
            *number = blocks.len() - 1 - met[*number].1.unwrap_or_default();
        }
        edges.iter().for_each(|&target| blocks[target].predecessors += 1);
        Self { blocks, indices, edges }
    }

    /// None for a block that the entry does not reach.
    pub fn index(&self, block: Block<'m>) -> Option<usize> {
        if block == self.blocks[0].block { Some(0) } else { self.indices.get(&block).copied() }
    }

    pub fn successors(&self, block: usize) -> &[usize] {
        &self.edges[self.blocks[block].edges.clone()]
    }

    pub fn all_edges(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.blocks.len()).flat_map(|from| self.successors(from).iter().map(move |&to| (from, to)))
    }
}
