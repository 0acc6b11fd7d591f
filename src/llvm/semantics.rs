//! What an instruction means: the memory that it touches, where it goes next, and what it assumes.

use std::borrow::Cow;
use std::ptr::null;

pub use super::ffi::RawIntrinsic as Intrinsic;
use super::ffi::{RawAccess, RawConstantKind, RawOffset};
use super::{Block, Function, Global, Instruction, Metadata, Module, Type, Value};
use crate::model::to_text;

#[derive(Clone, Copy, PartialEq)]
pub enum ConstantKind {
    /// Sign-extended from at most 64 bits. A null pointer is 0.
    Integer(i64),
    /// `undef` or `poison`.
    Undefined,
    Expression,
}

/// How much memory an access touches.
#[derive(Clone, Copy)]
pub enum LocationSize<'m> {
    Bytes(u64),
    /// That of a `memcpy` or the like, which may be zero.
    Length(Value<'m>),
    /// More than nothing.
    Unknown,
}

/// A read or a write by one instruction.
#[derive(Clone, Copy)]
pub struct MemoryLocation<'m> {
    pub pointer: Value<'m>,
    pub size: LocationSize<'m>,
    pub alignment: u64,
    pub writes: bool,
    pub is_volatile: bool,
}

/// What a `getelementptr` adds to its pointer, in bytes.
pub struct ElementOffset<'m> {
    pub constant: i64,
    /// The one index that is not constant, and what it is multiplied by.
    pub scaled: Option<(Value<'m>, i64)>,
}

impl<'m> Module<'m> {
    /// For a copy, the write comes first.
    pub fn memory_locations(self, instruction: Instruction<'m>) -> impl Iterator<Item = MemoryLocation<'m>> {
        let mut count = 1;
        (0..2u32).map_while(move |index| {
            (index < count).then_some(())?;
            let mut raw = RawAccess {
                pointer: null(),
                length: null(),
                bytes: 0,
                alignment: 1,
                writes: false,
                isVolatile: false,
            };
            count = query!(irlint_access(instruction, self, index, &mut raw));
            (count > 0).then_some(())?;
            // SAFETY: both are operands of the instruction.
            let [pointer, length] = [raw.pointer, raw.length].map(|value| unsafe { Value::from_raw(value) });
            let size = match (length, raw.bytes) {
                (Some(length), _) => LocationSize::Length(length),
                (None, 0) => LocationSize::Unknown,
                (None, bytes) => LocationSize::Bytes(bytes),
            };
            let (alignment, writes, is_volatile) = (raw.alignment, raw.writes, raw.isVolatile);
            Some(MemoryLocation { pointer: pointer?, size, alignment, writes, is_volatile })
        })
    }

    /// The size and the alignment of a load or a store of a number or a pointer, unless it is volatile.
    pub fn scalar_access(self, instruction: Instruction<'m>) -> Option<(u64, u64)> {
        let raw = query!(irlint_scalar_access(instruction, self));
        (raw.bytes > 0).then_some((raw.bytes, raw.alignment))
    }

    /// None if several indices are not constant, or the offset depends on `vscale`.
    pub fn element_offset(self, address: Value<'m>) -> Option<ElementOffset<'m>> {
        self.offset_with_index(address, 0).filter(|&(_, count)| count <= 1).map(|(offset, _)| offset)
    }

    /// The constant part, and each other index with what it is multiplied by.
    pub fn element_offsets(self, address: Value<'m>) -> Option<(i64, Vec<(Value<'m>, i64)>)> {
        let (first, count) = self.offset_with_index(address, 0)?;
        let others = (1..count).filter_map(|wanted| self.offset_with_index(address, wanted)?.0.scaled);
        Some((first.constant, first.scaled.into_iter().chain(others).collect()))
    }

    /// With this one of the indices that are not constant, and how many of those there are.
    fn offset_with_index(self, address: Value<'m>, wanted: u32) -> Option<(ElementOffset<'m>, u32)> {
        let mut raw = RawOffset { index: null(), constant: 0, scale: 0, indexCount: 0 };
        query!(irlint_element_offset(address, self, wanted, &mut raw)).then_some(())?;
        // SAFETY: it is an operand of the address.
        let scaled = unsafe { Value::from_raw(raw.index) }.map(|index| (index, raw.scale));
        Some((ElementOffset { constant: raw.constant, scaled }, raw.indexCount))
    }

    /// What InstSimplify would put in the instruction's place.
    pub fn simplify(self, instruction: Instruction<'m>) -> Option<Value<'m>> {
        query!(Value <- irlint_simplify(instruction, self))
    }
}

impl<'m> Value<'m> {
    /// The source's name for an `alloca` or a `byval` argument, or else the IR's. It may be empty.
    pub fn local_variable_name(self) -> Cow<'m, str> {
        to_text(query!(bytes <- irlint_local_variable_name(self)))
    }

    pub fn local_variable_type(self) -> Option<Metadata<'m>> {
        query!(Metadata <- irlint_local_variable_type(self))
    }

