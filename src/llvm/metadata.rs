//! Metadata. A deleted global leaves a null operand behind, so every operand is optional.

use std::borrow::Cow;

use inkwell::llvm_sys::LLVMOpaqueMetadata;

use super::ffi::{self, SourcePosition};

use super::ffi::classes::llvm_NamedMDNode;
use super::{Instruction, Module, Value};
use crate::model::{Position, to_text};

view!(Metadata(LLVMOpaqueMetadata));
view!(NamedMetadata(llvm_NamedMDNode));

impl<'m> Metadata<'m> {
    pub fn operand(self, index: u32) -> Option<Metadata<'m>> {
        if index >= query!(irlint_metadata_size(self)) {
            return None;
        }
        // SAFETY: only a node has a size above zero, and the index is below it.
        unsafe { Self::from_raw(ffi::irlint_metadata_operand(self.raw(), index)) }
    }

    pub fn value(self) -> Option<Value<'m>> {
        query!(Value <- irlint_metadata_value(self))
    }

    /// For a `DILocation`: its own place, then that of each call that it was inlined at.
    pub fn positions(self) -> Vec<Position> {
        let (mut positions, mut next) = (Vec::new(), Some(self));
        while let Some(location) = next {
            let mut found = SourcePosition::NONE;
            next = query!(Metadata <- irlint_location_position(location, &mut found));
            // SAFETY: the context owns the strings of debug information.
            positions.extend(unsafe { found.get() });
        }
        positions
    }

    /// False for the location of code that was merged from several lines.
    pub fn has_line(self) -> bool {
        let mut found = SourcePosition::NONE;
        query!(irlint_location_position(self, &mut found));
        found.line > 0
    }

    /// Empty for anything but a string.
    pub fn string(self) -> Cow<'m, str> {
        to_text(query!(bytes <- irlint_metadata_string(self)))
    }
}

impl<'m> Instruction<'m> {
    pub fn debug_location(self) -> Option<Metadata<'m>> {
        query!(Metadata <- irlint_debug_location(self))
    }
}

impl<'m> Module<'m> {
    pub fn named_metadata(self, name: &str) -> impl Iterator<Item = Metadata<'m>> + use<'m> {
        let mut count = 0u32;
        let list = query!(NamedMetadata <- irlint_named_metadata(self, name, &mut count));
        // SAFETY: the index is below the count.
        (0..count).filter_map(move |index| unsafe {
            Metadata::from_raw(ffi::irlint_named_metadata_operand(list?.raw(), index))
        })
    }

    pub fn flag_value(self, name: &str) -> Option<Metadata<'m>> {
        let is_named = |flag: &Metadata| flag.operand(1).is_some_and(|key| key.string() == name);
        self.named_metadata("llvm.module.flags").find(is_named)?.operand(2)
    }

    /// The value of a module flag that is a number.
    pub fn flag(self, name: &str) -> Option<u64> {
        self.flag_value(name)?.value()?.as_integer()
    }

    /// The names and versions of the front ends that made it, from `llvm.ident`.
    pub fn producers(self) -> impl Iterator<Item = Cow<'m, str>> {
        self.named_metadata("llvm.ident").filter_map(|node| Some(node.operand(0)?.string()))
    }
}
