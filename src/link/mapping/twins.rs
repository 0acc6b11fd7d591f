//! Where each of two paths has allocated its own memory for one pointer, the two objects become one.
//! Both would otherwise escape when the paths meet.

use super::datum::{Datum, ObjectId};
use super::interpreter::Interpreter;
use super::state::{ObjectDifference, ProgramState};

impl Interpreter<'_> {
    /// The other state, with this one's name for each such object. None if there is none.
    pub fn with_twins_renamed(
        &mut self,
        state: &ProgramState,
        other: &ProgramState,
        differences: &[ObjectDifference],
    ) -> Option<ProgramState> {
        let is_new = |id| {
            differences.binary_search_by_key(&id, |(id, ..)| *id).is_ok_and(|at| differences[at].1.is_none())
        };
        differences
            .iter()
            .any(|(id, old, _)| old.is_none() && self.origins[id.0 as usize].is_heap)
            .then_some(())?;
        let (mut pairs, mut variables) = (Vec::new(), Vec::new());
        for (variable, old, new) in state.variables.differences(&other.variables) {
            pairs.extend(old.map(|old| (old, new)));
            variables.push(variable);
        }
        for (old, new) in
            differences.iter().filter_map(|(_, old, new)| Some((&old.as_ref()?.host.cells, &new.host.cells)))
        {
            pairs.extend(old.0.iter().filter_map(|cell| {
                Some((&cell.datum, &new.overlapping(cell.start, cell.end).first()?.datum))
            }));
        }
        let is_plain = |path: &ProgramState, id: ObjectId| {
            self.origins[id.0 as usize].is_heap && path.object(id).is_some_and(|it| it.mappings.is_empty())
        };
        let mut twins: Vec<(ObjectId, ObjectId)> = Vec::new();
        for (kept, renamed) in
            pairs.iter().filter_map(|(old, new)| Some((old.as_address()?.object, new.as_address()?.object)))
        {
            let is_free = twins.iter().all(|&(first, second)| first != kept && second != renamed);
            if is_free
                && is_new(renamed)
                && !other.has(kept)
                && is_plain(state, kept)
                && is_plain(other, renamed)
            {
                twins.push((kept, renamed));
            }
        }
        twins.first()?;
        // Only what differs can point at an object that one path lacks.
        let mut other = other.clone();
        for variable in variables {
            other.variables.slot(variable).iter_mut().for_each(|datum| rename(datum, &twins));
        }
        for object in differences.iter().map(|&(id, ..)| id) {
            let Some(object) = other.object_mut(object) else { continue };
            object
                .host
                .cells
                .0
                .iter_mut()
                .chain(&mut object.device.cells.0)
                .for_each(|cell| rename(&mut cell.datum, &twins));
        }
        for (kept, renamed) in twins {
            other.insert(kept, other.object(renamed)?.clone());
            other.remove(renamed);
            if self.origin(kept).size.clone() != self.origin(renamed).size {
                self.origin(kept).size = None;
            }
        }
        Some(other)
    }
}

fn rename(datum: &mut Datum, twins: &[(ObjectId, ObjectId)]) {
    match datum {
        Datum::Address(address) => {
            address.object =
                twins.iter().find(|twin| twin.1 == address.object).map_or(address.object, |twin| twin.0);
        }
        Datum::Aggregate(cells) => {
            std::rc::Rc::make_mut(cells).0.iter_mut().for_each(|cell| rename(&mut cell.datum, twins))
        }
        _ => {}
    }
}
