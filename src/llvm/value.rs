//! What all values have: a type, operands, users and a place in the source.

use std::borrow::Cow;
use std::iter::successors;

use inkwell::llvm_sys::LLVMValue;

use super::text::Bytes;
use super::{Function, Global, Instruction, Opcode, Type, TypeKind};
use crate::report::Position;

view!(Value(LLVMValue));

/// The address of something in LLVM, for use as a key. It says nothing about being alive.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Debug)]
pub struct Id(pub(super) usize);

#[repr(C)]
#[derive(Default)]
struct SourcePosition<'m> {
    directory: Bytes<'m>,
    file: Bytes<'m>,
    line: u32,
    column: u32,
}

unsafe extern "C" {
    safe fn irlint_strip_casts<'m>(value: Value<'m>) -> Value<'m>;
    safe fn irlint_is_plain_data(value: Value) -> bool;
    safe fn irlint_block_address_function<'m>(value: Value<'m>) -> Option<Function<'m>>;
    safe fn irlint_position<'m>(value: Value<'m>, position: &mut SourcePosition<'m>) -> bool;
    safe fn irlint_has_asserting_handle(value: Value) -> bool;
}

impl<'m> Value<'m> {
    pub fn id(self) -> Id {
        Id(self.raw().addr())
    }

    pub fn ty(self) -> Type<'m> {
        Type::new(read!(LLVMTypeOf(self.raw()))).expect("every value has a type")
    }

    pub(super) fn name_bytes(self) -> Bytes<'m> {
        let mut size = 0;
        let data = read!(LLVMGetValueName2(self.raw(), &mut size));
        Bytes::from_c(data, size)
    }

    pub fn name(self) -> Cow<'m, str> {
        self.name_bytes().text()
    }

    /// Cheaper than comparing with [`Self::name`], but false for a name that is not UTF-8.
    pub fn is_named(self, name: &str) -> bool {
        self.name_bytes().get() == name.as_bytes()
    }

    pub fn as_global(self) -> Option<Global<'m>> {
        Global::new(read!(LLVMIsAGlobalValue(self.raw())))
    }

    pub fn as_function(self) -> Option<Function<'m>> {
        Function::new(read!(LLVMIsAFunction(self.raw())))
    }

    pub fn as_instruction(self) -> Option<Instruction<'m>> {
        Instruction::new(read!(LLVMIsAInstruction(self.raw())))
    }

    /// The value of an integer constant of at most 64 bits.
    pub fn as_integer(self) -> Option<u64> {
        let integer = Value::new(read!(LLVMIsAConstantInt(self.raw())))?;
        // A vector of equal elements may be a `ConstantInt` too.
        let fits = matches!(integer.ty().kind(), TypeKind::Integer { bits: ..=64 });
        fits.then(|| read!(LLVMConstIntGetZExtValue(integer.raw())))
    }

    /// The content of a constant `i8` array, without its closing zero.
    pub fn as_string(self) -> Option<Cow<'m, str>> {
        let array = Value::new(read!(LLVMIsAConstantDataArray(self.raw())))?;
        (read!(LLVMIsConstantString(array.raw())) != 0).then(|| {
            let mut size = 0;
            let data = read!(LLVMGetAsString(array.raw(), &mut size));
            let bytes = Bytes::from_c(data, size).get();
            super::text::to_text(bytes.strip_suffix(b"\0").unwrap_or(bytes))
        })
    }

    /// The operation of a constant expression.
    pub fn expression(self) -> Option<Opcode> {
        Value::new(read!(LLVMIsAConstantExpr(self.raw()))).map(|value| read!(LLVMGetConstOpcode(value.raw())))
    }

    /// For a `blockaddress`, the function that it points into.
    pub fn block_address_function(self) -> Option<Function<'m>> {
        irlint_block_address_function(self)
    }

    pub fn is_constant(self) -> bool {
        read!(LLVMIsConstant(self.raw())) != 0
    }

    /// A constant with no operands: a number, a string, zero, `undef`.
    pub fn is_plain_data(self) -> bool {
        irlint_is_plain_data(self)
    }

    pub fn is_zero(self) -> bool {
        read!(LLVMIsNull(self.raw())) != 0
    }

    pub fn is_undefined(self) -> bool {
        read!(LLVMIsUndef(self.raw())) != 0
    }

    pub fn strip_casts(self) -> Value<'m> {
        irlint_strip_casts(self)
    }

    fn operand_count(self) -> u32 {
        Value::new(read!(LLVMIsAUser(self.raw())))
            .map_or(0, |user| read!(LLVMGetNumOperands(user.raw())) as u32)
    }

    pub fn operand(self, index: u32) -> Option<Value<'m>> {
        (index < self.operand_count()).then(|| Value::new(read!(LLVMGetOperand(self.raw(), index))))?
    }

    pub fn operands(self) -> impl Iterator<Item = Value<'m>> {
        (0..self.operand_count())
            .filter_map(move |index| Value::new(read!(LLVMGetOperand(self.raw(), index))))
    }

    /// One user for each use, newest first. Plain data has none.
    pub fn users(self) -> impl Iterator<Item = Value<'m>> {
        let live = |raw: inkwell::llvm_sys::prelude::LLVMUseRef| (!raw.is_null()).then_some(raw);
        let first = (!self.is_plain_data()).then(|| read!(LLVMGetFirstUse(self.raw()))).and_then(live);
        successors(first, move |&at| live(read!(LLVMGetNextUse(at))))
            .filter_map(|at| Value::new(read!(LLVMGetUser(at))))
    }

    pub fn position(self) -> Option<Position> {
        let mut found = SourcePosition::default();
        irlint_position(self, &mut found).then(|| Position {
            directory: found.directory.text().into_owned(),
            file: found.file.text().into_owned(),
            line: found.line,
            column: found.column,
        })
    }

    /// The line and column alone, or zeros.
    pub fn line_and_column(self) -> (u32, u32) {
        let mut found = SourcePosition::default();
        irlint_position(self, &mut found);
        (found.line, found.column)
    }

    pub fn has_asserting_handle(self) -> bool {
        irlint_has_asserting_handle(self)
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
