//! Memory: how large a global is, what it holds, who can see it, and where a pointer points.

use inkwell::llvm_sys::{LLVMLinkage, LLVMUnnamedAddr, LLVMVisibility};

use super::{Global, Module, TypeKind, Value};

impl Global<'_> {
    /// In bytes. None for a function.
    pub fn size(self) -> Option<u64> {
        let mut bytes = 0u64;
        query!(irlint_global_size(self, &mut bytes)).then_some(bytes)
    }

    /// Zero if none is given, and for what is not a variable.
    pub fn alignment(self) -> u64 {
        query!(irlint_variable_alignment(self))
    }

    pub fn is_hidden(self) -> bool {
        read!(LLVMGetVisibility(self.raw())) == LLVMVisibility::LLVMHiddenVisibility
    }

    pub fn is_common(self) -> bool {
        read!(LLVMGetLinkage(self.raw())) == LLVMLinkage::LLVMCommonLinkage
    }

    pub fn is_read_only(self) -> bool {
        self.is_variable() && read!(LLVMIsGlobalConstant(self.raw())) != 0
    }

    /// Whether it is `unnamed_addr`. Clang marks constructors, destructors and virtual functions so.
    pub fn is_unnamed_addr(self) -> bool {
        read!(LLVMGetUnnamedAddress(self.raw())) == LLVMUnnamedAddr::LLVMGlobalUnnamedAddr
    }

    /// Whether it is `local_unnamed_addr`, a mark that `globalopt` leaves and clang does not.
    pub fn is_locally_unnamed(self) -> bool {
        read!(LLVMGetUnnamedAddress(self.raw())) == LLVMUnnamedAddr::LLVMLocalUnnamedAddr
    }
}

impl<'m> Global<'m> {
    /// The initializer of a string or a record. The address sanitizer puts one in a structure with its
    /// padding, and may put an alias in its place.
    pub fn unpadded_initializer(self) -> Option<Value<'m>> {
        let whole = self.object()?.initializer()?;
        Some(whole.element(0).filter(|first| first.ty().kind() == TypeKind::Aggregate).unwrap_or(whole))
    }
}

impl<'m> Value<'m> {
    /// An element of a constant structure, array or vector, also if that is `zeroinitializer`.
    pub fn element(self, index: u32) -> Option<Value<'m>> {
        query!(Value <- irlint_constant_element(self, index))
    }

    /// The content of a constant array of numbers; empty for anything else.
    pub fn bytes(self) -> &'m [u8] {
        query!(bytes <- irlint_constant_bytes(self))
    }
}

impl<'m> Module<'m> {
    /// What a pointer is a constant number of bytes away from, and that number.
    pub fn base_and_offset(self, pointer: Value<'m>) -> (Value<'m>, i64) {
        let mut offset = 0i64;
        let base = query!(Value <- irlint_base_and_offset(pointer, self, &mut offset));
        (base.unwrap_or(pointer), offset)
    }
}
