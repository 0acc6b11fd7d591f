//! Walks over all the code of a function. The shim makes them, at a fraction of the C API's cost.

use std::mem::MaybeUninit;
use std::ptr::null;

use smallvec::SmallVec;

use super::ffi::{self, RawInstructionRow, RawSelection};
use super::{Block, Function, Instruction, Opcode, Type, Value};

/// An instruction, with what a walk over all code asks of it.
#[derive(Clone, Copy)]
pub struct InstructionRow<'m> {
    pub instruction: Instruction<'m>,
    pub opcode: Opcode,
    pub ty: Type<'m>,
    /// That of the first operand, or a call's function type. With no operand, it is `ty`.
    pub operand_type: Type<'m>,
    /// What a call calls, and in which convention.
    pub call: Option<(Value<'m>, u32)>,
}

impl InstructionRow<'_> {
    /// # Safety
    /// The row must be of an instruction that is alive for the view's lifetime.
    unsafe fn from_raw(raw: &RawInstructionRow) -> Option<Self> {
        // SAFETY: the types and the operands live as long as their instruction.
        unsafe {
            Some(Self {
                instruction: Instruction::from_raw(raw.instruction)?,
                opcode: raw.opcode,
                ty: Type::from_raw(raw.type_)?,
                operand_type: Type::from_raw(raw.operand_type)?,
                call: Value::from_raw(raw.called).map(|called| (called, raw.convention)),
            })
        }
    }
}

/// An instruction, with what an evaluation of it nearly always asks.
#[derive(Clone, Copy)]
pub struct Decoded<'m> {
    pub instruction: Instruction<'m>,
    pub opcode: Opcode,
    /// Its first two operands.
    pub first: Option<Value<'m>>,
    pub second: Option<Value<'m>>,
}

/// The shim's `list` stores as many as there is room for, and gives the number of all.
fn listed<T, const ROOM: usize>(list: impl Fn(*mut *const T, usize) -> usize) -> SmallVec<[*const T; ROOM]>
where
    [*const T; ROOM]: smallvec::Array<Item = *const T>,
{
    let mut room = [null(); ROOM];
    match list(room.as_mut_ptr(), ROOM) {
        count if count <= ROOM => SmallVec::from_buf_and_len(room, count),
        count => {
            let mut found = vec![null(); count];
            list(found.as_mut_ptr(), count);
            found.into()
        }
    }
}

impl<'m> Block<'m> {
    pub fn decoded(self) -> impl Iterator<Item = Decoded<'m>> {
        let mut next = read!(Instruction <- LLVMGetFirstInstruction(self.raw()));
        std::iter::from_fn(move || {
            let instruction = next?;
            let raw = query!(irlint_decode(instruction));
            // SAFETY: they are the next instruction of this block, and operands of this one.
            unsafe {
                next = Instruction::from_raw(raw.next);
                let [first, second] = [Value::from_raw(raw.first), Value::from_raw(raw.second)];
                Some(Decoded { instruction, opcode: raw.opcode, first, second })
            }
        })
    }

    /// Visits those of [`Self::successors`], at less cost.
    pub fn for_each_successor(self, visit: impl FnMut(Block<'m>)) {
        // SAFETY: the shim stays within the room that it is given, and fills it with blocks of this function.
        unsafe {
            let found = listed::<_, 4>(|found, room| ffi::irlint_successors(self.raw(), found, room));
            found.iter().filter_map(|&it| Block::from_raw(it)).for_each(visit);
        }
    }

    /// Those of its `alloca`s that `mem2reg` would make registers.
    pub fn promotable_slots(self) -> impl Iterator<Item = Value<'m>> {
        let first = query!(Value <- irlint_first_promotable(self));
        std::iter::successors(first, |&slot| query!(Value <- irlint_next_promotable(slot)))
    }
}

impl<'m> Function<'m> {
    /// Visits the instructions in order.
    pub fn for_each_row(self, mut visit: impl FnMut(InstructionRow<'m>)) {
        let mut rows = [const { MaybeUninit::<RawInstructionRow>::uninit() }; 64];
        let mut next = self.instructions().next().map_or(null(), |first| first.raw().cast_const());
        while !next.is_null() {
            // SAFETY: `next` is an instruction of this function, and `rows` has the room that is given.
            let count =
                unsafe { ffi::irlint_instruction_rows(&mut next, rows.as_mut_ptr().cast(), rows.len()) };
            for row in &rows[..count] {
                // SAFETY: the shim has just filled so many, from this function.
                if let Some(row) = unsafe { InstructionRow::from_raw(row.assume_init_ref()) } {
                    visit(row);
                }
            }
        }
    }

    pub fn inline_assembly_calls(self) -> Vec<Instruction<'m>> {
        self.select(RawSelection::InlineAssemblyCalls)
    }

    pub fn has_indirect_call(self) -> bool {
        !self.select(RawSelection::IndirectCalls).is_empty()
    }

    /// Those with an operand that is a global, or a constant that may hold one.
    pub fn users_of_globals(self) -> Vec<Instruction<'m>> {
        self.select(RawSelection::UsersOfGlobals)
    }

    fn select(self, selection: RawSelection) -> Vec<Instruction<'m>> {
        // SAFETY: the shim stays within the room that it is given, and fills it with instructions of this function.
        unsafe {
            let found = listed::<_, 32>(|found, room| {
                ffi::irlint_select_instructions(self.raw(), selection, found, room)
            });
            found.iter().filter_map(|&it| Instruction::from_raw(it)).collect()
        }
    }
}
