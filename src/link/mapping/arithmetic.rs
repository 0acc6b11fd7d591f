//! The steps that only compute a value.

use std::rc::Rc;

use super::datum::{Address, Cells, Datum, UNBOUNDED, wrap};
use super::interpreter::{Activation, Interpreter};
use super::polynomial::Polynomial;
use super::state::ProgramState;
use super::unknowns::Meaning;
use crate::analysis::host_code::{Operator, StepKind};

impl Interpreter<'_> {
    /// An address that is used as a number escapes.
    pub fn number(&mut self, state: &mut ProgramState, datum: &Datum) -> Polynomial {
        match *datum {
            Datum::Number(ref number) => number.clone(),
            Datum::Unknown { since, offset } => self.unknowns.named(Meaning::Bytes(since, offset)),
            _ => {
                self.escape_all(state, datum.objects());
                self.unknowns.fresh().into()
            }
        }
    }

    pub fn compute(&mut self, frame: &Activation, state: &mut ProgramState, kind: &StepKind) -> Datum {
        match kind {
            &StepKind::Binary { operator, bits, ref operands } => {
                let [left, right] = operands.each_ref().map(|operand| self.operand(frame, state, operand));
                self.binary(state, operator, bits, &left, &right)
            }
            &StepKind::Compare { outcomes, is_unsigned, ref operands } => {
                let [left, right] = operands.each_ref().map(|operand| self.operand(frame, state, operand));
                Datum::Number(self.compare(state, outcomes, is_unsigned, &left, &right))
            }
            &StepKind::ZeroExtend { from_bits, ref value } => {
                let value = self.operand(frame, state, value);
                value.as_constant().map_or(value, |number| (number & !(-1 << from_bits.min(63))).into())
            }
            &StepKind::Truncate { bits, ref value } => {
                let value = self.operand(frame, state, value);
                match value.as_constant() {
                    Some(number) => wrap(number, bits).into(),
                    None if matches!(value, Datum::Aggregate(_)) => {
                        self.part(&value, 0, i64::from(bits.div_ceil(8)))
                    }
                    None if value.as_address().is_some() => self.unknowns.datum(),
                    None => value,
                }
            }
            StepKind::Select(operands) => {
                let [condition, chosen, otherwise] =
                    operands.each_ref().map(|operand| self.operand(frame, state, operand));
                let condition = self.number(state, &condition);
                self.select(state, &condition, chosen, otherwise)
            }
            StepKind::ElementAddress { base, constant, scaled } => {
                let mut offset = Some(Polynomial::from(*constant));
                for (index, scale) in scaled {
                    let index = self.operand(frame, state, index);
                    let index = self.number(state, &index);
                    offset = offset.and_then(|offset| offset.add(&index.scale(*scale)?));
                }
                let (base, offset) = (self.operand(frame, state, base), self.unknowns.or_fresh(offset));
                self.binary(state, Operator::Add, 64, &base, &Datum::Number(offset))
            }
            &StepKind::Insert { ref aggregate, offset, bytes, ref value } => {
                let mut cells = match self.operand(frame, state, aggregate) {
                    Datum::Aggregate(cells) => Rc::unwrap_or_clone(cells),
                    whole => Cells::of(0, UNBOUNDED, whole),
                };
                let value = self.operand(frame, state, value);
                cells.write(offset.into(), bytes.into(), value, &mut self.unknowns);
                Datum::Aggregate(Rc::new(cells))
            }
            &StepKind::Extract { ref aggregate, offset, bytes } => {
                let aggregate = self.operand(frame, state, aggregate);
                self.part(&aggregate, offset.into(), bytes.into())
            }
            StepKind::Opaque(operands) => {
                for operand in operands {
                    let datum = self.operand(frame, state, operand);
                    self.escape_all(state, datum.objects());
                }
                self.unknowns.datum()
            }
            _ => unreachable!("the other steps touch memory"),
        }
    }

    fn part(&mut self, whole: &Datum, offset: i64, bytes: i64) -> Datum {
        match whole {
            Datum::Aggregate(cells) => cells.read(offset, bytes, &mut self.unknowns),
            _ => Cells::of(0, UNBOUNDED, whole.clone()).read(offset, bytes, &mut self.unknowns),
        }
    }

    pub fn offset_by(&mut self, state: &mut ProgramState, pointer: &Datum, bytes: i64) -> Datum {
        self.binary(state, Operator::Add, 64, pointer, &bytes.into())
    }

    fn binary(
        &mut self,
        state: &mut ProgramState,
        operator: Operator,
        bits: u32,
        left: &Datum,
        right: &Datum,
    ) -> Datum {
        use Operator::*;
        match (operator, left, right) {
            (Subtract, Datum::Address(left), Datum::Address(right)) => {
                let distance = left.offset.subtract(&right.offset).filter(|_| left.object == right.object);
                // The vectoriser subtracts addresses of different arrays, only to see that they are apart.
                return Datum::Number(distance.unwrap_or_else(|| self.outcome_for_addresses()));
            }
            (Add | Subtract, Datum::Address(address), number) | (Add, number, Datum::Address(address)) => {
                let number = self.number(state, number);
                return Datum::Address(Address {
                    offset: self.unknowns.binary(operator, &address.offset, &number),
                    ..*address
                });
            }
            _ => {}
        }
        let (left, right) = (self.number(state, left), self.number(state, right));
        let result = match (operator, right.as_constant()) {
            (Xor, Some(1)) if bits == 1 => self.unknowns.is_zero(left),
            (Xor, Some(-1)) => self.unknowns.binary(Subtract, &(-1).into(), &left),
            (And, Some(1)) if bits == 1 || self.unknowns.as_test(&left).is_some() => left,
            (Maximum, Some(0 | 1)) if self.may_be_size(&left) => left,
            _ => self.unknowns.binary(operator, &left, &right),
        };
        result.as_constant().map_or(Datum::Number(result), |number| wrap(number, bits).into())
    }

    fn outcome_for_addresses(&mut self) -> Polynomial {
        self.unknowns.named(Meaning::Bytes(0, i64::from(self.unknowns.now)))
    }

    /// Whether a value that is clamped at zero is a length, and not an index that changes with a loop.
    fn may_be_size(&self, value: &Polynomial) -> bool {
        value.as_constant().is_none()
            && value.coefficients().all(|it| it > 0)
            && self.summary.is_none_or(|start| self.unknowns.since(value) < start)
    }

    fn compare(
        &mut self,
        state: &mut ProgramState,
        [less, equal, greater]: [bool; 3],
        is_unsigned: bool,
        left: &Datum,
        right: &Datum,
    ) -> Polynomial {
        let (left, right) = match (left, right) {
            (Datum::Address(left), Datum::Address(right))
                if left.object == right.object && !left.may_be_null && !right.may_be_null =>
            {
                (left.offset.clone(), right.offset.clone())
            }
            // In a kernel, a pointer to what is not mapped may be null.
            (Datum::Address(address), null)
                if null.as_constant() == Some(0)
                    && !address.may_be_null
                    && self.is_valid_here(state, address) =>
            {
                return i64::from(greater).into();
            }
            (Datum::Address(_), _) | (_, Datum::Address(_)) if less != greater => {
                (self.outcome_for_addresses(), 0.into())
            }
            (Datum::Address(_), _) | (_, Datum::Address(_)) => (self.unknowns.fresh().into(), 0.into()),
            _ => (self.number(state, left), self.number(state, right)),
        };
        if let Some((left, right)) = left.as_constant().zip(right.as_constant()) {
            let order =
                if is_unsigned { left.cast_unsigned().cmp(&right.cast_unsigned()) } else { left.cmp(&right) };
            return i64::from([less, equal, greater][(order as i8 + 1) as usize]).into();
        }
        let (low, high) = if greater == equal { (&left, &right) } else { (&right, &left) };
        let difference = self.unknowns.binary(Operator::Subtract, low, high);
        match (less == greater, equal) {
            (true, true) => self.unknowns.is_zero(difference),
            (false, false) => self.unknowns.is_negative(difference),
            (is_equality, _) => {
                let opposite = if is_equality {
                    self.unknowns.is_zero(difference)
                } else {
                    self.unknowns.is_negative(difference)
                };
                self.unknowns.not(&opposite)
            }
        }
    }

    fn select(
        &mut self,
        state: &mut ProgramState,
        condition: &Polynomial,
        chosen: Datum,
        otherwise: Datum,
    ) -> Datum {
        let is_small = |datum: &Datum| matches!(datum.as_constant(), Some(-1..=1));
        let truth = match self.unknowns.as_test(condition) {
            // `n > 0 ? n : 0` is `n`, for any length that matters.
            Some((Meaning::IsNegative(difference), holds)) if difference.constant.abs() <= 2 => {
                let is_large_if_true = holds == difference.coefficients().all(|it| it < 0);
                let (large, small) =
                    if is_large_if_true { (&chosen, &otherwise) } else { (&otherwise, &chosen) };
                let size = difference.scale(difference.coefficients().next().map_or(1, i64::signum));
                let is_clamp = is_small(small)
                    && large.as_constant().is_none()
                    && size.is_some_and(|it| self.may_be_size(&it));
                is_clamp.then_some(is_large_if_true)
            }
            _ => None,
        };
        match self.known_truth(state, condition).or(truth) {
            Some(true) => chosen,
            Some(false) => otherwise,
            None => self.either(state, &chosen, &otherwise),
        }
    }

    /// What the branches on the way here have shown of a value that is 0 or 1.
    pub fn known_truth(&mut self, state: &ProgramState, condition: &Polynomial) -> Option<bool> {
        const NEAREST: usize = 24;
        if let Some(constant) = condition.as_constant() {
            return Some(constant != 0);
        }
        let opposite = self.unknowns.not(condition);
        let shown = state
            .conditions
            .iter()
            .take(NEAREST)
            .find(|it| it.truth == *condition || it.truth == opposite)?;
        Some(shown.truth == *condition)
    }
}
