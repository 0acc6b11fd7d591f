//! The attributes of functions and calls.

use std::borrow::Cow;
use std::sync::OnceLock;

use super::ffi::{self, Bytes, Receiver};
use super::{Global, Id, Value};
use crate::model::to_text;

#[derive(Clone, Copy)]
pub enum Attribute {
    Alignment,
    ByValue,
    Cold,
    Dereferenceable,
    InRegister,
    Naked,
    NoAlias,
    NoBuiltin,
    NonNull,
    NoReturn,
    NoUndef,
    ReadNone,
    ReadOnly,
    Returned,
    ReturnsTwice,
    SanitizeAddress,
    SanitizeHardwareAddress,
    ShadowCallStack,
    Speculatable,
    StructReturn,
    WillReturn,
}

impl Attribute {
    fn kind(self) -> u32 {
        const NAMES: [&str; 21] = [
            "align",
            "byval",
            "cold",
            "dereferenceable",
            "inreg",
            "naked",
            "noalias",
            "nobuiltin",
            "nonnull",
            "noreturn",
            "noundef",
            "readnone",
            "readonly",
            "returned",
            "returns_twice",
            "sanitize_address",
            "sanitize_hwaddress",
            "shadowcallstack",
            "speculatable",
            "sret",
            "willreturn",
        ];
        static KINDS: OnceLock<[u32; 21]> = OnceLock::new();
        KINDS.get_or_init(|| NAMES.map(inkwell::attributes::Attribute::get_named_enum_kind_id))[self as usize]
    }
}

/// A set of attributes, as a flag for each of LLVM's numbers.
pub struct AttributeKinds(Vec<bool>);

impl AttributeKinds {
    /// Names that this version of LLVM lacks are passed over.
    pub fn named(names: &[&str]) -> Self {
        let kinds: Vec<_> =
            names.iter().map(|name| inkwell::attributes::Attribute::get_named_enum_kind_id(name)).collect();
        Self((0..=kinds.iter().copied().max().unwrap_or(0)).map(|kind| kinds.contains(&kind)).collect())
    }
}

impl<'m> Value<'m> {
    /// A hash of the function attributes of a function or call, apart from the ignored ones.
    pub fn hash_function_attributes(self, ignored: &AttributeKinds) -> u64 {
        self.hash_attributes(true, ignored)
    }

    /// The same for its parameters and its result.
    pub fn hash_parameter_attributes(self, ignored: &AttributeKinds) -> u64 {
        self.hash_attributes(false, ignored)
    }

    fn hash_attributes(self, of_function: bool, ignored: &AttributeKinds) -> u64 {
        // SAFETY: the length is the vector's own.
        unsafe { ffi::irlint_attribute_hash(self.raw(), of_function, ignored.0.as_ptr(), ignored.0.len()) }
    }

    /// Equal for functions or calls whose function attributes are equal.
    pub fn function_attributes(self) -> Id {
        Id(query!(irlint_function_attributes(self)).addr())
    }

    /// Looks at this function or call alone, not at its callee.
    pub fn has(self, attribute: Attribute) -> bool {
        query!(irlint_has_attribute(self, attribute.kind()))
    }

    pub fn has_on_parameter(self, attribute: Attribute) -> bool {
        query!(irlint_has_attribute_anywhere(self, attribute.kind()))
    }

    /// For a function, or for a call and its callee. The first parameter is 0.
    pub fn parameter_has(self, index: usize, attribute: Attribute) -> bool {
        query!(irlint_parameter_has(self, index as u32, attribute.kind()))
    }

    pub fn string_attribute(self, key: &str) -> Option<Cow<'m, str>> {
        let mut text = Bytes::EMPTY;
        let is_present = query!(irlint_string_attribute(self, key, &mut text));
        // SAFETY: the context owns the text of an attribute.
        is_present.then(|| to_text(unsafe { text.get() }))
    }

    /// Whether a function attribute that is a string starts like this.
    pub fn has_attribute_like(self, prefix: &str) -> bool {
        query!(irlint_has_attribute_like(self, prefix))
    }
}

impl Global<'_> {
    /// Whether the key of any string attribute of this function or variable is one that `picks` picks.
    pub fn has_attribute_where(self, picks: impl Fn(&str) -> bool) -> bool {
        let mut is_found = false;
        query!(irlint_string_attribute_keys(
            self,
            Receiver(&mut |key: &[u8]| is_found |= picks(&to_text(key)))
        ));
        is_found
    }
}
