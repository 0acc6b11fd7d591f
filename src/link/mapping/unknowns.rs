//! What each indeterminate stands for, and the arithmetic that is not polynomial.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::polynomial::{Indeterminate, Polynomial};
use crate::analysis::host_code::Operator;

/// Counts up as the program is followed. A value from before a loop began is the same in all its rounds.
pub type Moment = u32;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Meaning {
    Free,
    /// The integer at this offset in what was not known at this moment. Its width is taken to make no difference.
    Bytes(Moment, i64),
    Binary(Operator, Polynomial, Polynomial),
    /// 1 if it is, and else 0.
    IsNegative(Polynomial),
    IsZero(Polynomial),
}

struct Unknown {
    meaning: Meaning,
    since: Moment,
    /// Whether it is a part of an allocation's size, a section's length or a loop's count.
    is_size: bool,
}

#[derive(Default)]
pub struct Unknowns {
    all: Vec<Unknown>,
    by_meaning: FxHashMap<Meaning, Indeterminate>,
    pub now: Moment,
}

/// How deep a search goes into what indeterminates stand for.
const DEPTH: u32 = 4;

impl Meaning {
    fn operands(&self) -> impl Iterator<Item = &Polynomial> {
        let operands = match self {
            Self::Free | Self::Bytes(..) => [None, None],
            Self::Binary(_, left, right) => [Some(left), Some(right)],
            Self::IsNegative(only) | Self::IsZero(only) => [Some(only), None],
        };
        operands.into_iter().flatten()
    }
}

impl Unknowns {
    pub fn tick(&mut self) -> Moment {
        self.now += 1;
        self.now
    }

    pub fn fresh(&mut self) -> Indeterminate {
        let since = self.tick();
        self.all.push(Unknown { meaning: Meaning::Free, since, is_size: false });
        Indeterminate(self.all.len() as u32 - 1)
    }

    pub fn or_fresh(&mut self, value: Option<Polynomial>) -> Polynomial {
        value.unwrap_or_else(|| self.fresh().into())
    }

    /// The same indeterminate for the same meaning.
    pub fn named(&mut self, meaning: Meaning) -> Polynomial {
        if let Some(&known) = self.by_meaning.get(&meaning) {
            return known.into();
        }
        let since = match meaning {
            Meaning::Bytes(moment, ..) => moment,
            _ => meaning.operands().map(|operand| self.since(operand)).max().unwrap_or(0),
        };
        let new = Indeterminate(self.all.len() as u32);
        self.by_meaning.insert(meaning.clone(), new);
        self.all.push(Unknown { meaning, since, is_size: false });
        new.into()
    }

    pub fn meaning(&self, of: Indeterminate) -> &Meaning {
        &self.all[of.0 as usize].meaning
    }

    /// The moment from which it has had its value.
    pub fn since(&self, value: &Polynomial) -> Moment {
        value.indeterminates().map(|it| self.all[it.0 as usize].since).max().unwrap_or(0)
    }

    /// Its indeterminates, and those that they are computed from.
    pub fn parts(&self, value: &Polynomial) -> SmallVec<[Indeterminate; 8]> {
        const MOST: usize = 32;
        let (mut parts, mut next) = (SmallVec::from_iter(value.indeterminates()), 0);
        while next < parts.len().min(MOST) {
            parts.extend(self.meaning(parts[next]).operands().flat_map(Polynomial::indeterminates));
            next += 1;
        }
        parts
    }

    pub fn note_size(&mut self, size: &Polynomial) {
        self.parts(size).into_iter().for_each(|part| self.all[part.0 as usize].is_size = true);
    }

    pub fn is_size(&self, part: Indeterminate) -> bool {
        self.all[part.0 as usize].is_size
    }

    /// Whether a condition only asks if there is any work, or enough. The other kind is a flag, which may
    /// stand for anything that the programmer knows.
    pub fn is_about_size(&self, condition: &Polynomial) -> bool {
        self.is_about_size_within(condition, DEPTH)
    }

    fn is_about_size_within(&self, condition: &Polynomial, depth: u32) -> bool {
        condition.indeterminates().all(|test| match self.meaning(test) {
            Meaning::IsNegative(_) => true,
            Meaning::IsZero(inner) if depth > 0 && self.is_about_size_within(inner, depth - 1) => true,
            Meaning::Binary(Operator::And | Operator::Or, left, right) => {
                depth > 0 && [left, right].iter().all(|side| self.is_about_size_within(side, depth - 1))
            }
            _ => self.parts(&test.into()).iter().any(|&part| self.is_size(part)),
        })
    }

