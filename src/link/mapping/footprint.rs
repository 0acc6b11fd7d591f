//! Which bytes of an object an instruction touches, over all the rounds of the loops around it.

use smallvec::SmallVec;

use super::polynomial::Polynomial;
use super::ranges::ByteRange;
use super::unknowns::{Moment, Unknowns};

/// An access as it is built up, loop by loop.
#[derive(Clone)]
pub struct Sweep {
    /// The offset in the first round. None if even that is not known.
    pub first: Option<Polynomial>,
    pub width: Polynomial,
    /// For each loop, what a round adds to the offset, and the number of the last round. None if any is not known.
    pub strides: Option<Vec<(Polynomial, Polynomial)>>,
    /// Whether it is made in every round.
    pub is_certain: bool,
}

#[derive(Clone, Debug)]
pub struct Footprint {
    /// No byte is outside these.
    pub bounds: ByteRange,
    pattern: Pattern,
    /// Bytes that are sure to be in it.
    witnesses: SmallVec<[Polynomial; 2]>,
}

#[derive(Clone, PartialEq, Debug)]
enum Pattern {
    Dense,
    /// The first `width` of every `stride` bytes, counted from `origin`.
    Strided {
        origin: Polynomial,
        stride: i64,
        width: i64,
    },
    Irregular,
}

impl Sweep {
    pub fn at(offset: Polynomial, width: Polynomial) -> Self {
        Self { first: Some(offset), width, strides: Some(Vec::new()), is_certain: true }
    }

    pub fn anywhere() -> Self {
        Self { first: None, width: 1.into(), strides: None, is_certain: false }
    }

    /// None if its bounds are not known.
    pub fn bounded(&self) -> Option<Footprint> {
        let (mut start, mut strides) = (self.first.clone()?, SmallVec::<[_; 4]>::new());
        for (stride, last) in self.strides.as_ref()? {
            let signs = || stride.coefficients().chain([stride.constant]);
            if signs().all(|it| it >= 0)
                || stride.coefficients().next().is_some() && stride.coefficients().all(|it| it > 0)
            {
                strides.push((stride.clone(), last));
            } else if signs().all(|it| it <= 0) {
                start = start.add(&stride.multiply(last)?)?;
                strides.push((stride.scale(-1)?, last));
            } else {
                return None;
            }
        }
        // The smallest stride comes first, as in a row-major array.
        strides.sort_by_key(|(stride, _)| (stride.indeterminates().count(), stride.constant));
        let (mut reach, mut pattern) = (Polynomial::default(), Pattern::Dense);
        for (index, (stride, last)) in strides.iter().enumerate() {
            let gap = |step: &Polynomial| stride.subtract(&reach.add(step)?)?.as_constant();
            pattern = match (&pattern, stride.as_constant().zip(self.width.as_constant())) {
                (Pattern::Dense, _) if gap(&self.width).is_some_and(|gap| gap <= 0) => Pattern::Dense,
                (Pattern::Dense, Some((stride, width))) if index == 0 => {
                    Pattern::Strided { origin: start.clone(), stride, width }
                }
                (&Pattern::Strided { stride: inner, .. }, _) if gap(&inner.into()) == Some(0) => pattern,
                _ => Pattern::Irregular,
            };
            reach = reach.add(&stride.multiply(last)?)?;
        }
        let last = start.add(&reach)?;
        let bounds = ByteRange { start: start.clone(), end: last.add(&self.width)? };
        Some(match self.is_certain {
            true => Footprint { bounds, pattern, witnesses: [start, last].into() },
            false => Footprint { bounds, pattern: Pattern::Irregular, witnesses: SmallVec::new() },
        })
    }

    /// `whole` is all that it could touch.
    pub fn within(&self, whole: Option<&ByteRange>) -> Option<Footprint> {
        self.bounded().or_else(|| {
            let witnesses = self.first.iter().filter(|_| self.is_certain).cloned().collect();
            Some(Footprint { bounds: whole?.clone(), pattern: Pattern::Irregular, witnesses })
        })
    }

    /// What it touches in the first round, if it is sure to be made then.
    pub fn first_round(&self) -> Option<Footprint> {
        Some(Footprint::all_of(ByteRange::new(self.first.clone().filter(|_| self.is_certain)?, &self.width)?))
    }
}

