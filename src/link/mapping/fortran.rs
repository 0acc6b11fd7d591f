//! The arrays that flang hands to its runtime by their descriptors.

use super::datum::Datum;
use super::interpreter::Interpreter;
use super::memory::Touch;
use super::polynomial::Polynomial;
use super::state::{CodeSpot, ProgramState};

impl Interpreter<'_> {
    /// The address and the size of a contiguous array of an intrinsic type. The layout is that of `CFI_cdesc_t`.
    fn described(&mut self, state: &mut ProgramState, descriptor: &Datum) -> Option<(Datum, Polynomial)> {
        const DERIVED_TYPE: i64 = 42;
        let (base, element) = (self.peek(state, descriptor, 0, 8), self.peek(state, descriptor, 8, 8));
        let rank = self.peek(state, descriptor, 20, 1).as_constant().filter(|rank| (0..16).contains(rank))?;
        self.peek(state, descriptor, 21, 1).as_constant().filter(|&ty| ty != DERIVED_TYPE)?;
        let mut size = Polynomial::from(element.as_constant()?);
        for dimension in 0..rank {
            let [extent, stride] =
                [32, 40].map(|field| self.peek(state, descriptor, field + 24 * dimension, 8));
            (self.number(state, &stride) == size).then_some(())?;
            size = size.multiply(&self.number(state, &extent))?;
        }
        base.as_address().is_some().then_some((base, size))
    }

    pub fn read_array(&mut self, state: &mut ProgramState, descriptor: &Datum, spot: CodeSpot) {
        if let Some((base, size)) = self.described(state, descriptor) {
            self.load(state, &Touch::new(&base, size, spot), false);
        }
    }

    /// The runtime allocates the left side anew, unless the right one is a scalar or has the same shape.
    pub fn assign_array(&mut self, state: &mut ProgramState, left: &Datum, right: &Datum, spot: CodeSpot) {
        const ALLOCATABLE: i64 = 2;
        let (to, from) = (self.described(state, left), self.described(state, right));
        let stays =
            self.peek(state, left, 22, 1).as_constant().is_some_and(|attribute| attribute != ALLOCATABLE)
                || self.peek(state, right, 20, 1).as_constant() == Some(0)
                || to.as_ref().zip(from.as_ref()).is_some_and(|(to, from)| to.1 == from.1);
        let Some((base, size)) = to.filter(|_| stays) else {
            return self.escape_all(state, left.objects().into_iter().chain(right.objects()));
        };
        self.read_array(state, right, spot);
        let content = self.unknowns.datum();
        self.store(state, &Touch::new(&base, size, spot), content);
    }
}
