//! What the tracer knows of a value of up to 64 bits.

/// A function or a variable. Each [`super::listing::Listing`] numbers them in its own way.
pub(super) type GlobalId = usize;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) enum TracedObject {
    Global(GlobalId),
    /// An `alloca`, in a function that is `depth` calls from the one being traced.
    Slot {
        key: usize,
        depth: usize,
        escapes: bool,
    },
    /// The whole stack of machine code, which has no bounds between variables.
    Stack,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(super) enum Traced {
    /// Only the bits in `known` are known, and the others are zero in `bits`. Two sides of a
    /// `dim3` share a word, and often only one is a constant.
    Number {
        bits: u64,
        known: u64,
    },
    Address(TracedObject, Option<i64>),
    /// Whatever this variable holds.
    ContentOf(GlobalId),
}

#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum TracedOperator {
    Add,
    Subtract,
    Multiply,
    Divide,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
}

fn mask(width: u32) -> u64 {
    if width < 64 { (1 << width) - 1 } else { u64::MAX }
}

impl Traced {
    pub const UNKNOWN: Self = Self::Number { bits: 0, known: 0 };

    pub fn number(bits: u64) -> Self {
        Self::Number { bits, known: u64::MAX }
    }

    pub fn global(global: GlobalId, offset: i64) -> Self {
        Self::Address(TracedObject::Global(global), Some(offset))
    }

    fn partly(bits: u64, known: u64) -> Self {
        Self::Number { bits: bits & known, known }
    }

    fn bits_and_known(self) -> (u64, u64) {
        if let Self::Number { bits, known } = self { (bits, known) } else { (0, 0) }
    }

    pub fn as_number(self) -> Option<u64> {
        if let Self::Number { bits, known: u64::MAX } = self { Some(bits) } else { None }
    }

    pub fn as_signed(self, width: u32) -> Option<i64> {
        let unused = 64u32.checked_sub(width).filter(|&unused| unused < 64)?;
        Some((self.low(width).as_number()? << unused) as i64 >> unused)
    }

    /// The global that it is the very start of.
    pub fn as_global(self) -> Option<GlobalId> {
        if let Self::Address(TracedObject::Global(global), Some(0)) = self { Some(global) } else { None }
    }

    /// Whether it tells more than a width.
    pub fn is_informative(self) -> bool {
        !matches!(self, Self::Number { bits: 0, known } if known & 1 == 0)
    }

    /// Its low bits, extended with zeros.
    pub fn low(self, width: u32) -> Self {
        let (bits, known) = self.bits_and_known();
        if width < 64 { Self::partly(bits & mask(width), known | !mask(width)) } else { self }
    }

    pub fn sign_extended(self, width: u32) -> Self {
        let (bits, known) = self.bits_and_known();
        self.as_signed(width).map_or(Self::partly(bits, known & mask(width)), |it| Self::number(it as u64))
    }

    /// `width` bits from `start` on.
    pub fn field(self, start: u32, width: u32) -> Self {
        self.apply(TracedOperator::ShiftRight, Self::number(start.into()), 64).low(width)
    }

    /// With those bits replaced.
    pub fn with_field(self, start: u32, width: u32, field: Self) -> Self {
        if width >= 64 {
            return field;
        }
        let ((bits, known), (new_bits, new_known)) = (self.bits_and_known(), field.bits_and_known());
        let mix = |old: u64, new: u64| old & !(mask(width) << start) | (new & mask(width)) << start;
        Self::partly(mix(bits, new_bits), mix(known, new_known))
    }

    pub fn plus(self, offset: i64) -> Self {
        self.apply(TracedOperator::Add, Self::number(offset as u64), 64)
    }

    /// What holds of both. Keeping only whole halves makes loops settle in a few rounds.
    pub fn meet(self, other: Self) -> Self {
        match (self, other) {
            _ if self == other => self,
            (Self::Address(object, _), Self::Address(others, _)) if object == others => {
                Self::Address(object, None)
            }
            _ => [0, 32].into_iter().fold(Self::UNKNOWN, |met, start| {
                let half = self.field(start, 32);
                let is_kept = half.as_number().is_some() && half == other.field(start, 32);
                if is_kept { met.with_field(start, 32, half) } else { met }
            }),
        }
    }

