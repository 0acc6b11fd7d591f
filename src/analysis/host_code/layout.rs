//! The order of a function's blocks, its nest of loops, and which block dominates which.

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::analysis::walk;
use crate::llvm::{Block, Function, Opcode};

/// A block's number is its place in reverse postorder.
pub(super) struct BlockLayout<'m> {
    pub blocks: Vec<Block<'m>>,
    pub numbers: FxHashMap<Block<'m>, u32>,
    pub predecessors: Vec<SmallVec<[u32; 4]>>,
    pub immediate_dominators: Vec<u32>,
    /// The header of each block's innermost loop.
    pub headers: Vec<Option<u32>>,
    /// For each header, that of the next loop out.
    pub outer_headers: Vec<Option<u32>>,
    /// The span of each block's subtree, in a preorder of the dominator tree.
    subtrees: Vec<(u32, u32)>,
}

impl<'m> BlockLayout<'m> {
    /// None if a loop has several entries.
    pub fn new(function: Function<'m>) -> Option<Self> {
        if let Some(only) = function.blocks().next().filter(|entry| entry.successors().next().is_none()) {
            return Some(Self::of_one(only));
        }
        let blocks = reverse_postorder(function);
        let numbers: FxHashMap<_, _> = blocks.iter().copied().zip(0u32..).collect();
        let mut predecessors = vec![SmallVec::new(); blocks.len()];
        for (&block, number) in blocks.iter().zip(0..) {
            successors(block).for_each(|next| predecessors[numbers[&next] as usize].push(number));
        }
        let immediate_dominators = immediate_dominators(&predecessors);
        let (subtrees, none) = (subtrees(&immediate_dominators), vec![None; blocks.len()]);
        let (headers, outer_headers) = (none.clone(), none);
        let mut this =
            Self { blocks, numbers, predecessors, immediate_dominators, headers, outer_headers, subtrees };
        this.find_loops().then_some(this)
    }

    /// Most small functions have one block, and need no graph.
    fn of_one(block: Block<'m>) -> Self {
        Self {
            blocks: vec![block],
            numbers: FxHashMap::from_iter([(block, 0)]),
            predecessors: vec![SmallVec::new()],
            immediate_dominators: vec![0],
            headers: vec![None],
            outer_headers: vec![None],
            subtrees: vec![(0, 1)],
        }
    }

    /// An outer loop's header comes first, so an inner loop then takes its own blocks over.
    fn find_loops(&mut self) -> bool {
        for header in 0..self.blocks.len() as u32 {
            let latches: Vec<_> =
                self.predecessors[header as usize].iter().copied().filter(|&it| it >= header).collect();
            if !latches.iter().all(|&latch| self.dominates(header, latch)) {
                return false;
            }
            self.outer_headers[header as usize] =
                self.headers[header as usize].filter(|_| !latches.is_empty());
            let before = |block: u32| {
                self.predecessors[block as usize].iter().copied().filter(move |_| block != header)
            };
            for block in walk(latches, before) {
                self.headers[block as usize] = Some(header);
            }
        }
        true
    }

    pub fn dominates(&self, upper: u32, lower: u32) -> bool {
        let (start, end) = self.subtrees[upper as usize];
        (start..end).contains(&self.subtrees[lower as usize].0)
    }

    /// The headers of the loops that the block is in, innermost first.
    pub fn loops_of(&self, block: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(self.headers[block as usize], |&header| self.outer_headers[header as usize])
    }
}

/// Without the edge that an exception takes.
fn successors(block: Block<'_>) -> impl Iterator<Item = Block<'_>> {
    let is_invoke = block.terminator().is_some_and(|last| last.opcode() == Opcode::LLVMInvoke);
    block.successors().take(if is_invoke { 1 } else { usize::MAX })
}

fn reverse_postorder(function: Function<'_>) -> Vec<Block<'_>> {
    let count = function.blocks().count();
    let (mut order, mut seen) =
        (Vec::with_capacity(count), FxHashSet::with_capacity_and_hasher(count, FxBuildHasher));
    let mut path = Vec::from_iter(function.blocks().next().map(|entry| (entry, successors(entry))));
    while let Some((block, rest)) = path.last_mut() {
        match rest.find(|&next| seen.insert(next)) {
            Some(next) => path.push((next, successors(next))),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

/// If each loop has one entry, back edges change no dominator, and one pass finds them all. If not, some
/// back edge is left whose target does not dominate its source.
fn immediate_dominators(predecessors: &[SmallVec<[u32; 4]>]) -> Vec<u32> {
    let mut parents = vec![0; predecessors.len()];
    for block in 1..predecessors.len() {
        let common = |mut left: u32, mut right: u32| {
            while left != right {
                (left, right) = (left.min(right), parents[left.max(right) as usize]);
            }
            left
        };
        let earlier = predecessors[block].iter().copied().filter(|&it| (it as usize) < block);
        parents[block] = earlier.reduce(common).unwrap_or(0);
    }
    parents
}

/// Each block's parent comes before it.
fn subtrees(parents: &[u32]) -> Vec<(u32, u32)> {
    let mut sizes = vec![1; parents.len()];
    for block in (1..parents.len()).rev() {
        sizes[parents[block] as usize] += sizes[block];
    }
    let (mut spans, mut next_free) = (vec![(0, sizes[0]); parents.len()], vec![1; parents.len()]);
    for block in 1..parents.len() {
        let start = next_free[parents[block] as usize];
        next_free[parents[block] as usize] += sizes[block];
        (spans[block], next_free[block]) = ((start, start + sizes[block]), start + 1);
    }
    spans
}
