//! How many bits a value needs.

use serde::{Deserialize, Serialize};

use crate::llvm::{Opcode, TypeKind, Value};

/// What a caller knows of an argument, or a callee of its result.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub struct Supply {
    /// The bits that hold it as a signed number, and as an unsigned one.
    pub signed_bits: u8,
    pub unsigned_bits: u8,
    pub is_constant: bool,
    pub is_coerced: bool,
}

impl Supply {
    pub const UNKNOWN: Self =
        Self { signed_bits: u8::MAX, unsigned_bits: u8::MAX, is_constant: false, is_coerced: false };

    /// LLVM's own analysis of known bits costs too much to run on every argument.
    pub(super) fn of(value: Value, depth: u32) -> Self {
        let bits = |value: Value| match value.ty().kind() {
            TypeKind::Integer { bits: bits @ ..=64 } => Some(bits),
            _ => None,
        };
        let range = |signed: u32, unsigned: u32| Self {
            signed_bits: signed as u8,
            unsigned_bits: unsigned as u8,
            ..Self::UNKNOWN
        };
        let Some(width) = bits(value) else {
            return if value.is_zero() { Self { is_constant: true, ..range(1, 0) } } else { Self::UNKNOWN };
        };
        if let Some(number) = value.as_integer() {
            let (top, unsigned) = (number << (64 - width), 64 - number.leading_zeros());
            return Self {
                is_constant: true,
                ..range(width + 1 - top.leading_zeros().max(top.leading_ones()).min(width), unsigned)
            };
        }
        let whole = range(width, width);
        let Some(instruction) = value.as_instruction().filter(|_| depth > 0) else { return whole };
        let operands = || instruction.operands().map(|operand| Self::of(operand, depth - 1));
        let unsigned = |bits: u8| range((u32::from(bits) + 1).min(width), bits.into());
        let found = match instruction.opcode() {
            Opcode::LLVMZExt | Opcode::LLVMAnd => {
                operands().map(|it| it.unsigned_bits).min().filter(|&it| it <= 64).map(unsigned)
            }
            Opcode::LLVMSExt => operands().next().map(|it| range(it.signed_bits.into(), width)),
            Opcode::LLVMSelect => operands().skip(1).reduce(Self::or),
            Opcode::LLVMPHI if instruction.operand(8).is_none() => operands().reduce(Self::or),
            _ => None,
        };
        found.unwrap_or(whole)
    }

    /// What holds for both.
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            signed_bits: self.signed_bits.max(other.signed_bits),
            unsigned_bits: self.unsigned_bits.max(other.unsigned_bits),
            is_constant: self.is_constant && other.is_constant,
            is_coerced: self.is_coerced && other.is_coerced,
        }
    }
}
