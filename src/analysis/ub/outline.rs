//! A function's blocks, its loops and its promotable variables, all by index.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::analysis::block_order::BlockOrder;
use crate::llvm::{Attribute, Function, Instruction, Opcode, Value};

pub(super) struct Outline<'m> {
    pub function: Function<'m>,
    order: BlockOrder<'m>,
    /// The `alloca`s that are only loaded and stored whole.
    pub variables: SmallVec<[Value<'m>; 8]>,
    /// Empty if they are few enough to search.
    variable_indices: FxHashMap<Value<'m>, usize>,
    /// In the order of their headers.
    pub loops: Vec<Loop>,
    /// Set if it has too many blocks and variables to follow the variables.
    pub is_too_large: bool,
    /// Set if it has only the entry and its successors, and not the edges that leave those.
    pub is_entry_only: bool,
}

impl<'m> std::ops::Deref for Outline<'m> {
    type Target = BlockOrder<'m>;

    fn deref(&self) -> &BlockOrder<'m> {
        &self.order
    }
}

pub(super) struct Loop {
    pub header: usize,
    /// In order. An irreducible loop has all that leads to it too, and so the entry.
    pub blocks: SmallVec<[usize; 8]>,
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
        let entry = function.entry_block().expect("the function has a body");
        let count = if is_entry_only { 3 } else { function.blocks().count() };
        let order =
            BlockOrder::new(
                entry,
                count,
                |block| if is_entry_only && block != entry { 0 } else { usize::MAX },
            );
        let mut variables = SmallVec::new();
        entry.promotable_slots().for_each(|slot| variables.push(slot));
        let is_too_large = variables.len() * order.blocks.len() > Self::MOST_STATE;
        if is_too_large {
            variables.clear();
        }
        let variable_indices = match variables.spilled() {
            true => variables.iter().copied().zip(0..).collect(),
            false => FxHashMap::default(),
        };
        let loops = Self::find_loops(&order);
        Self { function, order, variables, variable_indices, loops, is_too_large, is_entry_only }
    }

    fn find_loops(order: &BlockOrder) -> Vec<Loop> {
        let (edges, mut loops) = (&order.edges, Vec::new());
        // For each block, the last header whose loop it was found in.
        let mut owners = Vec::new();
        for header in (0..order.blocks.len()).filter(|&header| !edges.latches(header).is_empty()) {
            owners.resize(order.blocks.len(), usize::MAX);
            owners[header] = header;
            let mut found = Loop { header, blocks: smallvec![header] };
            let mut waiting = SmallVec::<[usize; 16]>::from_slice(edges.latches(header));
            while let Some(block) = waiting.pop() {
                if std::mem::replace(&mut owners[block], header) != header {
                    found.blocks.push(block);
                    waiting.extend_from_slice(edges.predecessors(block));
                }
            }
            found.blocks.sort_unstable();
            loops.push(found);
        }
        loops
    }

    pub fn loop_at(&self, header: usize) -> Option<&Loop> {
        Some(&self.loops[self.loops.binary_search_by_key(&header, |found| found.header).ok()?])
    }

    pub fn successors(&self, block: usize) -> &[usize] {
        self.edges.successors(block)
    }

    pub fn predecessors(&self, block: usize) -> &[usize] {
        self.edges.predecessors(block)
    }

    pub fn terminator(&self, block: usize) -> Instruction<'m> {
        self.blocks[block].terminator().expect("a block of valid IR has a terminator")
    }

    /// The condition of a block that ends in a two-way `br`.
    pub fn condition(&self, block: usize) -> Option<Value<'m>> {
        let branch = (self.successors(block).len() == 2).then(|| self.terminator(block));
        branch.filter(|branch| branch.opcode() == Opcode::LLVMBr)?.operand(0)
    }

    pub fn index_of(&self, instruction: Instruction<'m>) -> Option<usize> {
        self.index(instruction.block()?)
    }

    /// The variable that a load reads, or that a store writes.
    pub fn variable_of(&self, opcode: Opcode, access: Instruction<'m>) -> Option<usize> {
        let pointer = match opcode {
            Opcode::LLVMLoad => access.operand(0),
            Opcode::LLVMStore => access.operand(1),
            _ => None,
        };
        self.variable_at(pointer?)
    }

    #[inline]
    pub fn variable_at(&self, slot: Value<'m>) -> Option<usize> {
        match self.variables.spilled() {
            true => self.variable_indices.get(&slot).copied(),
            false => self.variables.iter().position(|&variable| variable == slot),
        }
    }

    pub fn instructions_in(&self, blocks: &[usize]) -> impl Iterator<Item = Instruction<'m>> {
        blocks.iter().flat_map(|&block| self.blocks[block].instructions())
    }

    pub fn promises_not_to_return(&self) -> bool {
        self.function.has(Attribute::NoReturn)
    }
}
