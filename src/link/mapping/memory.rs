//! Loads, stores and escapes: which copy of an object an address leads to, and what that copy holds.

use std::rc::Rc;

use super::datum::{Address, AddressForm, Cells, Datum, ObjectId, UNBOUNDED};
use super::interpreter::Interpreter;
use super::polynomial::Polynomial;
use super::state::{CodeSpot, MemorySide, ObjectState, ProgramState};
use crate::analysis::host_code::LoadPurpose;

/// One read or write.
pub struct Touch<'d> {
    pub pointer: &'d Datum,
    pub width: Polynomial,
    pub spot: CodeSpot,
    pub may_be_pointer: bool,
    pub purpose: LoadPurpose,
    /// A `memcpy` may well take bytes along that nobody wants.
    pub is_copy: bool,
}

/// Where an address leads.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    Side(MemorySide),
    /// Memory that a kernel has for itself. It starts with the host's content.
    Private,
}

impl<'d> Touch<'d> {
    pub fn new(pointer: &'d Datum, width: Polynomial, spot: CodeSpot) -> Self {
        Self { pointer, width, spot, may_be_pointer: true, purpose: LoadPurpose::Use, is_copy: false }
    }

    /// Its offset and its size, if both are constant.
    fn exact(&self, address: &Address) -> Option<(i64, i64)> {
        let is_sane = |&number: &i64| (0..UNBOUNDED / 2).contains(&number);
        address.offset.as_constant().filter(is_sane).zip(self.width.as_constant().filter(is_sane))
    }
}

impl Storage {
    fn side(self) -> MemorySide {
        if let Self::Side(side) = self { side } else { MemorySide::Host }
    }
}

/// An index into an array member is taken not to reach the members before it.
pub fn least_offset(offset: &Polynomial) -> i64 {
    if offset.coefficients().all(|it| it > 0) { offset.constant.clamp(0, UNBOUNDED / 2) } else { 0 }
}