impl Footprint {
    pub fn all_of(bounds: ByteRange) -> Self {
        Self { witnesses: SmallVec::from_iter([bounds.start.clone()]), bounds, pattern: Pattern::Dense }
    }

    pub fn latest_change(&self, unknowns: &Unknowns) -> Moment {
        self.witnesses
            .iter()
            .chain([&self.bounds.start, &self.bounds.end])
            .map(|it| unknowns.since(it))
            .max()
            .unwrap_or(0)
    }

    fn has(&self, byte: &Polynomial, unknowns: &Unknowns) -> bool {
        self.witnesses.contains(byte)
            || unknowns.gauge(&self.bounds).has(byte)
                && match &self.pattern {
                    Pattern::Dense => true,
                    &Pattern::Strided { ref origin, stride, width } => {
                        byte.subtract(origin).is_some_and(|distance| {
                            distance.coefficients().all(|it| it % stride == 0)
                                && distance.constant.rem_euclid(stride) < width
                        })
                    }
                    Pattern::Irregular => false,
                }
    }

    /// `whole` is all that the other could touch.
    pub fn covers(&self, other: &Self, whole: Option<&ByteRange>, unknowns: &Unknowns) -> bool {
        let gauge = unknowns.gauge(&self.bounds);
        self.pattern == Pattern::Dense
            && (gauge.covers(&other.bounds) || whole.is_some_and(|whole| gauge.covers(whole)))
    }

    /// Whether it is sure to have some byte of the other. That may be so though the reverse cannot be shown.
    pub fn has_part_of(&self, other: &Self, whole: Option<&ByteRange>, unknowns: &Unknowns) -> bool {
        self.covers(other, whole, unknowns) || other.witnesses.iter().any(|byte| self.has(byte, unknowns))
    }

    /// The parts of it that are sure to lie outside a range.
    pub fn without(&self, range: &ByteRange, unknowns: &Unknowns) -> Vec<Self> {
        let piece = |bounds: ByteRange| match self.pattern {
            _ if bounds == self.bounds => Some(self.clone()),
            Pattern::Dense => Some(Self::all_of(bounds)),
            _ => {
                let witnesses =
                    self.witnesses.iter().filter(|byte| unknowns.gauge(&bounds).has(byte)).cloned();
                let witnesses: SmallVec<_> = witnesses.collect();
                (!witnesses.is_empty()).then(|| Self { bounds, pattern: self.pattern.clone(), witnesses })
            }
        };
        unknowns.gauge(&self.bounds).without(range).into_iter().filter_map(piece).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    /// With the bytes that it touches.
    fn sweep() -> impl Strategy<Value = (Footprint, BTreeSet<i64>)> {
        (0..40i64, 1..5i64, prop::collection::vec((-9..13i64, 0..4i64), 0..3)).prop_map(
            |(first, width, loops)| {
                let mut bytes = BTreeSet::from_iter(first..first + width);
                for &(stride, last) in &loops {
                    bytes = (0..=last)
                        .flat_map(|round| bytes.iter().map(move |byte| byte + round * stride))
                        .collect();
                }
                let strides =
                    Some(loops.iter().map(|&(stride, last)| (stride.into(), last.into())).collect());
                (Sweep { strides, ..Sweep::at(first.into(), width.into()) }.bounded().unwrap(), bytes)
            },
        )
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn footprints_that_meet_share_a_byte((one, bytes) in sweep(), (two, others) in sweep(), cut in 0..40i64, length in 1..20i64) {
            let unknowns = Unknowns::default();
            prop_assert_eq!(one.bounds.as_constants(), Some([*bytes.first().unwrap(), bytes.last().unwrap() + 1]));
            prop_assert!(one.has_part_of(&one, None, &unknowns));
            prop_assert!(!one.has_part_of(&two, None, &unknowns) || !bytes.is_disjoint(&others));
            let is_left = |byte: &i64| !(cut..cut + length).contains(byte);
            for piece in one.without(&ByteRange { start: cut.into(), end: (cut + length).into() }, &unknowns) {
                prop_assert!(!piece.has_part_of(&two, None, &unknowns) || bytes.intersection(&others).any(is_left));
            }
        }
    }
}
