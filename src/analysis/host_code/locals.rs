//! Lowers the accesses of the slots that are not in memory, by keeping track of what they hold.

use super::body::{BodyLowering, KeptOperand, KeptValue, is_followed};
use super::runtime::{ignores_upper_bound, schedule};
use super::slots::{SlotAddress, SlotHome, copied_constant, scalar_bytes};
use super::{AggregateParts, Operand, Operator, StepKind};
use crate::llvm::{Instruction, Value};

#[derive(Default)]
pub(super) enum SlotContent {
    #[default]
    Unset,
    /// What was last stored. For a variable it holds only in that block.
    Scalar(KeptValue),
    /// As [`AggregateParts`]. A later part overrides an earlier one.
    List(Vec<(u32, u32, Operand)>),
}

impl<'m> BodyLowering<'_, 'm> {
    pub(super) fn load_slot(&mut self, load: Instruction<'m>, slot: usize) {
        if !is_followed(load.ty()) {
            return;
        }
        let value = self.read_slot(slot);
        let is_narrower = |stored| scalar_bytes(load.ty()).filter(|&bytes| bytes < stored);
        let value = match self.slots.all[slot].stored_bytes.and_then(is_narrower) {
            Some(bytes) => self.add_value(StepKind::Truncate { bits: 8 * bytes, value }, None),
            None => value,
        };
        self.define(*load, value);
    }

    fn read_slot(&mut self, slot: usize) -> Operand {
        match (self.slots.all[slot].home, &self.contents[slot]) {
            (SlotHome::Variable(_), SlotContent::Scalar(kept)) if kept.block == self.current() => {
                kept.operand.into()
            }
            (SlotHome::Variable(variable), _) => {
                let kept = self.keep(Operand::Variable(variable));
                self.contents[slot] = SlotContent::Scalar(kept);
                kept.operand.into()
            }
            (_, &SlotContent::Scalar(kept)) => self.fetch(kept),
            _ => Operand::Unknown,
        }
    }

    pub(super) fn store_slot(&mut self, stored: Value<'m>, address: SlotAddress) {
        let slot = &self.slots.all[address.slot];
        if slot.is_read && slot.is_list() {
            let value = match self.list_or_operand(stored) {
                variable @ Operand::Variable(_) => self.keep(variable).operand.into(),
                value => value,
            };
            self.add_part(address.slot, (address.offset, self.bytes(stored), value));
        } else if slot.is_read {
            let value = self.operand(stored);
            self.write_slot(address.slot, value);
        }
    }

    fn write_slot(&mut self, slot: usize, value: Operand) {
        if !self.slots.all[slot].is_read {
            return;
        }
        let kept = self.keep(value);
        if let SlotHome::Variable(variable) = self.slots.all[slot].home {
            self.assign(variable, kept.operand.into());
            // Each use of this operand is another unknown value, where the variable has one.
            if matches!(kept.operand, KeptOperand::Unknown) {
                return self.contents[slot] = SlotContent::Unset;
            }
        }
        self.contents[slot] = SlotContent::Scalar(kept);
    }

    pub(super) fn copy_to_list(&mut self, copy: Instruction<'m>, to: SlotAddress) {
        let (constant, bytes) = copied_constant(copy).expect("the survey has left any other in memory");
        let content = self.outer.constant(constant);
        self.add_part(to.slot, (to.offset, bytes, content));
    }

    fn add_part(&mut self, slot: usize, part: (u32, u32, Operand)) {
        match &mut self.contents[slot] {
            SlotContent::List(parts) => parts.push(part),
            content => {
                *content = SlotContent::List(Vec::with_capacity(4));
                self.add_part(slot, part);
            }
        }
    }

    /// For a value that the runtime gets.
    pub(super) fn list_or_operand(&mut self, value: Value<'m>) -> Operand {
        let Some(SlotAddress { slot, .. }) = self.slots.find(value) else { return self.operand(value) };
        let SlotContent::List(parts) = &mut self.contents[slot] else { return Operand::Unknown };
        self.slots.all[slot].list_reads -= 1;
        let parts = if self.slots.all[slot].list_reads == 0 { std::mem::take(parts) } else { parts.clone() };
        Operand::List(Box::new(AggregateParts(parts)))
    }

    /// Gives the one thread the whole loop, as the interpreter does with bounds in memory. None if these are.
    /// The answer says whether the loop steps by the stride, and so goes over the thread's chunks.
    pub(super) fn share_loop(&mut self, call: Instruction<'m>) -> Option<bool> {
        let bounds = [schedule::IS_LAST, schedule::LOWER, schedule::UPPER, schedule::STRIDE];
        let [Some(is_last), Some(lower), Some(upper), Some(stride)] =
            bounds.map(|argument| Some(self.slots.find(call.operand(argument)?)?.slot))
        else {
            return None;
        };
        self.write_slot(is_last, Operand::Integer(1));
        let mut count = Operand::Integer(1);
        if self.slots.all[stride].is_read && !ignores_upper_bound(call) {
            let (bits, operands) = (64, [self.read_slot(upper), self.read_slot(lower)]);
            let distance =
                self.add_value(StepKind::Binary { operator: Operator::Subtract, bits, operands }, None);
            let operands = [distance, count];
            count = self.add_value(StepKind::Binary { operator: Operator::Add, bits, operands }, None);
        }
        self.write_slot(stride, count);
        Some(self.slots.all[stride].is_read)
    }
}
