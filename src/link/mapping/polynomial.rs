//! Integers as polynomials in values that are not known, such as `8*n*m - 8`.

use std::rc::Rc;

use smallvec::SmallVec;

/// One value that is not known. [`super::unknowns::Unknowns`] tells what it stands for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Indeterminate(pub u32);

/// The factors in order, then [`NO_FACTOR`].
type Monomial = [Indeterminate; 3];
const NO_FACTOR: Indeterminate = Indeterminate(u32::MAX);
const MOST_TERMS: usize = 12;

type Term = (Monomial, i64);
type TermList = SmallVec<[Term; 4]>;

/// Arithmetic gives None where the result overflows, or has too many terms or too high a degree.
#[derive(Clone, PartialEq, Eq, Hash, Default, Debug)]
pub struct Polynomial {
    pub constant: i64,
    terms: Terms,
}

/// Nearly all polynomials have at most one small term, which takes no allocation. Each has only one form.
#[derive(Clone, PartialEq, Eq, Hash, Debug)]
enum Terms {
    /// With [`NO_FACTOR`] and zero for no term.
    Linear(Indeterminate, i32),
    /// In order, and none with a coefficient of zero.
    Other(Rc<[Term]>),
}

impl Default for Terms {
    fn default() -> Self {
        Self::Linear(NO_FACTOR, 0)
    }
}

impl From<&[Term]> for Terms {
    fn from(terms: &[Term]) -> Self {
        match *terms {
            [] => Self::default(),
            [([only, NO_FACTOR, _], coefficient)] if let Ok(small) = coefficient.try_into() => {
                Self::Linear(only, small)
            }
            _ => Self::Other(terms.into()),
        }
    }
}

impl From<i64> for Polynomial {
    fn from(constant: i64) -> Self {
        Self { constant, terms: Terms::default() }
    }
}

impl From<Indeterminate> for Polynomial {
    fn from(only: Indeterminate) -> Self {
        Self { constant: 0, terms: Terms::Linear(only, 1) }
    }
}

impl Polynomial {
    fn new(constant: i64, mut terms: TermList) -> Option<Self> {
        terms.sort_unstable();
        let mut fits = true;
        terms.dedup_by(|next, kept| {
            let is_alike = next.0 == kept.0;
            if is_alike {
                fits &= kept.1.checked_add(next.1).map(|sum| kept.1 = sum).is_some();
            }
            is_alike
        });
        terms.retain(|(_, coefficient)| *coefficient != 0);
        (fits && terms.len() <= MOST_TERMS).then(|| Self { constant, terms: terms[..].into() })
    }

    fn terms(&self) -> impl Iterator<Item = Term> {
        let (linear, other) = match self.terms {
            Terms::Linear(NO_FACTOR, _) => (None, &[][..]),
            Terms::Linear(only, coefficient) => {
                (Some(([only, NO_FACTOR, NO_FACTOR], coefficient.into())), &[][..])
            }
            Terms::Other(ref terms) => (None, &terms[..]),
        };
        linear.into_iter().chain(other.iter().copied())
    }

    pub fn as_constant(&self) -> Option<i64> {
        matches!(self.terms, Terms::Linear(NO_FACTOR, _)).then_some(self.constant)
    }

    /// The indeterminate that it has once, with nothing else but a constant, and its coefficient.
    pub fn as_linear(&self) -> Option<(Indeterminate, i64)> {
        let mut terms = self.terms();
        match (terms.next()?, terms.next()) {
            (([only, NO_FACTOR, _], coefficient), None) => Some((only, coefficient)),
            _ => None,
        }
    }

    /// Those of the terms that are not constant.
    pub fn coefficients(&self) -> impl Iterator<Item = i64> {
        self.terms().map(|(_, coefficient)| coefficient)
    }

    /// One may come several times.
    pub fn indeterminates(&self) -> impl Iterator<Item = Indeterminate> {
        let (linear, other) = match &self.terms {
            Terms::Linear(only, _) => (*only, &[][..]),
            Terms::Other(terms) => (NO_FACTOR, &terms[..]),
        };
        let factors = std::iter::once(linear).chain(other.iter().flat_map(|&(monomial, _)| monomial));
        factors.filter(|&factor| factor != NO_FACTOR)
    }

    pub fn plus(&self, constant: i64) -> Option<Self> {
        Some(Self { constant: self.constant.checked_add(constant)?, terms: self.terms.clone() })
    }

    #[inline]
    pub fn add(&self, other: &Self) -> Option<Self> {
        match (self.as_constant(), other.as_constant()) {
            (_, Some(constant)) => self.plus(constant),
            (Some(constant), _) => other.plus(constant),
            _ => self.add_terms(other),
        }
    }

    #[inline(never)]
    fn add_terms(&self, other: &Self) -> Option<Self> {
        Self::new(self.constant.checked_add(other.constant)?, self.terms().chain(other.terms()).collect())
    }

    pub fn subtract(&self, other: &Self) -> Option<Self> {
        match other.as_constant() {
            Some(constant) => self.plus(constant.checked_neg()?),
            None if self.terms == other.terms => Some(self.constant.checked_sub(other.constant)?.into()),
            None => self.add(&other.scale(-1)?),
        }
    }

