//! Ranges of bytes whose ends are polynomials, and what can be told of their order.
//!
//! Nothing is known of an indeterminate as such: it may be an index, an offset or a length. But a length that
//! is a part of a range's own ends is taken to be at least 1, since the range would otherwise be empty.

use smallvec::SmallVec;

use super::polynomial::{Indeterminate, Polynomial};
use super::unknowns::{Meaning, Unknowns};
use crate::analysis::host_code::Operator;

#[derive(Clone, PartialEq, Debug)]
pub struct ByteRange {
    pub start: Polynomial,
    pub end: Polynomial,
}

/// Compares offsets with the ends of one range.
pub struct Gauge<'a> {
    unknowns: &'a Unknowns,
    range: &'a ByteRange,
}

impl ByteRange {
    pub fn new(start: Polynomial, length: &Polynomial) -> Option<Self> {
        Some(Self { end: start.add(length)?, start })
    }

    pub fn as_constants(&self) -> Option<[i64; 2]> {
        Some([self.start.as_constant()?, self.end.as_constant()?])
    }
}

impl Unknowns {
    pub fn gauge<'a>(&'a self, range: &'a ByteRange) -> Gauge<'a> {
        Gauge { unknowns: self, range }
    }
}

impl Gauge<'_> {
    /// A multiple of something that `high - low` is not below, with no negative coefficient.
    fn margin(&self, low: &Polynomial, high: &Polynomial) -> Option<Polynomial> {
        let mut margin = high.subtract(low)?;
        if margin.as_constant().is_some() {
            return Some(margin);
        }
        // `n / 2` is at most half of `n`.
        for part in SmallVec::<[_; 4]>::from_iter(margin.indeterminates()) {
            if let Meaning::Binary(Operator::Divide, dividend, divisor) = self.unknowns.meaning(part)
                && let Some(divisor) = divisor.as_constant().filter(|&divisor| divisor > 0)
                && let Some((rest, slope)) = margin.split(part)
                && slope.as_constant().is_some_and(|slope| slope < 0)
            {
                margin = rest.scale(divisor)?.add(&slope.multiply(dividend)?)?;
            }
        }
        let is_size = |part: Indeterminate| {
            let has_part = |end: &Polynomial| {
                end.indeterminates().any(|own| own == part) || self.unknowns.parts(end).contains(&part)
            };
            self.unknowns.is_size(part) && (has_part(&self.range.end) || has_part(&self.range.start))
        };
        (margin.coefficients().all(|it| it > 0) && margin.indeterminates().all(is_size)).then_some(margin)
    }

    /// What the margin is when each size is 1.
    fn least_margin(&self, low: &Polynomial, high: &Polynomial) -> Option<i64> {
        let margin = self.margin(low, high)?;
        margin.coefficients().try_fold(margin.constant, i64::checked_add)
    }

    pub fn is_below(&self, low: &Polynomial, high: &Polynomial) -> bool {
        low != high && self.least_margin(low, high).is_some_and(|margin| margin > 0)
    }

    pub fn is_at_most(&self, low: &Polynomial, high: &Polynomial) -> bool {
        low == high || self.least_margin(low, high).is_some_and(|margin| margin >= 0)
    }

    /// Whether the range has this byte, if its sizes are large. Programs are not offloaded for small ones.
    pub fn has(&self, byte: &Polynomial) -> bool {
        let reaches = |low, high, least| {
            self.margin(low, high).is_some_and(|it| it.as_constant().is_none_or(|it| it >= least))
        };
        reaches(&self.range.start, byte, 0) && reaches(byte, &self.range.end, 1)
    }

    pub fn covers(&self, inner: &ByteRange) -> bool {
        self.is_at_most(&self.range.start, &inner.start) && self.is_at_most(&inner.end, &self.range.end)
    }

    pub fn is_apart_from(&self, other: &ByteRange) -> bool {
        self.is_at_most(&other.end, &self.range.start) || self.is_at_most(&self.range.end, &other.start)
    }

    pub fn is_passed_by(&self, other: &ByteRange) -> bool {
        self.is_below(&other.start, &self.range.start) || self.is_below(&self.range.end, &other.end)
    }

    /// The parts of the range that are sure to lie outside another.
    pub fn without(&self, other: &ByteRange) -> Vec<ByteRange> {
        let ByteRange { start, end } = self.range;
        if self.is_apart_from(other) {
            return vec![self.range.clone()];
        }
        let before = (self.is_below(start, &other.start) && self.is_at_most(&other.start, end))
            .then(|| ByteRange { start: start.clone(), end: other.start.clone() });
        let after = (self.is_below(&other.end, end) && self.is_at_most(start, &other.end))
            .then(|| ByteRange { start: other.end.clone(), end: end.clone() });
        before.into_iter().chain(after).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        /// Each end is `a*n + b*(n/2) + c`.
        #[test]
        fn what_is_claimed_holds_for_every_size(ends in prop::array::uniform4((0..3i64, 0..3i64, -3..9i64))) {
            let mut unknowns = Unknowns::default();
            let n = Polynomial::from(unknowns.fresh());
            unknowns.note_size(&n);
            let half = unknowns.binary(Operator::Divide, &n, &2.into());
            unknowns.note_size(&half);
            let [start, end, other_start, other_end] =
                ends.map(|(a, b, c)| n.scale(a).unwrap().add(&half.scale(b).unwrap()).unwrap().plus(c).unwrap());
            let (range, other) = (ByteRange { start, end }, ByteRange { start: other_start, end: other_end });
            let gauge = unknowns.gauge(&range);
            for size in 2..12 {
                let value = |of: &Polynomial| {
                    of.substitute(|part| Some(if part.0 == 0 { size } else { size / 2 }.into())).unwrap().constant
                };
                let (own, theirs) = (value(&range.start)..value(&range.end), value(&other.start)..value(&other.end));
                prop_assert!(!gauge.covers(&other) || theirs.clone().all(|byte| own.contains(&byte)));
                prop_assert!(!gauge.is_passed_by(&other) || theirs.start < own.start || theirs.end > own.end);
                for piece in gauge.without(&other) {
                    prop_assert!((value(&piece.start)..value(&piece.end)).all(|byte| own.contains(&byte) && !theirs.contains(&byte)));
                }
            }
        }
    }
}
