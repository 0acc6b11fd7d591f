//! A signature as plain data: all that decides where a target puts the values, and nothing else.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::llvm::{Module, Type, TypeKind, Value};

#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct AbiSignature {
    pub convention: u32,
    /// The result, then the arguments. A variadic call has its variable ones too.
    pub values: Vec<AbiValue>,
    /// For a variadic function or call, how many arguments are fixed.
    pub fixed: Option<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct AbiValue {
    /// For `byval`, the type of what is copied.
    pub ty: AbiType,
    pub passing: Passing,
    /// Other attributes, such as `inreg`, as IR text.
    pub attributes: String,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Passing {
    Plain,
    SignExtended,
    ZeroExtended,
    ByValue { alignment: u64 },
    StructReturn { bytes: u64 },
}

#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum AbiType {
    Void,
    Integer { bits: u32 },
    Pointer { bytes: u8 },
    Other(Box<SpelledType>),
}

#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct SpelledType {
    /// As IR, with no structure's name.
    pub text: String,
    pub bytes: u64,
    pub leaves: Vec<Leaf>,
}

/// A part of a type that has no parts itself.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub struct Leaf {
    pub offset: u64,
    pub bytes: u64,
    pub class: LeafClass,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum LeafClass {
    Integer,
    Pointer,
    Float,
    Vector,
    /// An array of bytes, or one too long to list. It may stand for anything.
    Bytes,
}

impl AbiSignature {
    /// `holder` is a function or a call. `types` are those of its result and all its arguments.
    /// It also gives a bit for each value that is `noundef`.
    pub(super) fn new<'m>(
        module: Module<'m>,
        holder: Value<'m>,
        types: &[Type<'m>],
        convention: u32,
        fixed: Option<usize>,
    ) -> (Self, u64) {
        let mut noundef = 0;
        let value = |(index, &ty): (u32, _)| {
            let attributes = holder.parameter_attributes(index);
            noundef |= u64::from(attributes.is_noundef) << index.min(63);
            let passing = match (attributes.by_value, attributes.struct_return) {
                (Some(_), _) => Passing::ByValue { alignment: attributes.alignment },
                (_, Some(result)) => Passing::StructReturn { bytes: module.allocation_size(result) },
                _ if attributes.sign_extends => Passing::SignExtended,
                _ if attributes.zero_extends => Passing::ZeroExtended,
                _ => Passing::Plain,
            };
            let ty = AbiType::new(module, attributes.by_value.unwrap_or(ty));
            AbiValue { ty, passing, attributes: attributes.others }
        };
        let values = (0..).zip(types).map(value).collect();
        (Self { convention, values, fixed }, noundef)
    }

    /// The same arguments, passed as a call of a function with this many fixed ones would pass them.
    pub fn with_fixed(&self, fixed: Option<usize>) -> Self {
        Self { fixed: fixed.map(|count| count.min(self.values.len() - 1)), ..self.clone() }
    }

    /// The result and the fixed arguments.
    pub fn named_values(&self) -> &[AbiValue] {
        &self.values[..self.fixed.map_or(self.values.len(), |count| count + 1)]
    }

    /// Whether it is a call of this function as the function is defined.
    pub fn calls_as_defined(&self, definition: &Self) -> bool {
        (self.convention, self.fixed, self.named_values())
            == (definition.convention, definition.fixed, &definition.values[..])
    }

    /// The index of the `sret` argument, and the size of the result.
    pub fn struct_return(&self) -> Option<(usize, u64)> {
        self.values.iter().enumerate().find_map(|(index, value)| match value.passing {
            Passing::StructReturn { bytes } => Some((index, bytes)),
            _ => None,
        })
    }

    /// Whether a register may have to hold a leaf that `picks` picks.
    pub fn has_leaf(&self, picks: impl Fn(&Leaf) -> bool) -> bool {
        self.values.iter().any(|value| match &value.ty {
            AbiType::Other(other) if !value.is_by_value() => other.leaves.iter().any(&picks),
            _ => false,
        })
    }
}