    pub fn constant_kind(self) -> Option<ConstantKind> {
        let mut number = 0i64;
        match query!(irlint_constant_kind(self, &mut number)) {
            RawConstantKind::Integer => Some(ConstantKind::Integer(number)),
            RawConstantKind::Undefined => Some(ConstantKind::Undefined),
            RawConstantKind::Expression => Some(ConstantKind::Expression),
            RawConstantKind::Other => None,
        }
    }

    /// The width of a number, or of each element of a vector. Zero for a pointer.
    pub fn scalar_bits(self) -> u32 {
        query!(irlint_scalar_bits(self))
    }

    /// Zero for anything but a vector of a fixed length.
    pub fn lane_count(self) -> u32 {
        query!(irlint_lane_count(self))
    }
}

impl<'m> Instruction<'m> {
    pub fn intrinsic(self) -> Intrinsic {
        query!(irlint_intrinsic(self))
    }

    /// The result of an `icmp` for these operands, which are sign-extended.
    pub fn compare(self, left: i64, right: i64) -> bool {
        query!(irlint_compare(self, left, right))
    }

    /// The index of the successor that a `switch` takes for this value. That of its default is 0.
    pub fn switch_successor(self, value: i64) -> usize {
        query!(irlint_switch_successor(self, value)) as usize
    }

    /// Those of a `switch`, in the order of its successors after the default. None if they are over 64 bits wide.
    pub fn case_values(self) -> Option<Vec<i64>> {
        let value = |index: u32| {
            let mut number = 0i64;
            query!(irlint_case_value(self, index, &mut number)).then_some(number)
        };
        (self.operand(0)?.scalar_bits() <= 64).then(|| (0..).map_while(value).collect())
    }

    pub fn is_cast(self) -> bool {
        query!(irlint_is_cast(self))
    }

    /// That of an `alloca`, or of each of its elements.
    pub fn allocated_type(self) -> Option<Type<'m>> {
        query!(Type <- irlint_allocated_type(self))
    }

    /// Those of a `phi`, in the order of its operands.
    pub fn incoming_blocks(self) -> impl Iterator<Item = Block<'m>> {
        (0u32..).map_while(move |index| query!(Block <- irlint_incoming_block(self, index)))
    }

    pub fn has_no_signed_wrap(self) -> bool {
        query!(irlint_has_no_signed_wrap(self))
    }

    /// Whether it is marked `tail` or `musttail`.
    pub fn is_tail_call(self) -> bool {
        query!(irlint_is_tail_call(self))
    }

    /// Whether a sanitizer has added it.
    pub fn is_sanitizer_code(self) -> bool {
        query!(irlint_is_sanitizer_code(self))
    }

    pub fn is_volatile(self) -> bool {
        query!(irlint_is_volatile(self))
    }

    /// Whether it is an `alloca` that `mem2reg` would make a register.
    pub fn is_promotable(self) -> bool {
        query!(irlint_is_promotable(self))
    }

    /// For the branch that closes a loop: whether the loop must end, or else have some effect.
    pub fn must_progress(self) -> bool {
        query!(irlint_must_progress(self))
    }
}

impl Global<'_> {
    /// Whether a link may put a different definition in its place.
    pub fn is_interposable(self) -> bool {
        query!(irlint_is_interposable(self))
    }
}

impl Function<'_> {
    pub fn null_pointer_is_defined(self, address_space: u32) -> bool {
        query!(irlint_null_pointer_is_defined(self, address_space))
    }

    /// Whether its attributes let it write to variables.
    pub fn may_write_globals(self) -> bool {
        query!(irlint_may_write(self, false))
    }

    pub fn may_write_through_arguments(self) -> bool {
        query!(irlint_may_write(self, true))
    }

    /// Whether its first block ends in `unreachable`.
    pub fn ends_at_once(self) -> bool {
        query!(irlint_ends_at_once(self))
    }

    pub fn has_address_taken(self) -> bool {
        query!(irlint_has_address_taken(self))
    }
}
