//! What a function or a call passes, and how large its types are.

use std::ptr::null;

use super::ffi::{RawParameter, Receiver};
use super::{Function, Id, Instruction, Module, Type, Value};
use crate::model::to_text;

/// The attributes of a parameter or a result that bear on how it is passed.
pub struct ParameterAttributes<'m> {
    pub by_value: Option<Type<'m>>,
    pub struct_return: Option<Type<'m>>,
    /// Zero if none is given.
    pub alignment: u64,
    pub sign_extends: bool,
    pub zero_extends: bool,
    pub is_noundef: bool,
    /// The rest, such as `inreg`, as IR text.
    pub others: String,
}

impl<'m> Value<'m> {
    /// Equal for functions or calls whose attributes are all equal.
    pub fn attribute_list(self) -> Id {
        Id(query!(irlint_attribute_list(self)).addr())
    }

    /// For a `byval` or `byref` argument, the type of what it points to.
    pub fn type_in_memory(self) -> Option<Type<'m>> {
        query!(Type <- irlint_type_in_memory(self))
    }

    /// For a function or a call. Index 0 is the result.
    pub fn parameter_attributes(self, index: u32) -> ParameterAttributes<'m> {
        let mut raw = RawParameter {
            byValue: null(),
            structReturn: null(),
            alignment: 0,
            signExtends: false,
            zeroExtends: false,
            isNoUndef: false,
        };
        let mut others = String::new();
        let mut receive = |text: &[u8]| {
            if !others.contains(&*to_text(text)) {
                others.extend([" ", &to_text(text)]);
            }
        };
        query!(irlint_parameter(self, index, &mut raw, Receiver(&mut receive)));
        // SAFETY: the context owns the types.
        let [by_value, struct_return] =
            [raw.byValue, raw.structReturn].map(|ty| unsafe { Type::from_raw(ty) });
        ParameterAttributes {
            by_value,
            struct_return,
            alignment: raw.alignment,
            sign_extends: raw.signExtends,
            zero_extends: raw.zeroExtends,
            is_noundef: raw.isNoUndef,
            others,
        }
    }
}

impl<'m> Function<'m> {
    pub fn arguments(self) -> impl Iterator<Item = Value<'m>> {
        (0u32..).map_while(move |index| query!(Value <- irlint_argument(self, index)))
    }
}

impl Instruction<'_> {
    pub fn is_in_entry_block(self) -> bool {
        query!(irlint_is_in_entry_block(self))
    }

    /// Whether it is an `icmp eq` or an `icmp ne`.
    pub fn is_equality(self) -> bool {
        query!(irlint_is_equality(self))
    }

    /// The byte at which an `extractvalue` or an `insertvalue` works.
    pub fn aggregate_offset(self) -> u64 {
        query!(irlint_aggregate_offset(self))
    }

    /// What a load or a store takes for granted, or a call of this argument.
    pub fn access_alignment(self, argument: u32) -> u64 {
        query!(irlint_access_alignment(self, argument))
    }
}

impl Type<'_> {
    /// None for anything but an array.
    pub fn array_length(self) -> Option<u64> {
        let mut length = 0u64;
        query!(irlint_array_length(self, &mut length)).then_some(length)
    }

    pub fn is_packed(self) -> bool {
        query!(irlint_is_packed(self, false))
    }

    /// Whether it is a packed structure with no name.
    pub fn is_packed_literal(self) -> bool {
        query!(irlint_is_packed(self, true))
    }
}

impl<'m> Module<'m> {
    /// The bytes that a store of this type writes. Zero if it has no fixed size.
    pub fn store_size(self, ty: Type<'m>) -> u64 {
        query!(irlint_type_size(self, ty, false))
    }

    /// The same with the padding at its end.
    pub fn allocation_size(self, ty: Type<'m>) -> u64 {
        query!(irlint_type_size(self, ty, true))
    }

    /// In a structure or an array.
    pub fn member_offset(self, ty: Type<'m>, index: u32) -> u64 {
        query!(irlint_member_offset(self, ty, index))
    }

    pub fn is_big_endian(self) -> bool {
        query!(irlint_is_big_endian(self))
    }
}