    pub fn scale(&self, factor: i64) -> Option<Self> {
        match factor {
            0 => Some(0.into()),
            1 => Some(self.clone()),
            _ => self.map_coefficients(|number| number.checked_mul(factor)),
        }
    }

    /// None unless every coefficient is a multiple of the divisor.
    pub fn divide_exactly(&self, divisor: i64) -> Option<Self> {
        self.map_coefficients(|number| (number.checked_rem(divisor)? == 0).then(|| number / divisor))
    }

    /// The change must leave no coefficient zero.
    fn map_coefficients(&self, change: impl Fn(i64) -> Option<i64>) -> Option<Self> {
        let terms = match self.terms {
            Terms::Linear(NO_FACTOR, _) => Terms::default(),
            Terms::Linear(only, coefficient) => {
                [([only, NO_FACTOR, NO_FACTOR], change(coefficient.into())?)][..].into()
            }
            Terms::Other(_) => {
                let changed =
                    self.terms().map(|(monomial, coefficient)| Some((monomial, change(coefficient)?)));
                changed.collect::<Option<TermList>>()?[..].into()
            }
        };
        Some(Self { constant: change(self.constant)?, terms })
    }

    pub fn multiply(&self, other: &Self) -> Option<Self> {
        match (self.as_constant(), other.as_constant()) {
            (_, Some(factor)) => return self.scale(factor),
            (Some(factor), _) => return other.scale(factor),
            _ => {}
        }
        let mut terms: TermList =
            self.scale(other.constant)?.terms().chain(other.scale(self.constant)?.terms()).collect();
        for (left, first) in self.terms() {
            for (right, second) in other.terms() {
                let mut factors = [left, right].concat();
                factors.sort_unstable();
                (factors[3] == NO_FACTOR).then_some(())?;
                terms.push(([factors[0], factors[1], factors[2]], first.checked_mul(second)?));
            }
        }
        Self::new(self.constant.checked_mul(other.constant)?, terms)
    }

    /// `value` gives what takes the place of each indeterminate.
    pub fn substitute(&self, mut value: impl FnMut(Indeterminate) -> Option<Self>) -> Option<Self> {
        if let Terms::Linear(only, coefficient) = self.terms
            && only != NO_FACTOR
        {
            return value(only)?.scale(coefficient.into())?.plus(self.constant);
        }
        self.terms().try_fold(Self::from(self.constant), |sum, (monomial, coefficient)| {
            let mut factors = monomial.into_iter().filter(|&factor| factor != NO_FACTOR);
            sum.add(
                &factors
                    .try_fold(Self::from(coefficient), |product, factor| product.multiply(&value(factor)?))?,
            )
        })
    }

    /// As `rest + slope * of`, where neither has `of`. None if it has a square of that.
    pub fn split(&self, of: Indeterminate) -> Option<(Self, Self)> {
        let (mut rest, mut slope, mut slope_constant) = (TermList::new(), TermList::new(), 0);
        for (monomial, coefficient) in self.terms() {
            let mut others = monomial.map(|factor| if factor == of { NO_FACTOR } else { factor });
            others.sort_unstable();
            match monomial.iter().filter(|&&factor| factor == of).count() {
                0 => rest.push((monomial, coefficient)),
                1 if others[0] == NO_FACTOR => slope_constant = coefficient,
                1 => slope.push((others, coefficient)),
                _ => return None,
            }
        }
        Self::new(self.constant, rest).zip(Self::new(slope_constant, slope))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::{Indeterminate, Polynomial};

    /// `a*x + b*y*z + c`, for any three of four indeterminates.
    fn polynomial() -> impl Strategy<Value = Polynomial> {
        ([-9..9i64, -9..9, -9..9], [0..4u32, 0..4, 0..4]).prop_map(|([a, b, c], names)| {
            let [x, y, z] = names.map(|name| Polynomial::from(Indeterminate(name)));
            x.scale(a).unwrap().add(&y.multiply(&z).unwrap().scale(b).unwrap()).unwrap().plus(c).unwrap()
        })
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn equal_values_have_one_form(value in polynomial(), other in polynomial(), shift in 0..40u32) {
            prop_assert_eq!(&value.add(&other).unwrap().subtract(&other).unwrap(), &value);
            prop_assert_eq!(&value.scale(1i64 << shift).unwrap().divide_exactly(1i64 << shift).unwrap(), &value);
        }

        #[test]
        fn arithmetic_agrees_with_that_of_numbers(left in polynomial(), right in polynomial(), point in [-20..20i64, -20..20, -20..20, -20..20]) {
            let value = |of: &Polynomial| of.substitute(|name| Some(point[name.0 as usize].into())).unwrap().as_constant().unwrap();
            prop_assert_eq!(value(&left.add(&right).unwrap()), value(&left) + value(&right));
            prop_assert_eq!(value(&left.subtract(&right).unwrap()), value(&left) - value(&right));
            if let Some(product) = left.multiply(&right) {
                prop_assert_eq!(value(&product), value(&left) * value(&right));
            }
            if let Some((rest, slope)) = left.split(Indeterminate(0)) {
                prop_assert_eq!(value(&rest) + value(&slope) * point[0], value(&left));
                prop_assert!(rest.indeterminates().chain(slope.indeterminates()).all(|name| name.0 != 0));
            }
        }
    }
}
