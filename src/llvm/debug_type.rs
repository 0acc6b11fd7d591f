//! Types as the source has them, from debug information.

use std::borrow::Cow;
use std::ptr::null;

use super::ffi::{Bytes, RawDebugType};
use super::{Global, Metadata};
use crate::model::to_text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DebugTag {
    Array,
    Class,
    Const,
    Enumeration,
    Float,
    Integer,
    /// Or a base class.
    Member,
    Pointer,
    Reference,
    Structure,
    Subroutine,
    Typedef,
    Union,
    /// An `Integer` that is unsigned, and no character.
    Unsigned,
    Other,
}

/// A `DIType`. An enumerator has only a name, and a compile unit has its enumerations as elements.
pub struct DebugType<'m> {
    pub tag: DebugTag,
    pub name: Cow<'m, str>,
    pub bytes: u64,
    /// For a member.
    pub offset: u64,
    pub is_bit_field: bool,
    /// What it points to, qualifies, renames or holds. None stands for `void`.
    pub base: Option<Metadata<'m>>,
    pub(super) elements: Option<Metadata<'m>>,
}

impl<'m> DebugType<'m> {
    /// The members, or the result and then the parameters. None stands for `void` or `...`.
    pub fn elements(&self) -> impl Iterator<Item = Option<Metadata<'m>>> + use<'m> {
        let of_list =
            |list: Metadata<'m>| (0..query!(irlint_metadata_size(list))).map(move |at| list.operand(at));
        self.elements.into_iter().flat_map(of_list)
    }
}

impl<'m> Global<'m> {
    pub fn debug_type(self) -> Option<Metadata<'m>> {
        query!(Metadata <- irlint_debug_type(self))
    }
}

impl<'m> Metadata<'m> {
    pub fn as_debug_type(self) -> DebugType<'m> {
        let mut raw = RawDebugType {
            tag: 0,
            name: Bytes::EMPTY,
            bits: 0,
            base: null(),
            elements: null(),
            offsetInBits: 0,
            encoding: 0,
            isBitField: false,
        };
        query!(irlint_describe_type(self, &mut raw));
        // The numbers are DWARF's.
        let tag = match raw.tag {
            0x01 => DebugTag::Array,
            0x02 => DebugTag::Class,
            0x04 => DebugTag::Enumeration,
            0x0d | 0x1c => DebugTag::Member,
            0x24 if raw.encoding == 0x04 => DebugTag::Float,
            0x24 if raw.encoding == 0x07 => DebugTag::Unsigned,
            0x24 if matches!(raw.encoding, 0x02 | 0x05..=0x08 | 0x10) => DebugTag::Integer,
            0x0f => DebugTag::Pointer,
            0x10 | 0x42 => DebugTag::Reference,
            0x13 => DebugTag::Structure,
            0x15 => DebugTag::Subroutine,
            0x16 => DebugTag::Typedef,
            0x17 => DebugTag::Union,
            0x26 => DebugTag::Const,
            _ => DebugTag::Other,
        };
        // SAFETY: the context owns the nodes and their strings.
        let (name, base, elements) =
            unsafe { (raw.name.get(), Self::from_raw(raw.base), Self::from_raw(raw.elements)) };
        DebugType {
            tag,
            name: to_text(name),
            bytes: raw.bits / 8,
            offset: raw.offsetInBits / 8,
            is_bit_field: raw.isBitField,
            base,
            elements,
        }
    }
}
