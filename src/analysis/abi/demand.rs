//! How much of a value its reader looks at.

use serde::{Deserialize, Serialize};

use crate::analysis::accesses::{AccessKind, MemoryAccess, visit_accesses};
use crate::llvm::{Instruction, Module, Opcode, TypeKind, Value};

/// A set of a value's bytes, the lowest first. The last bit stands for all further ones.
#[derive(Clone, Copy, PartialEq, Eq, Default, Debug, Serialize, Deserialize)]
pub struct ByteSet(u64);

impl ByteSet {
    pub const ALL: Self = Self(u64::MAX);

    fn first(count: u64) -> Self {
        Self(if count >= 64 { u64::MAX } else { (1 << count) - 1 })
    }

    /// What is read of the memory behind a pointer, other than by this call.
    pub(super) fn read_through<'m>(
        module: Module<'m>,
        pointer: Value<'m>,
        filler: Option<Instruction<'m>>,
    ) -> Self {
        DemandSearch { filler, ..DemandSearch::new(module) }.of_memory(pointer)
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
    /// The same for a structure that is passed or returned in memory.
    pub pointee: Option<ByteSet>,
    /// Whether it is read before any branch.
    pub is_read_on_entry: bool,
    /// Whether the code picks a path by which constant it is, or by whether it is zero.
    pub selects: bool,
    pub tests_zero: bool,
    /// Whether it is used in a way that may take the rest of its register for its extension.
    pub is_widened: bool,
    /// Whether it may be a piece of a structure, which its IR type says nothing about.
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
        Self { bytes, is_widened: is_narrow && value.users().any(widens), is_coerced, ..Self::default() }
    }

    /// The same, with what tells whether its function's other arguments may be optional.
    pub(super) fn of_argument<'m>(module: Module<'m>, argument: Value<'m>, is_coerced: bool) -> Self {
        let mut demand = Self::of(module, argument, is_coerced);
        demand.add_tests(argument, 3);
        demand
    }

    /// Looks at the first few uses, also through the argument's stack slot and through a load from it.
    fn add_tests(&mut self, value: Value, depth: u32) {
        use Opcode::*;
        const MOST_USES: usize = 8;
        for user in value.users().take(MOST_USES).filter_map(Value::as_instruction) {
            let (opcode, second) = (user.opcode(), user.operand(1));
            let slot = second.filter(|&pointer| opcode == LLVMStore && pointer.is_alloca());
            let is_spill = slot.is_some() || (opcode == LLVMLoad && value.is_alloca());
            self.is_read_on_entry |= !is_spill && opcode != LLVMSelect && user.is_in_entry_block();
            match (opcode, second.and_then(Value::as_integer), slot) {
                (LLVMSwitch, ..) | (LLVMAnd, Some(_), _) => self.selects = true,
                (LLVMICmp, Some(1..), _) => self.selects |= user.is_equality(),
                (LLVMICmp, ..) => self.tests_zero |= second.is_some_and(Value::is_zero),
                (LLVMBr, ..) => self.tests_zero = true,
                (LLVMLoad, ..) if depth > 0 => self.add_tests(*user, depth - 1),
                (_, _, Some(slot)) if depth > 0 && slot != value => self.add_tests(slot, depth - 1),
                _ => {}
            }
        }
    }

    pub fn covers(self, other: Self) -> bool {
        let pointees = [self, other].map(|demand| demand.pointee.unwrap_or_default().0);
        other.bytes.0 & !self.bytes.0 == 0
            && pointees[1] & !pointees[0] == 0
            && self.is_widened >= other.is_widened
    }
}

/// Follows a value through arithmetic, and through the stack slots of unoptimised code.
struct DemandSearch<'m> {
    module: Module<'m>,
    /// Once they are spent, all bytes count as read. That also ends a cycle.
    steps_left: u32,
    /// A call that gets the address only to write there.
    filler: Option<Instruction<'m>>,
}

impl<'m> DemandSearch<'m> {
    fn new(module: Module<'m>) -> Self {
        Self { module, steps_left: 64, filler: None }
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
                let place = user.operand(1).map(|pointer| self.module.base_and_offset(pointer));
                match place.filter(|&(base, offset)| base.is_alloca() && offset >= 0) {
                    Some((slot, _)) if self.module.is_big_endian() => all_if_any(self.of_memory(slot)),
                    Some((slot, offset)) => self.of_memory(slot).down(offset.unsigned_abs()),
                    None => ByteSet::ALL,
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
                (_, Some(call), _) if Some(call) == self.filler => return true,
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