impl Interpreter<'_> {
    /// With all that can be reached from them.
    pub fn escape_all(&mut self, state: &mut ProgramState, objects: impl IntoIterator<Item = ObjectId>) {
        objects.into_iter().for_each(|id| self.escape(state, id));
    }

    pub fn escape(&mut self, state: &mut ProgramState, first: ObjectId) {
        let (mut next, mut pending) = (Some(first), Vec::new());
        while let Some(id) = next.take().or_else(|| pending.pop()) {
            let Some(object) = state.object(id) else { continue };
            pending.extend(object.host.cells.pointees().chain(object.device.cells.pointees()));
            if !object.is_exposed {
                pending.extend(self.code.global(id).into_iter().flat_map(|global| &global.references));
            }
            self.steps_left = self.steps_left.saturating_sub(1);
            let rest = match object.is_declared_target() {
                true => Rc::new(ObjectState {
                    is_exposed: true,
                    mappings: object.mappings.clone(),
                    ..ObjectState::default()
                }),
                false => self.escaped.clone(),
            };
            state.insert(id, rest);
        }
    }

    fn storage(
        &mut self,
        state: &mut ProgramState,
        address: &Address,
        touch: &Touch,
        writes: bool,
    ) -> Option<Storage> {
        if self.kernel.is_some() {
            return self.storage_in_kernel(state, address, touch, writes);
        }
        if address.form == AddressForm::Device {
            self.escape(state, address.object);
        }
        state.object(address.object).map(|_| Storage::Side(MemorySide::Host))
    }

    /// `is_wanted` is false if only the access matters, and not the value.
    pub fn load(&mut self, state: &mut ProgramState, touch: &Touch, is_wanted: bool) -> Datum {
        let Some(address) = touch.pointer.as_address() else { return self.unknowns.datum() };
        let storage = self.storage(state, address, touch, false);
        if let Some(Storage::Side(side)) = storage.filter(|_| touch.purpose != LoadPurpose::Incidental) {
            self.log_access(state, address, side, touch, None);
        }
        let (exact, now) = (touch.exact(address), self.unknowns.now);
        if !is_wanted || (exact.is_none() && !touch.may_be_pointer) {
            return self.unknowns.datum();
        }
        self.origin(address.object).last_loaded = now;
        let own = state.object(address.object).filter(|object| !object.is_exposed).zip(storage);
        let cells = own.map(|(object, storage)| &object.side(storage.side()).cells);
        let Some(cells) = self.origins[address.object.0 as usize].constant.as_deref().or(cells) else {
            return self.unknowns.datum();
        };
        if let Some((offset, bytes)) = exact {
            return cells.read(offset, bytes, &mut self.unknowns);
        }
        let reached = Cells(cells.overlapping(least_offset(&address.offset), UNBOUNDED).to_vec());
        self.escape_all(state, reached.pointees());
        self.unknowns.datum()
    }

    pub fn store(&mut self, state: &mut ProgramState, touch: &Touch, datum: Datum) {
        let target = touch
            .pointer
            .as_address()
            .and_then(|address| Some((address, self.storage(state, address, touch, true)?)));
        let Some((address, storage)) = target else { return self.escape_all(state, datum.objects()) };
        let (exact, side) = (touch.exact(address), storage.side());
        if storage != Storage::Private {
            let is_change = exact.is_none_or(|(offset, bytes)| {
                !self.has_already(state, address.object, side.other(), offset, bytes, &datum)
            });
            self.log_access(state, address, side, touch, Some(is_change));
        }
        if let Some(pointee) = datum.as_address()
            && self.is_named_pointer(address.object)
        {
            self.origin(pointee.object).holder.get_or_insert(address.object);
        }
        let Some(object) = state.object_mut(address.object).filter(|object| !object.is_exposed) else {
            return self.escape_all(state, datum.objects());
        };
        let cells = &mut object.side_mut(side).cells;
        match exact {
            Some((offset, bytes)) => cells.write(offset, bytes, datum, &mut self.unknowns),
            None => {
                let lost = cells.forget(
                    least_offset(&address.offset),
                    UNBOUNDED,
                    !touch.may_be_pointer,
                    &mut self.unknowns,
                );
                self.escape_all(state, lost.into_iter().chain(datum.objects()));
            }
        }
    }

    fn is_named_pointer(&self, id: ObjectId) -> bool {
        let origin = &self.origins[id.0 as usize];
        origin.name.is_some_and(|name| name.pointers.is_empty()) && origin.size == Some(8.into())
    }

    /// Whether this side's copy holds the value already, so that the other side's write outdates nothing.
    fn has_already(
        &mut self,
        state: &ProgramState,
        id: ObjectId,
        side: MemorySide,
        offset: i64,
        bytes: i64,
        datum: &Datum,
    ) -> bool {
        let Some(object) =
            state.object(id).filter(|object| !object.mappings.is_empty() && !object.is_exposed)
        else {
            return false;
        };
        let mut new = Cells::default();
        new.write(offset, bytes, datum.clone(), &mut self.unknowns);
        !new.0.is_empty()
            && new.0.iter().all(|cell| {
                let old = object.side(side).cells.read(cell.start, cell.end - cell.start, &mut self.unknowns);
                old.with_form(AddressForm::Host) == cell.datum.with_form(AddressForm::Host)
            })
    }

    /// For a library function that may write anywhere in the object, from this address on.
    pub fn overwrite(&mut self, state: &mut ProgramState, pointer: &Datum, spot: CodeSpot) {
        let Some(address) =
            pointer.as_address().filter(|it| self.origins[it.object.0 as usize].constant.is_none())
        else {
            return;
        };
        let storage = self.storage(state, address, &Touch::new(pointer, 1.into(), spot), true);
        let Some((storage, object)) = storage.zip(state.object_mut(address.object)) else { return };
        let (copy, start) = (object.side_mut(storage.side()), least_offset(&address.offset));
        (copy.outdated, copy.refreshed) = (Vec::new(), self.unknowns.tick());
        // Such a function sets a number or fills a buffer. It leaves a structure's pointers alone, unless it is given one.
        let keeps_addresses =
            copy.cells.overlapping(start, start + 1).iter().all(|cell| cell.datum.as_address().is_none());
        let lost = copy.cells.forget(start, UNBOUNDED, keeps_addresses, &mut self.unknowns);
        self.escape_all(state, lost);
    }

    /// What the runtime reads from the host's memory, which is no access of the program's.
    pub fn peek(&mut self, state: &ProgramState, pointer: &Datum, offset: i64, bytes: i64) -> Datum {
        let read = |address: &Address| {
            let own = state.object(address.object).filter(|it| !it.is_exposed).map(|it| &it.host.cells);
            let start = address
                .offset
                .as_constant()?
                .checked_add(offset)
                .filter(|it| (0..UNBOUNDED / 2).contains(it))?;
            let origin = &mut self.origins[address.object.0 as usize];
            origin.last_loaded = self.unknowns.now;
            Some(origin.constant.as_deref().or(own)?.read(start, bytes, &mut self.unknowns))
        };
        pointer.as_address().and_then(read).unwrap_or_else(|| self.unknowns.datum())
    }
}
