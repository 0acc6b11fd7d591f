//! The members of a structure that is passed by value. Its IR type is often only a few integers, or a pointer.

use serde::{Deserialize, Serialize};

use super::source::plain;
use super::{AbiSignature, AbiType, AbiValue, Interface, Leaf, LeafClass, Prototype};
use crate::llvm::{DebugTag, Metadata};

const MOST_LEAVES: usize = 64;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Members {
    pub bytes: u64,
    pub leaves: Vec<Leaf>,
}

impl Members {
    /// None for a scalar, and for a type that the debug information does not describe. A vector has its lanes.
    pub(super) fn of(node: Metadata) -> Option<Self> {
        let (ty, mut leaves) = (plain(node).as_debug_type(), Vec::new());
        if matches!(ty.tag, DebugTag::Structure | DebugTag::Class | DebugTag::Array) {
            add_leaves(node, 0, 8, &mut leaves);
        }
        (!leaves.is_empty()).then_some(Self { bytes: ty.bytes, leaves })
    }

    /// Whether this value holds only their address.
    pub fn are_behind(&self, value: &AbiValue) -> bool {
        matches!(value.ty, AbiType::Pointer { bytes } if u64::from(bytes) != self.bytes)
            && !value.is_by_value()
    }
}

fn add_leaves(node: Metadata, offset: u64, depth: u32, leaves: &mut Vec<Leaf>) {
    let ty = plain(node).as_debug_type();
    let may_descend = depth > 0 && leaves.len() < MOST_LEAVES;
    let each = ty.base.map_or(0, |element| plain(element).as_debug_type().bytes);
    let class = match ty.tag {
        _ if ty.bytes == 0 => return,
        DebugTag::Structure | DebugTag::Class if may_descend && ty.elements().next().is_some() => {
            for member in ty.elements().flatten().map(Metadata::as_debug_type) {
                let start = offset.saturating_add(member.offset);
                match member.base.filter(|_| member.tag == DebugTag::Member) {
                    Some(_) if member.is_bit_field => {
                        leaves.push(Leaf { offset: start, bytes: member.bytes + 1, class: LeafClass::Bytes })
                    }
                    Some(base) => add_leaves(base, start, depth - 1, leaves),
                    None => {}
                }
            }
            return;
        }
        DebugTag::Array if may_descend && each > 1 && ty.bytes / each <= 16 => {
            let starts = (0..ty.bytes / each).map(|index| offset.saturating_add(index * each));
            return starts
                .zip(ty.base.iter().cycle())
                .for_each(|(start, &element)| add_leaves(element, start, depth - 1, leaves));
        }
        DebugTag::Pointer | DebugTag::Reference => LeafClass::Pointer,
        DebugTag::Float => LeafClass::Float,
        DebugTag::Integer | DebugTag::Unsigned | DebugTag::Enumeration => LeafClass::Integer,
        _ => LeafClass::Bytes,
    };
    leaves.push(Leaf { offset, bytes: ty.bytes, class });
}

impl AbiSignature {
    /// A value's place among the source's parameters, from 1. The pointer to a result counts as the result.
    pub fn source_number(&self, value: usize) -> usize {
        match self.struct_return() {
            Some((index, _)) if index == value => 0,
            found => value - usize::from(found.is_some_and(|(index, _)| index < value)),
        }
    }

    /// Without the pointer to a result.
    pub fn count_arguments(&self, values: &[AbiValue]) -> usize {
        values.len() - 1 - usize::from(self.struct_return().is_some_and(|(index, _)| index < values.len()))
    }
}

impl Interface {
    /// Whether each fixed value is one parameter of the source. A structure may have become several.
    pub fn follows_source(&self, prototype: &Prototype) -> bool {
        let signature = self.signature(prototype);
        self.source_type(prototype.source_type).is_some_and(|ty| {
            let named = ty.parts.iter().skip(1).filter(|&&part| self.text(part) != "...").count();
            !ty.parts.is_empty() && named == signature.count_arguments(signature.named_values())
        })
    }

    /// None unless the value is known to be a structure or a vector of the source.
    pub fn members(&self, prototype: &Prototype, value: usize) -> Option<&Members> {
        let number = self.signature(prototype).source_number(value);
        let found = self.source_type(prototype.source_type)?.members.iter().find(|(part, _)| *part == number);
        found.filter(|_| number == 0 || self.follows_source(prototype)).map(|(_, members)| members)
    }
}
