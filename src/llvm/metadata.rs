//! Metadata. A deleted global leaves a null operand behind, so every operand is optional.

use std::borrow::Cow;
use std::ffi::c_void;

use inkwell::llvm_sys::LLVMOpaqueMetadata;

use super::text::Bytes;
use super::{Module, Value};

view!(Metadata(LLVMOpaqueMetadata));
view!(List(c_void));

unsafe extern "C" {
    safe fn irlint_named_metadata<'m>(module: Module<'m>, name: Bytes, count: &mut u32) -> Option<List<'m>>;
    fn irlint_named_metadata_operand<'m>(list: List<'m>, index: u32) -> Option<Metadata<'m>>;
    safe fn irlint_metadata_size(metadata: Metadata) -> u32;
    fn irlint_metadata_operand<'m>(node: Metadata<'m>, index: u32) -> Option<Metadata<'m>>;
    safe fn irlint_metadata_value<'m>(metadata: Metadata<'m>) -> Option<Value<'m>>;
    safe fn irlint_metadata_string<'m>(metadata: Metadata<'m>) -> Bytes<'m>;
}

impl<'m> Metadata<'m> {
    pub fn operand(self, index: u32) -> Option<Metadata<'m>> {
        // SAFETY: only a node has a size above zero, and the index is below it.
        (index < irlint_metadata_size(self)).then(|| unsafe { irlint_metadata_operand(self, index) })?
    }

    pub fn value(self) -> Option<Value<'m>> {
        irlint_metadata_value(self)
    }

    /// Empty for anything but a string.
    pub fn string(self) -> Cow<'m, str> {
        irlint_metadata_string(self).text()
    }
}

impl<'m> Module<'m> {
    pub fn named_metadata(self, name: &str) -> impl Iterator<Item = Metadata<'m>> + use<'m> {
        let mut count = 0;
        let list = irlint_named_metadata(self, Bytes::of(name), &mut count);
        // SAFETY: the index is below the count.
        (0..count).filter_map(move |index| unsafe { irlint_named_metadata_operand(list?, index) })
    }

    /// The value of a module flag that is a number.
    pub fn flag(self, name: &str) -> Option<u64> {
        let is_named = |flag: &Metadata| flag.operand(1).is_some_and(|key| key.string() == name);
        self.named_metadata("llvm.module.flags").find(is_named)?.operand(2)?.value()?.as_integer()
    }
}