impl AbiValue {
    pub fn is_by_value(&self) -> bool {
        matches!(self.passing, Passing::ByValue { .. })
    }
}

impl AbiType {
    pub(super) fn new<'m>(module: Module<'m>, ty: Type<'m>) -> Self {
        match ty.kind() {
            TypeKind::Void => Self::Void,
            TypeKind::Integer { bits } => Self::Integer { bits },
            TypeKind::Pointer { address_space: 0 } => Self::Pointer { bytes: module.store_size(ty) as u8 },
            _ => {
                let mut leaves = Vec::new();
                add_leaves(module, ty, 0, &mut leaves);
                let bytes =
                    if leaves.len() == 1 { module.store_size(ty) } else { module.allocation_size(ty) };
                let mut text = String::new();
                spell(ty, &mut text);
                Self::Other(Box::new(SpelledType { text, bytes, leaves }))
            }
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Void => 0,
            Self::Integer { bits } => bits.div_ceil(8).into(),
            Self::Pointer { bytes } => (*bytes).into(),
            Self::Other(other) => other.bytes,
        }
    }

    pub fn leaves(&self) -> Vec<Leaf> {
        let whole = |class| vec![Leaf { offset: 0, bytes: self.bytes(), class }];
        match self {
            Self::Void => Vec::new(),
            Self::Integer { .. } => whole(LeafClass::Integer),
            Self::Pointer { .. } => whole(LeafClass::Pointer),
            Self::Other(other) => other.leaves.clone(),
        }
    }

    pub fn is_aggregate(&self) -> bool {
        matches!(self, Self::Other(other) if other.text.ends_with(['}', ']']) || other.text.starts_with("<{"))
    }
}

impl fmt::Display for AbiType {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Void => out.write_str("void"),
            Self::Integer { bits } => write!(out, "i{bits}"),
            Self::Pointer { .. } => out.write_str("ptr"),
            Self::Other(other) => out.write_str(&other.text),
        }
    }
}

/// Structures can nest so that their text grows exponentially. Text that is cut off does not parse, which gives a gap.
const LONGEST_TEXT: usize = 4096;
const MOST_LEAVES: usize = 64;

fn spell(ty: Type, text: &mut String) {
    if text.len() > LONGEST_TEXT {
        return;
    }
    let (open, close) = match ty.array_length() {
        _ if ty.kind() != TypeKind::Aggregate => return text.push_str(&ty.text()),
        Some(length) => (format!("[{length} x "), "]"),
        None if ty.is_packed() => ("<{ ".to_owned(), " }>"),
        None => ("{ ".to_owned(), " }"),
    };
    text.push_str(&open);
    for (index, part) in ty.parts().into_iter().enumerate() {
        text.push_str(if index > 0 { ", " } else { "" });
        spell(part, text);
    }
    text.push_str(close);
}

fn add_leaves<'m>(module: Module<'m>, ty: Type<'m>, offset: u64, leaves: &mut Vec<Leaf>) {
    let bytes = module.store_size(ty);
    let class = match ty.kind() {
        TypeKind::Aggregate if bytes == 0 => return,
        TypeKind::Integer { .. } => LeafClass::Integer,
        TypeKind::Pointer { .. } => LeafClass::Pointer,
        TypeKind::Vector | TypeKind::ScalableVector => LeafClass::Vector,
        kind if kind.is_float() => LeafClass::Float,
        TypeKind::Aggregate if leaves.len() < MOST_LEAVES => {
            let parts = ty.parts();
            let count = ty.array_length().unwrap_or(parts.len() as u64);
            let is_bytes = ty.array_length().is_some_and(|length| length == bytes || length > 16);
            for index in (0..count as u32).take_while(|_| !is_bytes) {
                let start = offset.saturating_add(module.member_offset(ty, index));
                add_leaves(module, parts[index as usize % parts.len()], start, leaves);
            }
            if !is_bytes {
                return;
            }
            LeafClass::Bytes
        }
        _ => LeafClass::Bytes,
    };
    leaves.push(Leaf { offset, bytes, class });
}
