//! Integers as polynomials in values that are not known, such as `8*n*m - 8`.

use std::rc::Rc;

/// One value that is not known. [`super::unknowns::Unknowns`] tells what it stands for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct Indeterminate(pub u32);

/// The factors in order, then [`NO_FACTOR`].
type Monomial = [Indeterminate; 3];
const NO_FACTOR: Indeterminate = Indeterminate(u32::MAX);
const MOST_TERMS: usize = 12;

/// Arithmetic gives None where the result overflows, or has too many terms or too high a degree.
#[derive(Clone, PartialEq, Eq, Hash, Default, Debug)]
pub struct Polynomial {
    pub constant: i64,
    /// In order, and none with a coefficient of zero.
    terms: Option<Rc<[(Monomial, i64)]>>,
}

impl From<i64> for Polynomial {
    fn from(constant: i64) -> Self {
        Self { constant, terms: None }
    }
}

impl From<Indeterminate> for Polynomial {
    fn from(only: Indeterminate) -> Self {
        Self { constant: 0, terms: Some(Rc::new([([only, NO_FACTOR, NO_FACTOR], 1)])) }
    }
}

impl Polynomial {
    fn new(constant: i64, mut terms: Vec<(Monomial, i64)>) -> Option<Self> {
        terms.sort_unstable();
        let mut fits = true;
        terms.dedup_by(|next, kept| {
            let is_alike = next.0 == kept.0;
            if is_alike {
                fits &= kept.1.checked_add(next.1).map(|sum| kept.1 = sum).is_some();
            }
            is_alike
        });
        terms.retain(|&(_, coefficient)| coefficient != 0);
        (fits && terms.len() <= MOST_TERMS)
            .then(|| Self { constant, terms: (!terms.is_empty()).then(|| terms.into()) })
    }

    fn terms(&self) -> &[(Monomial, i64)] {
        self.terms.as_deref().unwrap_or_default()
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_none().then_some(self.constant)
    }

    /// The indeterminate that it has once, with nothing else but a constant, and its coefficient.
    pub fn as_linear(&self) -> Option<(Indeterminate, i64)> {
        if let &[([only, NO_FACTOR, _], coefficient)] = self.terms() {
            Some((only, coefficient))
        } else {
            None
        }
    }

    /// Those of the terms that are not constant.
    pub fn coefficients(&self) -> impl Iterator<Item = i64> {
        self.terms().iter().map(|&(_, coefficient)| coefficient)
    }

    /// One may come several times.
    pub fn indeterminates(&self) -> impl Iterator<Item = Indeterminate> {
        self.terms().iter().flat_map(|&(monomial, _)| monomial).filter(|&factor| factor != NO_FACTOR)
    }

    pub fn plus(&self, constant: i64) -> Option<Self> {
        Some(Self { constant: self.constant.checked_add(constant)?, terms: self.terms.clone() })
    }

    pub fn add(&self, other: &Self) -> Option<Self> {
        match (self.as_constant(), other.as_constant()) {
            (_, Some(constant)) => self.plus(constant),
            (Some(constant), _) => other.plus(constant),
            _ => {
                Self::new(self.constant.checked_add(other.constant)?, [self.terms(), other.terms()].concat())
            }
        }
    }

    pub fn subtract(&self, other: &Self) -> Option<Self> {
        if self.terms == other.terms {
            return Some(self.constant.checked_sub(other.constant)?.into());
        }
        self.add(&other.scale(-1)?)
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
        let mut changed =
            Self { constant: change(self.constant)?, terms: self.terms.as_deref().map(Rc::from) };
        for (_, coefficient) in changed.terms.iter_mut().flat_map(Rc::get_mut).flatten() {
            *coefficient = change(*coefficient)?;
        }
        Some(changed)
    }

    pub fn multiply(&self, other: &Self) -> Option<Self> {
        match (self.as_constant(), other.as_constant()) {
            (_, Some(factor)) => return self.scale(factor),
            (Some(factor), _) => return other.scale(factor),
            _ => {}
        }
        let mut terms = [self.scale(other.constant)?.terms(), other.scale(self.constant)?.terms()].concat();
        for (left, first) in self.terms() {
            for (right, second) in other.terms() {
                let mut factors = [*left, *right].concat();
                factors.sort_unstable();
                (factors[3] == NO_FACTOR).then_some(())?;
                terms.push(([factors[0], factors[1], factors[2]], first.checked_mul(*second)?));
            }
        }
        Self::new(self.constant.checked_mul(other.constant)?, terms)
    }

    /// `value` gives what takes the place of each indeterminate.
    pub fn substitute(&self, mut value: impl FnMut(Indeterminate) -> Option<Self>) -> Option<Self> {
        self.terms().iter().try_fold(Self::from(self.constant), |sum, &(monomial, coefficient)| {
            let mut factors = monomial.into_iter().filter(|&factor| factor != NO_FACTOR);
            sum.add(
                &factors
                    .try_fold(Self::from(coefficient), |product, factor| product.multiply(&value(factor)?))?,
            )
        })
    }

    /// As `rest + slope * of`, where neither has `of`. None if it has a square of that.
    pub fn split(&self, of: Indeterminate) -> Option<(Self, Self)> {
        let (mut rest, mut slope, mut slope_constant) = (Vec::new(), Vec::new(), 0);
        for &(monomial, coefficient) in self.terms() {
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
