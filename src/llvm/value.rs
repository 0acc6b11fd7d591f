//! What all values have: a type, operands, users and a place in the source.

use std::borrow::Cow;
use std::iter::successors;

use inkwell::llvm_sys::LLVMValue;

use super::ffi::SourcePosition;
use super::{Function, Global, Instruction, Opcode, Type, TypeKind};
use crate::model::Position;
use crate::model::to_text;

view!(Value(LLVMValue));

/// The address of something in LLVM, for use as a key. It says nothing about being alive.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug)]
pub struct Id(pub(super) usize);

impl Id {
    pub fn address(self) -> usize {
        self.0
    }
}

impl<'m> Value<'m> {
    pub fn id(self) -> Id {
        Id(self.raw().addr())
    }

    pub fn ty(self) -> Type<'m> {
        read!(Type <- LLVMTypeOf(self.raw())).expect("every value has a type")
    }

    pub(super) fn name_bytes(self) -> &'m [u8] {
        read!(bytes <- LLVMGetValueName2(self.raw()))
    }

    pub fn name(self) -> Cow<'m, str> {
        match self.name_bytes() {
            // SAFETY: ASCII is UTF-8. The test for it is several times as fast, and nearly every name passes.
            bytes if bytes.is_ascii() => unsafe { str::from_utf8_unchecked(bytes) }.into(),
            bytes => to_text(bytes),
        }
    }

    /// Cheaper than comparing with [`Self::name`], but false for a name that is not UTF-8.
    pub fn is_named(self, name: &str) -> bool {
        self.name_bytes() == name.as_bytes()
    }

    /// Cheaper than asking [`Self::name`], which counts in a pass over all globals.
    pub fn name_starts_with(self, prefix: &str) -> bool {
        self.name_bytes().starts_with(prefix.as_bytes())
    }

    pub fn name_ends_with(self, suffix: &str) -> bool {
        self.name_bytes().ends_with(suffix.as_bytes())
    }

    pub fn has_name(self) -> bool {
        !self.name_bytes().is_empty()
    }

    pub fn as_global(self) -> Option<Global<'m>> {
        read!(Global <- LLVMIsAGlobalValue(self.raw()))
    }

    pub fn as_function(self) -> Option<Function<'m>> {
        read!(Function <- LLVMIsAFunction(self.raw()))
    }

    pub fn as_instruction(self) -> Option<Instruction<'m>> {
        read!(Instruction <- LLVMIsAInstruction(self.raw()))
    }

    pub fn is_alloca(self) -> bool {
        read!(Value <- LLVMIsAAllocaInst(self.raw())).is_some()
    }

    /// The value of an integer constant of at most 64 bits.
    pub fn as_integer(self) -> Option<u64> {
        let integer = read!(Value <- LLVMIsAConstantInt(self.raw()))?;
        // A vector of equal elements may be a `ConstantInt` too.
        let fits = matches!(integer.ty().kind(), TypeKind::Integer { bits: ..=64 });
        fits.then(|| read!(LLVMConstIntGetZExtValue(integer.raw())))
    }

    /// The content of a constant `i8` array, without its closing zero.
    pub fn as_string(self) -> Option<Cow<'m, str>> {
        let array = read!(Value <- LLVMIsAConstantDataArray(self.raw()))?;
        (read!(LLVMIsConstantString(array.raw())) != 0).then(|| {
            let bytes = read!(bytes <- LLVMGetAsString(array.raw()));
            to_text(bytes.strip_suffix(b"\0").unwrap_or(bytes))
        })
    }

    /// The operation of a constant expression.
    pub fn expression(self) -> Option<Opcode> {
        read!(Value <- LLVMIsAConstantExpr(self.raw())).map(|value| read!(LLVMGetConstOpcode(value.raw())))
    }

    /// For a `blockaddress`, the function that it points into.
    pub fn block_address_function(self) -> Option<Function<'m>> {
        query!(Function <- irlint_block_address_function(self))
    }

    pub fn is_constant(self) -> bool {
        read!(LLVMIsConstant(self.raw())) != 0
    }

    /// A constant with no operands: a number, a string, zero, `undef`.
    pub fn is_constant_data(self) -> bool {
        query!(irlint_is_constant_data(self))
    }

    pub fn is_zero(self) -> bool {
        read!(LLVMIsNull(self.raw())) != 0
    }

    pub fn is_undefined(self) -> bool {
        read!(LLVMIsUndef(self.raw())) != 0
    }

    pub fn strip_casts(self) -> Value<'m> {
        query!(Value <- irlint_strip_casts(self)).unwrap_or(self)
    }

    fn operand_count(self) -> u32 {
        read!(Value <- LLVMIsAUser(self.raw())).map_or(0, |user| read!(LLVMGetNumOperands(user.raw())) as u32)
    }

    pub fn operand(self, index: u32) -> Option<Value<'m>> {
        query!(Value <- irlint_operand(self, index))
    }

    pub fn operands(self) -> impl Iterator<Item = Value<'m>> {
        (0..self.operand_count()).filter_map(move |index| self.operand(index))
    }

    /// One user for each use, newest first. Constant data has none.
    pub fn users(self) -> impl Iterator<Item = Value<'m>> {
        let live = |raw: inkwell::llvm_sys::prelude::LLVMUseRef| (!raw.is_null()).then_some(raw);
        let first = (!self.is_constant_data()).then(|| read!(LLVMGetFirstUse(self.raw()))).and_then(live);
        successors(first, move |&at| live(read!(LLVMGetNextUse(at))))
            .filter_map(|at| read!(Value <- LLVMGetUser(at)))
    }

    /// Zero for constant data.
    pub fn use_count(self) -> usize {
        query!(irlint_use_count(self)) as usize
    }

    fn source_position(self) -> Option<SourcePosition> {
        let mut found = SourcePosition::NONE;
        query!(irlint_position(self, &mut found)).then_some(found)
    }

    pub fn position(self) -> Option<Position> {
        // SAFETY: the context owns the strings of debug information.
        unsafe { self.source_position()?.get() }
    }

    /// The directory and the file, the line and the column. It copies nothing.
    pub fn source_place(self) -> Option<([Cow<'m, str>; 2], u32, u32)> {
        let found = self.source_position()?;
        // SAFETY: the context owns the strings of debug information.
        let names = [found.directory, found.file].map(|name| to_text(unsafe { name.get() }));
        Some((names, found.line, found.column))
    }

    /// The line and column alone, or zeros.
    pub fn line_and_column(self) -> (u32, u32) {
        self.source_position().map_or((0, 0), |found| (found.line, found.column))
    }

    pub fn has_asserting_handle(self) -> bool {
        query!(irlint_has_asserting_handle(self))
    }
}

/// Lets a view of one kind of value be used as a view of a more general kind.
macro_rules! is_a {
    ($special:ident: $general:ident) => {
        impl<'m> std::ops::Deref for $special<'m> {
            type Target = $general<'m>;

            fn deref(&self) -> &$general<'m> {
                // SAFETY: both are transparent wrappers of one pointer to an `llvm::Value`.
                unsafe { &*std::ptr::from_ref(self).cast() }
            }
        }
    };
}

is_a!(Global: Value);
is_a!(Function: Global);
is_a!(Instruction: Value);
