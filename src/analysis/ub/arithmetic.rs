//! Divisions, shifts and vector indices that have no defined result.

use smallvec::{SmallVec, smallvec};

use super::frame::Frame;
use super::known::{Form, Known, sign_extend, zero_extend};
use super::{FaultKind, Oddity, Suspect, UndefinedUse};
use crate::analysis::walk;
use crate::llvm::{Instruction, Opcode, Value};

impl<'m> Frame<'_, 'm> {
    pub(super) fn check_arithmetic(
        &mut self,
        opcode: Opcode,
        instruction: Instruction<'m>,
        left: Known<'m>,
        right: Known<'m>,
    ) {
        use Opcode::*;
        match opcode {
            LLVMUDiv | LLVMURem => self.check_division(instruction, None, right),
            LLVMSDiv | LLVMSRem => self.check_division(instruction, Some(left), right),
            LLVMShl | LLVMLShr | LLVMAShr => self.check_shift(instruction, right),
            LLVMXor | LLVMSub if [left.form, right.form] == [Form::Undefined(None); 2] => {
                self.note_oddity(Oddity::UndefinedOperands, instruction);
            }
            _ => {}
        }
    }

    /// The elements of a constant vector, or else the value itself.
    fn lanes(&self, known: Known<'m>) -> SmallVec<[Known<'m>; 1]> {
        match known.base().filter(|base| base.is_constant()) {
            Some(wide) if wide.lane_count() == 0 && wide.is_zero() => {
                smallvec![Known::integer(0).using(known)]
            }
            Some(vector) => {
                let elements = (0..vector.lane_count()).filter_map(|index| vector.element(index));
                elements.map(|element| self.known(element).using(known)).collect()
            }
            None if known.base().is_some() => SmallVec::new(),
            None => smallvec![known],
        }
    }

    fn check_division(&mut self, division: Instruction<'m>, signed: Option<Known<'m>>, divisor: Known<'m>) {
        let lanes = self.lanes(divisor);
        if lanes
            .iter()
            .any(|lane| lane.number().and_then(|number| self.misfit(number, |it| it != 0)).is_some())
        {
            self.suspect(divisor, Suspect::removable(FaultKind::DivisionByZero, division));
        } else if let Some(&lane) = lanes.iter().find(|lane| lane.is_undefined()) {
            self.check_defined(lane, UndefinedUse::Divisor, division);
        } else if let Some(dividend) = signed.filter(|_| divisor.exact() == Some(-1)) {
            let bits = division.scalar_bits();
            if dividend.exact() == Some(sign_extend(1 << (bits - 1), bits)) {
                self.suspect(
                    divisor.using(dividend),
                    Suspect::removable(FaultKind::DivisionOverflow, division),
                );
            }
        }
    }

    fn check_shift(&mut self, shift: Instruction<'m>, amount: Known<'m>) {
        let bits = shift.scalar_bits();
        let fits = |amount: i64| zero_extend(amount, bits.min(64)) < u64::from(bits);
        let oversized = self.lanes(amount).into_iter().find_map(|lane| self.misfit(lane.number()?, fits));
        if let Some(oversized) = oversized.filter(|_| !may_be_discarded(shift)) {
            let kind = FaultKind::OversizedShift { amount: oversized, bits };
            self.suspect(amount, Suspect::removable(kind, shift));
        }
    }

    /// `operand` is the place of the index.
    pub(super) fn check_vector_index(&mut self, instruction: Instruction<'m>, operand: u32) {
        let (known, lanes) =
            (self.operand(*instruction, operand), instruction.operand(0).map(Value::lane_count));
        let (Some(index), Some(lanes @ 1..)) = (known.exact(), lanes) else { return };
        let bits = instruction.operand(operand).map_or(64, Value::scalar_bits);
        if zero_extend(index, bits) >= u64::from(lanes) && !may_be_discarded(instruction) {
            self.suspect(known, Suspect::removable(FaultKind::VectorIndex { index, lanes }, instruction));
        }
    }
}

/// Poison does no harm in the arm that a `select` does not take. flang shifts first and chooses later.
fn may_be_discarded<'m>(instruction: Instruction<'m>) -> bool {
    let is_pure = |user: &Instruction| !user.has_side_effects();
    let users = |at: Instruction<'m>| -> Vec<_> {
        at.users().filter_map(Value::as_instruction).filter(is_pure).collect()
    };
    let is_guard = |user: Instruction| matches!(user.opcode(), Opcode::LLVMSelect | Opcode::LLVMFreeze);
    walk([instruction], users).take(8).any(is_guard)
}
