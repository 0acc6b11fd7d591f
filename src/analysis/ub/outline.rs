//! A function's blocks in reverse postorder, its loops and its promotable variables, all by index.
//! Every function gets one, so it is made of flat lists, which cost far less than a `Cfg`.

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::llvm::{Attribute, Block, Function, Instruction, Opcode, Value};

pub(super) struct Outline<'m> {
    pub function: Function<'m>,
    /// Those that the entry reaches.
    pub blocks: Vec<OutlinedBlock<'m>>,
    pub indices: FxHashMap<Block<'m>, usize>,
    /// The successors of all blocks.
    edges: Vec<usize>,
    /// The `alloca`s that are only loaded and stored whole.
    pub variables: SmallVec<[Value<'m>; 8]>,
    pub variable_indices: FxHashMap<Value<'m>, usize>,
    /// By the index of the header.
    pub loops: FxHashMap<usize, Loop>,
    /// Set if it has too many blocks and variables to follow the variables.
    pub is_too_large: bool,
    /// Set if it has only the entry and its successors, and not the edges that leave those.
    pub is_entry_only: bool,
}

pub(super) struct OutlinedBlock<'m> {
    pub block: Block<'m>,
    edges: std::ops::Range<usize>,
    pub predecessors: usize,
}

#[derive(Default)]
pub(super) struct Loop {
    pub latches: Vec<usize>,
    /// In order. An irreducible loop has all that leads to it too, and so the entry.
    pub blocks: Vec<usize>,
}

impl Loop {
    pub fn contains(&self, block: usize) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }
}

impl<'m> Outline<'m> {
    /// Each block has a state with room for each variable. This bounds their product.
    pub const MOST_STATE: usize = 1 << 25;

    /// The function must have a body.
    pub fn new(function: Function<'m>, is_entry_only: bool) -> Self {
        let mut outline = Self::of_blocks(function, is_entry_only);
        outline.find_loops();
        let entry = outline.blocks[0].block.instructions();
        outline.variables.extend(entry.filter(|slot| slot.is_promotable()).map(|slot| *slot));
        outline.is_too_large = outline.variables.len() * outline.blocks.len() > Self::MOST_STATE;
        if outline.is_too_large {
            outline.variables.clear();
        }
        outline.variable_indices.reserve(outline.variables.len());
        outline.variable_indices.extend(outline.variables.iter().copied().zip(0..));
        outline
    }

    fn of_blocks(function: Function<'m>, is_entry_only: bool) -> Self {
        let count = if is_entry_only { 3 } else { function.blocks().count() };
        let mut indices = FxHashMap::with_capacity_and_hasher(count, FxBuildHasher);
        let (mut targets, mut blocks) = (SmallVec::<[Block; 32]>::new(), Vec::with_capacity(count));
        // Each block on the path, with the number of its edges that are still to be followed.
        let mut path = SmallVec::<[(OutlinedBlock, usize); 16]>::new();
        let mut next = function.blocks().next();
        loop {
            if let Some(block) = next.take().filter(|&block| indices.insert(block, 0).is_none()) {
                let start = targets.len();
                if !is_entry_only || path.is_empty() {
                    targets.extend(block.successors());
                }
                let edges = start..targets.len();
                path.push((OutlinedBlock { block, edges, predecessors: 0 }, targets.len() - start));
            }
            match path.last_mut() {
                Some((_, 0)) => blocks.extend(path.pop().map(|(block, _)| block)),
                // The last edge goes first, so that the order is mostly the source's.
                Some((block, left)) => {
                    *left -= 1;
                    next = Some(targets[block.edges.start + *left]);
                }
                None => break,
            }
        }
        blocks.reverse();
        for (index, block) in blocks.iter().enumerate() {
            indices.entry(block.block).and_modify(|known| *known = index);
        }
        let edges: Vec<_> = targets.iter().map(|target| indices[target]).collect();
        edges.iter().for_each(|&target| blocks[target].predecessors += 1);
        let (variables, variable_indices, loops) = Default::default();
        Self {
            function,
            blocks,
            indices,
            edges,
            variables,
            variable_indices,
            loops,
            is_too_large: false,
            is_entry_only,
        }
    }

    fn find_loops(&mut self) {
        let mut loops: FxHashMap<usize, Loop> = FxHashMap::default();
        for (from, to) in self.all_edges().filter(|(from, to)| to <= from) {
            loops.entry(to).or_default().latches.push(from);
        }
        if loops.is_empty() {
            return;
        }
        let mut backwards: Vec<_> = self.all_edges().map(|(from, to)| (to, from)).collect();
        backwards.sort_unstable();
        // For each block, the last header whose loop it was found in.
        let mut owners = vec![usize::MAX; self.blocks.len()];
        for (&header, found) in &mut loops {
            owners[header] = header;
            found.blocks.push(header);
            let mut waiting = SmallVec::<[usize; 16]>::from_slice(&found.latches);
            while let Some(block) = waiting.pop() {
                if std::mem::replace(&mut owners[block], header) != header {
                    found.blocks.push(block);
                    let incoming = &backwards[backwards.partition_point(|&(to, _)| to < block)..];
                    waiting
                        .extend(incoming.iter().take_while(|&&(to, _)| to == block).map(|&(_, from)| from));
                }
            }
            found.blocks.sort_unstable();
        }
        self.loops = loops;
    }

    pub fn all_edges(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.blocks.len()).flat_map(|from| self.successors(from).iter().map(move |&to| (from, to)))
    }

    pub fn successors(&self, block: usize) -> &[usize] {
        &self.edges[self.blocks[block].edges.clone()]
    }

    pub fn terminator(&self, block: usize) -> Instruction<'m> {
        self.blocks[block].block.terminator().expect("a block of valid IR has a terminator")
    }

    /// The condition of a block that ends in a two-way `br`.
    pub fn condition(&self, block: usize) -> Option<Value<'m>> {
        let branch = (self.successors(block).len() == 2).then(|| self.terminator(block));
        branch.filter(|branch| branch.opcode() == Opcode::LLVMBr)?.operand(0)
    }

    pub fn index_of(&self, instruction: Instruction<'m>) -> Option<usize> {
        self.indices.get(&instruction.block()?).copied()
    }

    /// The variable that a load reads, or that a store writes.
    pub fn variable_of(&self, opcode: Opcode, access: Instruction<'m>) -> Option<usize> {
        let pointer = match opcode {
            Opcode::LLVMLoad => access.operand(0),
            Opcode::LLVMStore => access.operand(1),
            _ => None,
        };
        self.variable_indices.get(&pointer?).copied()
    }

    pub fn instructions_in(&self, blocks: &[usize]) -> impl Iterator<Item = Instruction<'m>> {
        blocks.iter().flat_map(|&block| self.blocks[block].block.instructions())
    }

    pub fn promises_not_to_return(&self) -> bool {
        self.function.has(Attribute::NoReturn)
    }
}