    /// The operands have no limit to their width.
    pub fn binary(&mut self, operator: Operator, left: &Polynomial, right: &Polynomial) -> Polynomial {
        use Operator::*;
        let constant = right.as_constant();
        let power = constant.filter(|bits| (0..63).contains(bits)).map(|bits| 1i64 << bits);
        let exact = match (operator, left.as_constant().zip(constant)) {
            (Add, _) => left.add(right),
            (Subtract, _) => left.subtract(right),
            (Multiply, _) => left.multiply(right),
            (ShiftLeft, _) => power.and_then(|power| left.scale(power)),
            (Minimum | Maximum, _) => {
                let is_less =
                    left.subtract(right).and_then(|difference| difference.as_constant()).map(|it| it < 0);
                is_less.map(|is_less| if is_less == (operator == Minimum) { left } else { right }.clone())
            }
            (_, Some((left, right))) => fold(operator, left, right).map(Polynomial::from),
            (ShiftRight, _) => power.map(|power| self.binary(Divide, left, &power.into())),
            (Divide, _) => constant.and_then(|divisor| left.divide_exactly(divisor)),
            (And | Or | Xor, _) if left.as_constant().is_some() => Some(self.binary(operator, right, left)),
            (Or | Xor, _) if constant == Some(0) => Some(left.clone()),
            (And, _) => constant.and_then(|mask| self.masked(left, mask)),
            _ => None,
        };
        exact.unwrap_or_else(|| self.named(Meaning::Binary(operator, left.clone(), right.clone())))
    }

    /// Passes round a count down, or widen it, with a mask whose high bits are all set.
    fn masked(&mut self, value: &Polynomial, mask: i64) -> Option<Polynomial> {
        let unit = 1i64.checked_shl(mask.trailing_zeros()).filter(|&unit| unit > 0);
        let Some(unit) = unit else { return (mask == 0).then(Polynomial::default) };
        (unit <= 1 << 16 && (mask | (unit - 1)).trailing_ones() >= 30).then_some(())?;
        self.binary(Operator::Divide, value, &unit.into()).scale(unit)
    }

    pub fn is_negative(&mut self, value: Polynomial) -> Polynomial {
        match value.as_constant() {
            Some(constant) => i64::from(constant < 0).into(),
            None => self.named(Meaning::IsNegative(value)),
        }
    }

    pub fn is_zero(&mut self, value: Polynomial) -> Polynomial {
        if let Some(constant) = value.as_constant() {
            return i64::from(constant == 0).into();
        }
        if self.as_test(&value).is_some() {
            return self.not(&value);
        }
        let is_reversed = value.coefficients().next().is_some_and(|first| first < 0);
        let value = if is_reversed { value.scale(-1).unwrap_or(value) } else { value };
        self.named(Meaning::IsZero(value))
    }

    pub fn not(&mut self, truth: &Polynomial) -> Polynomial {
        self.binary(Operator::Subtract, &1.into(), truth)
    }

    /// The comparison that this is the outcome of, and false if it is the opposite.
    pub fn as_test(&self, value: &Polynomial) -> Option<(&Meaning, bool)> {
        let (test, coefficient) = value.as_linear()?;
        let meaning = self.meaning(test);
        let is_test = matches!(meaning, Meaning::IsNegative(_) | Meaning::IsZero(_));
        (is_test && matches!((value.constant, coefficient), (0, 1) | (1, -1)))
            .then_some((meaning, coefficient == 1))
    }

    /// The value with these replacements, also inside what its indeterminates stand for. None if it
    /// has any other part that has changed since `start`.
    pub fn rewrite(
        &mut self,
        value: &Polynomial,
        start: Moment,
        replacements: &[(Indeterminate, Polynomial)],
    ) -> Option<Polynomial> {
        self.rewrite_within(value, start, replacements, DEPTH)
    }

    fn rewrite_within(
        &mut self,
        value: &Polynomial,
        start: Moment,
        replacements: &[(Indeterminate, Polynomial)],
        depth: u32,
    ) -> Option<Polynomial> {
        if self.since(value) < start {
            return Some(value.clone());
        }
        value.substitute(|part| {
            if self.all[part.0 as usize].since < start {
                return Some(part.into());
            }
            if let Some((_, replacement)) = replacements.iter().find(|&&(replaced, _)| replaced == part) {
                return Some(replacement.clone());
            }
            let (meaning, depth) = (self.meaning(part).clone(), depth.checked_sub(1)?);
            let operands =
                meaning.operands().map(|operand| self.rewrite_within(operand, start, replacements, depth));
            let operands: SmallVec<[_; 2]> = operands.collect::<Option<_>>()?;
            match meaning {
                Meaning::Free | Meaning::Bytes(..) => None,
                Meaning::Binary(operator, ..) => Some(self.binary(operator, &operands[0], &operands[1])),
                Meaning::IsNegative(_) => Some(self.is_negative(operands[0].clone())),
                Meaning::IsZero(_) => Some(self.is_zero(operands[0].clone())),
            }
        })
    }
}

fn fold(operator: Operator, left: i64, right: i64) -> Option<i64> {
    match operator {
        // The sign is lost in lowering, so these are folded only where it makes no difference.
        Operator::Divide | Operator::Remainder | Operator::ShiftRight if left < 0 || right < 0 => {
            (operator == Operator::Divide && right == 1).then_some(left)
        }
        Operator::Divide => left.checked_div(right),
        Operator::Remainder => left.checked_rem(right),
        Operator::ShiftRight => left.checked_shr(right.try_into().ok()?),
        Operator::And => Some(left & right),
        Operator::Or => Some(left | right),
        Operator::Xor => Some(left ^ right),
        _ => None,
    }
}