    pub fn apply(self, operator: TracedOperator, other: Self, width: u32) -> Self {
        use TracedOperator::*;
        let (left, right) = (self.low(width), other.low(width));
        let ((bits, known), (other_bits, other_known)) = (left.bits_and_known(), right.bits_and_known());
        let moved = |offset: Option<i64>, by: Option<u64>| offset?.checked_add(by? as i64);
        let result = match (operator, left, right) {
            (Add | Subtract | Or | ShiftLeft | ShiftRight, ..) if right.as_number() == Some(0) => left,
            (Add, Self::Address(object, offset), step @ Self::Number { .. })
            | (Add, step @ Self::Number { .. }, Self::Address(object, offset)) => {
                Self::Address(object, moved(offset, step.as_number()))
            }
            (Subtract, Self::Address(object, offset), Self::Number { .. }) => {
                Self::Address(object, moved(offset, right.as_number().map(u64::wrapping_neg)))
            }
            (And, ..) => {
                let zeros = known & !bits | other_known & !other_bits;
                Self::partly(bits & other_bits, known & other_known | zeros)
            }
            (Or, ..) => Self::partly(bits | other_bits, known & other_known | bits | other_bits),
            (Xor, ..) => Self::partly(bits ^ other_bits, known & other_known),
            (ShiftLeft | ShiftRight, ..) => match right.as_number().filter(|&count| count < width.into()) {
                Some(count) if operator == ShiftLeft => Self::partly(bits << count, !(!known << count)),
                Some(count) => Self::partly(bits >> count, !(!known >> count)),
                None => Self::UNKNOWN,
            },
            _ => left.arithmetic(operator, right, width).map_or(Self::UNKNOWN, Self::number),
        };
        result.low(width)
    }

    fn arithmetic(self, operator: TracedOperator, other: Self, width: u32) -> Option<u64> {
        let (left, right) = (self.as_signed(width)?, other.as_signed(width)?);
        match operator {
            TracedOperator::Add => Some(left.wrapping_add(right) as u64),
            TracedOperator::Subtract => Some(left.wrapping_sub(right) as u64),
            TracedOperator::Multiply => Some(left.wrapping_mul(right) as u64),
            // Signed and unsigned division agree only on these.
            _ => u64::try_from(left).ok()?.checked_div(u64::try_from(right).ok()?),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::TracedOperator::*;
    use super::*;

    /// A number, and a value that knows some of it.
    fn sample() -> impl Strategy<Value = (u64, Traced)> {
        let known = prop_oneof![Just(u64::MAX), Just(mask(32)), Just(!mask(32)), any::<u64>()];
        (prop_oneof![0..70u64, any::<u64>()], known)
            .prop_map(|(bits, known)| (bits, Traced::partly(bits, known)))
    }

    fn allows(value: Traced, number: u64) -> bool {
        let (bits, known) = value.bits_and_known();
        number & known == bits
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn what_is_known_of_a_result_is_true(
            (left, known_left) in sample(),
            (right, known_right) in sample(),
            operator in prop::sample::select(vec![Add, Subtract, Multiply, Divide, And, Or, Xor, ShiftLeft, ShiftRight]),
            width in prop::sample::select(vec![8u32, 32, 64]),
        ) {
            let (left, right) = (left & mask(width), right & mask(width));
            let exact = match operator {
                Add => Some(left.wrapping_add(right)),
                Subtract => Some(left.wrapping_sub(right)),
                Multiply => Some(left.wrapping_mul(right)),
                Divide => left.checked_div(right),
                And => Some(left & right),
                Or => Some(left | right),
                Xor => Some(left ^ right),
                ShiftLeft => (right < width.into()).then(|| left << right),
                ShiftRight => (right < width.into()).then(|| left >> right),
            };
            let result = known_left.apply(operator, known_right, width);
            prop_assert!(exact.is_none_or(|exact| allows(result, exact & mask(width))), "{result:?}");
        }

        #[test]
        fn a_meet_allows_both((left, known_left) in sample(), (right, known_right) in sample()) {
            let met = known_left.meet(known_right);
            prop_assert!(allows(met, left) && allows(met, right));
        }
    }
}
