//! How much of a value its reader looks at, and how much of it its writer needs.

use serde::{Deserialize, Serialize};

use super::accesses::{AccessKind, MemoryAccess, visit_accesses};
use crate::llvm::{Instruction, Module, Opcode, TypeKind, Value};

/// A set of a value's bytes, the lowest first. The last bit stands for all further ones.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug, Serialize, Deserialize)]
pub struct ByteSet(u64);

impl ByteSet {
    pub const ALL: Self = Self(u64::MAX);

    fn first(count: u64) -> Self {
        Self(if count >= 64 { u64::MAX } else { (1 << count) - 1 })
    }

    pub fn has(self, byte: u64) -> bool {
        self.0 >> byte.min(63) & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    fn up(self, bytes: u64) -> Self {
        let moved = u128::from(self.0) << bytes.min(63);
        Self(moved as u64 | u64::from(moved >> 64 != 0) << 63)
    }

    fn down(self, bytes: u64) -> Self {
        Self((self.0 as i64 >> bytes.min(63)) as u64)
    }

    /// With all the bytes that can carry into these.
    fn with_lower(self) -> Self {
        Self::first(u64::from(64 - self.0.leading_zeros()))
    }
}

/// What a callee does with an argument, or a caller with a result.
#[derive(Clone, Copy, PartialEq, Default, Debug, Serialize, Deserialize)]
pub struct Demand {
    pub bytes: ByteSet,
    /// Whether it is used in a way that may take the rest of its register for its extension.
    pub is_widened: bool,
    /// Whether it may be a piece of a structure, which its IR type says nothing about.
    pub is_coerced: bool,
}

/// What a caller knows of an argument, or a callee of its result.
#[derive(Clone, Copy, PartialEq, Debug, Serialize, Deserialize)]
pub struct Supply {
    /// The bits that hold it as a signed number, and as an unsigned one.
    pub signed_bits: u8,
    pub unsigned_bits: u8,
    pub is_constant: bool,
    pub is_coerced: bool,
}

impl Demand {
    pub(super) fn of<'m>(module: Module<'m>, value: Value<'m>, is_coerced: bool) -> Self {
        let size = ByteSet::first(module.store_size(value.ty()));
        let bytes = ByteSet(DemandSearch::new(module).of_value(value).0 & size.0);
        let widens = |user: Value| {
            use Opcode::*;
            user.as_instruction()
                .is_some_and(|user| !matches!(user.opcode(), LLVMStore | LLVMTrunc | LLVMAnd))
        };
        let is_narrow = matches!(value.ty().kind(), TypeKind::Integer { bits: ..64 });
        Self { bytes, is_widened: is_narrow && value.users().any(widens), is_coerced }
    }

    /// For a `byval` argument.
    pub(super) fn of_memory<'m>(module: Module<'m>, pointer: Value<'m>) -> Self {
        Self { bytes: DemandSearch::new(module).of_memory(pointer), ..Self::default() }
    }

    pub fn covers(self, other: Self) -> bool {
        other.bytes.0 & !self.bytes.0 == 0 && self.is_widened >= other.is_widened
    }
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

/// Follows a value through arithmetic, and through the stack slots of unoptimised code.
struct DemandSearch<'m> {
    module: Module<'m>,
    /// Once they are spent, all bytes count as read. That also ends a cycle.
    steps_left: u32,
}

impl<'m> DemandSearch<'m> {
    fn new(module: Module<'m>) -> Self {
        Self { module, steps_left: 64 }
    }

    fn of_value(&mut self, value: Value<'m>) -> ByteSet {
        let (all, mut found) = (ByteSet::first(self.module.store_size(value.ty())), 0);
        for user in value.users().filter_map(Value::as_instruction) {
            self.steps_left = self.steps_left.saturating_sub(1);
            found |= if self.steps_left == 0 { all.0 } else { self.of_use(value, user).0 & all.0 };
            if found == all.0 {
                break;
            }
        }
        ByteSet(found)
    }

    fn of_use(&mut self, value: Value<'m>, user: Instruction<'m>) -> ByteSet {
        use Opcode::*;
        let is_first = user.operand(0) == Some(value);
        let constant = || user.operand(1).and_then(Value::as_integer).filter(|_| is_first);
        let all_if_any = |bytes: ByteSet| if bytes.is_empty() { bytes } else { ByteSet::ALL };
        match user.opcode() {
            LLVMTrunc | LLVMZExt | LLVMFreeze | LLVMPtrToInt | LLVMOr | LLVMXor => self.of_value(*user),
            LLVMAdd | LLVMSub | LLVMMul | LLVMSExt => self.of_value(*user).with_lower(),
            LLVMAnd => {
                let kept = constant().map_or(u64::MAX, |mask| {
                    (0..8).filter(|byte| mask >> (8 * byte) & 0xff != 0).map(|byte| 1 << byte).sum()
                });
                ByteSet(self.of_value(*user).0 & kept)
            }
            LLVMLShr if constant().is_some() => {
                let (bits, own) = (constant().unwrap_or_default(), self.of_value(*user));
                ByteSet(own.up(bits / 8).0 | own.up(bits.div_ceil(8)).0)
            }
            LLVMShl if constant().is_some() => {
                self.of_value(*user).down(constant().unwrap_or_default() / 8).with_lower()
            }
            LLVMExtractValue => self.of_value(*user).up(user.aggregate_offset()),
            LLVMInsertValue if is_first => self.of_value(*user),
            LLVMInsertValue => self.of_value(*user).down(user.aggregate_offset()),
            LLVMStore if is_first => {
                let Some((slot, offset)) =
                    user.operand(1).map(|pointer| self.module.base_and_offset(pointer))
                else {
                    return ByteSet::ALL;
                };
                match (slot.as_instruction().map(Instruction::opcode), u64::try_from(offset)) {
                    (Some(LLVMAlloca), Ok(_)) if self.module.is_big_endian() => {
                        all_if_any(self.of_memory(slot))
                    }
                    (Some(LLVMAlloca), Ok(offset)) => self.of_memory(slot).down(offset),
                    _ => ByteSet::ALL,
                }
            }
            _ if user.is_unused() => ByteSet::default(),
            _ => ByteSet::ALL,
        }
    }

    fn of_memory(&mut self, pointer: Value<'m>) -> ByteSet {
        let (module, mut found) = (self.module, 0);
        let is_known = visit_accesses(module, pointer, &mut |access: MemoryAccess<'m>| {
            let offset = access.offset.and_then(|offset| u64::try_from(offset).ok());
            let read = match (access.kind, access.instruction, access.bytes) {
                (AccessKind::Store(_), ..) => return true,
                (AccessKind::Overwrite, Some(call), _) if call.called().is_some() => return true,
                (AccessKind::Load, Some(load), _) if !module.is_big_endian() => self.of_value(*load),
                (AccessKind::Load | AccessKind::Copy, _, Some(bytes)) => ByteSet::first(bytes),
                _ => return false,
            };
            found |= read.up(offset.unwrap_or_default()).0;
            offset.is_some() && self.steps_left > 0
        });
        if is_known { ByteSet(found) } else { ByteSet::ALL }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::ByteSet;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn moving_a_set_loses_no_byte(bits: u64, step in 0u64..200, byte in 0u64..200) {
            let set = ByteSet(bits);
            prop_assert!(!set.has(byte) || set.up(step).has(byte + step));
            prop_assert!(!set.has(byte + step) || set.down(step).has(byte));
            prop_assert!(!set.has(byte + step) || set.with_lower().has(byte));
        }
    }
}
