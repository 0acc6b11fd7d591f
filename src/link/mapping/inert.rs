//! An *inert* call at most puts unknown values in place of others, as `push_back` does to a vector of
//! which nothing is known.
//!
//! C++ makes many of these, and each is long, since every branch in it must be followed. So a call that
//! recurs is tried once with arguments of which even less is known. If it is inert, its kind is not run again.

use std::ops::Range;
use std::rc::Rc;

use super::datum::{AddressForm, Cells, Datum, ObjectId, UNBOUNDED};
use super::interpreter::{Interpreter, ObjectOrigin, Stepped, Stop};
use super::memory::Touch;
use super::polynomial::Polynomial;
use super::state::{CodeSpot, ProgramState};
use super::unknowns::Moment;
use crate::sys::log;

/// A lighter function is quicker to run than to look up.
const LIGHTEST: usize = 100;

/// All that matters of an argument to such a call.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum ArgumentShape {
    Constant(i64),
    /// It leads to nothing that is followed.
    Opaque,
    /// The address of memory that is not mapped, and holds nothing known.
    Scratch,
}

/// A function, with the shapes of its arguments.
pub type CallShape = (ObjectId, Vec<ArgumentShape>);

/// The bytes that a call makes unknown anew, each range with the index of the argument that points at it.
type Overwrites = Rc<[(usize, Range<i64>)]>;

#[derive(Clone)]
pub enum Inertness {
    Untried,
    Inert(Overwrites),
    Active,
}

impl Interpreter<'_> {
    /// Makes the call without running it, if it is inert. The answer says whether it is.
    pub fn call_if_inert(
        &mut self,
        state: &mut ProgramState,
        function: ObjectId,
        arguments: &[Datum],
        spot: CodeSpot,
    ) -> Stepped<bool> {
        let Some(call) = self.call_shape(state, function, arguments) else { return Ok(false) };
        let inertness = match self.inertness.get(&call).cloned() {
            None => Inertness::Untried,
            Some(Inertness::Untried) => self.try_out(&call)?.map_or(Inertness::Active, Inertness::Inert),
            Some(known) => known,
        };
        self.inertness.insert(call, inertness.clone());
        let Inertness::Inert(overwrites) = inertness else { return Ok(false) };
        log!("skipping an inert call of {}", self.code[function].global.name);
        for (argument, bytes) in overwrites.iter() {
            let (pointer, unknown) =
                (self.offset_by(state, &arguments[*argument], bytes.start), self.unknowns.datum());
            self.store(state, &Touch::new(&pointer, (bytes.end - bytes.start).into(), spot), unknown);
        }
        Ok(true)
    }

    /// None unless the call may be inert.
    fn call_shape(&self, state: &ProgramState, function: ObjectId, arguments: &[Datum]) -> Option<CallShape> {
        let global = &self.code[function];
        let is_candidate = global.weight >= LIGHTEST
            && !global.offloads
            && !global.uses_variables
            && self.kernel.is_none()
            && self.mapper.is_none()
            && !self.is_chunked
            && global.body().is_some()
            && !global.has_result;
        is_candidate.then_some(())?;
        Some((function, arguments.iter().map(|argument| self.shape(state, argument)).collect::<Option<_>>()?))
    }

    fn shape(&self, state: &ProgramState, argument: &Datum) -> Option<ArgumentShape> {
        // A branch on the way here may have shown that the call does not return for this value.
        let is_untested = |since: Moment| since > state.conditions.latest_change();
        let address = match *argument {
            Datum::Address(ref address) => address,
            Datum::Aggregate(_) => return None,
            Datum::Unknown { since, .. } => return is_untested(since).then_some(ArgumentShape::Opaque),
            Datum::Number(ref number) => {
                let is_opaque =
                    || number.indeterminates().all(|part| is_untested(self.unknowns.since(&part.into())));
                return number
                    .as_constant()
                    .map(ArgumentShape::Constant)
                    .or_else(|| is_opaque().then_some(ArgumentShape::Opaque));
            }
        };
        if self.code.global(address.object).is_some() || address.form != AddressForm::Host {
            return None;
        }
        let Some(object) = state.object(address.object) else { return Some(ArgumentShape::Opaque) };
        let is_scratch = !address.may_be_null
            && object.mappings.is_empty()
            && object.host.outdated.is_empty()
            && object
                .host
                .cells
                .0
                .iter()
                .all(|cell| matches!(cell.datum, Datum::Unknown { since, .. } if is_untested(since)));
        is_scratch.then_some(ArgumentShape::Scratch)
    }

    /// Runs the call on memory of its own. None if it is not inert.
    fn try_out(&mut self, (function, shapes): &CallShape) -> Stepped<Option<Overwrites>> {
        let mut state = ProgramState::default();
        let mut scratch = Vec::new();
        let argument = |(index, &shape): (usize, &ArgumentShape)| match shape {
            ArgumentShape::Constant(number) => number.into(),
            ArgumentShape::Opaque => self.unknowns.datum(),
            ArgumentShape::Scratch => {
                let since = self.unknowns.tick();
                let content = Cells::of(0, UNBOUNDED, Datum::Unknown { since, offset: 0 });
                let id = self.allocate(&mut state, ObjectOrigin::default(), content);
                scratch.push((index, id, since));
                id.into()
            }
        };
        let arguments = shapes.iter().enumerate().map(argument).collect();
        let device = Polynomial::from(self.unknowns.fresh());
        state.default_device = device.clone();
        let start = self.unknowns.tick();
        match self.enter(&mut state, *function, arguments) {
            Err(Stop::Exhausted) => return Err(Stop::Exhausted),
            Err(_) => return Ok(None),
            Ok(_) => {}
        }
        let is_chunked = std::mem::take(&mut self.is_chunked) || state.next_chunk.is_some();
        let is_quiet = state.last_unseen < start && state.default_device == device && !is_chunked;
        Ok(overwrites(&scratch, &state, start).filter(|_| is_quiet))
    }
}

/// `scratch` has each such argument's index, its object, and the moment of its first content. None if one has
/// escaped, or has got any value but one that became unknown after `start`.
fn overwrites(
    scratch: &[(usize, ObjectId, Moment)],
    after: &ProgramState,
    start: Moment,
) -> Option<Overwrites> {
    let mut all = Vec::new();
    for &(index, id, first) in scratch {
        for cell in &after.object(id)?.host.cells.0 {
            match cell.datum {
                Datum::Unknown { since, offset } if (since, offset) == (first, cell.start) => {}
                Datum::Unknown { since, .. } if since > start && cell.end < UNBOUNDED => {
                    all.push((index, cell.start..cell.end))
                }
                _ => return None,
            }
        }
    }
    Some(all.into())
}
