//! Judges reads and writes against what each side has outdated.
//!
//! Those of a loop, a parallel region or a kernel are logged, and judged together at its end. By then each
//! stands for all its rounds, and what one thread or round reads may have been written by another.

use super::control::Arrivals;
use super::datum::{Address, ObjectId};
use super::fault::{MappingFault, MappingFaultKind};
use super::footprint::{Footprint, Sweep};
use super::interpreter::{Interpreter, Stepped};
use super::memory::Touch;
use super::ranges::ByteRange;
use super::state::{CodeSpot, MemorySide, ObjectState, Outdated, OutdatedBy, ProgramState};
use super::unknowns::Moment;
use crate::analysis::host_code::LoadPurpose;

/// No more than this many ranges of one copy are kept as outdated.
const MOST_OUTDATED: usize = 16;

pub struct LoggedAccess {
    pub object: ObjectId,
    side: MemorySide,
    effect: AccessEffect,
    pub sweep: Sweep,
    pub spot: CodeSpot,
    /// Since when the conditions under which it is made have been fixed.
    pub condition_since: Moment,
    /// Whether it is made only if a flag says so.
    is_optional: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum AccessEffect {
    Read,
    Copy,
    Capture,
    /// `is_change` unless the other side has the same value.
    Write {
        is_change: bool,
    },
}

impl LoggedAccess {
    pub fn writes(&self) -> bool {
        matches!(self.effect, AccessEffect::Write { .. })
    }
}

impl Interpreter<'_> {
    /// `is_change` is None for a read.
    pub fn log_access(
        &mut self,
        state: &mut ProgramState,
        address: &Address,
        side: MemorySide,
        touch: &Touch,
        is_change: Option<bool>,
    ) {
        let matters = |object: &ObjectState| !object.mappings.is_empty() || !object.host.outdated.is_empty();
        if !state.object(address.object).is_some_and(matters)
            || self.mapper.is_some()
            || touch.width.as_constant().is_some_and(|it| it <= 0)
        {
            return;
        }
        let effect = match is_change {
            Some(is_change) => AccessEffect::Write { is_change },
            None if touch.is_copy => AccessEffect::Copy,
            None if touch.purpose == LoadPurpose::Capture => AccessEffect::Capture,
            None => AccessEffect::Read,
        };
        self.log.push(LoggedAccess {
            object: address.object,
            side,
            effect,
            sweep: Sweep::at(address.offset.clone(), touch.width.clone()),
            spot: touch.spot,
            condition_since: state.conditions.latest_change(),
            is_optional: self.summary.is_some_and(|start| state.conditions.latest_flag() > start),
        });
        if self.summary.is_none() {
            let log = std::mem::take(&mut self.log);
            self.judge(state, &log);
        }
    }

    /// Runs code whose accesses are judged together, unless they are a part of other such code.
    pub fn summed_up(&mut self, run: impl FnOnce(&mut Self) -> Stepped<Arrivals>) -> Stepped<Arrivals> {
        if self.summary.is_some() {
            return run(self);
        }
        let start = self.unknowns.tick();
        self.summary = Some(start);
        let exits = run(self);
        self.summary = None;
        let (mut log, mut exits) = (std::mem::take(&mut self.log), exits?);
        log.iter_mut().for_each(|access| access.sweep.is_certain &= access.condition_since < start);
        exits.states_mut().for_each(|state| self.judge(state, &log));
        Ok(exits)
    }

    fn judge(&mut self, state: &mut ProgramState, log: &[LoggedAccess]) {
        // A host that updates its own copy in place, once the device's is gone, is redoing the kernel's work.
        for access in log.iter().filter(|access| access.writes() && self.kernel.is_none() && log.len() > 1) {
            if let Some(object) = state.object_mut(access.object).filter(|object| object.mappings.is_empty())
            {
                object.host.outdated.retain(|it| !matches!(it.cause, OutdatedBy::KernelWrite(..)));
            }
        }
        // A first round is real, and the writes that come later in the log have not been made by then.
        for access in log {
            match access.writes() {
                true => self.refresh(
                    state,
                    access.object,
                    access.side,
                    access.sweep.bounded().map(|it| it.bounds).as_ref(),
                ),
                false => self.judge_read(state, access, access.sweep.first_round()),
            }
        }
        for access in log.iter().filter(|access| !access.writes()) {
            let whole = self.whole(state, access.object, access.side);
            self.judge_read(state, access, access.sweep.within(whole.as_ref()));
        }
        for access in log {
            self.judge_bounds(state, access);
            // The host may write under one flag, and launch under the opposite one.
            if access.effect == (AccessEffect::Write { is_change: true })
                && !(access.is_optional && access.side == MemorySide::Host)
            {
                self.outdate(state, access);
            }
        }
    }

    /// All of an object that this side can touch.
    fn whole(&self, state: &ProgramState, id: ObjectId, side: MemorySide) -> Option<ByteRange> {
        match (side, &state.object(id)?.mappings[..]) {
            (MemorySide::Device, [only]) => Some(only.range.clone()),
            _ => self.extent(id),
        }
    }

    pub fn extent(&self, id: ObjectId) -> Option<ByteRange> {
        Some(ByteRange { start: 0.into(), end: self.origins[id.0 as usize].size.clone()? })
    }

    /// These bytes may be up to date from now on. None stands for any.
    pub fn refresh(
        &mut self,
        state: &mut ProgramState,
        id: ObjectId,
        side: MemorySide,
        range: Option<&ByteRange>,
    ) {
        let Some(copy) = state.object_mut(id).map(|object| object.side_mut(side)) else { return };
        let rest = |it: Outdated| {
            let pieces = range.map(|range| it.footprint.without(range, &self.unknowns)).unwrap_or_default();
            pieces.into_iter().map(move |footprint| Outdated { footprint, ..it.clone() })
        };
        copy.outdated = std::mem::take(&mut copy.outdated).into_iter().flat_map(rest).collect();
        self.has_dropped_ranges |= copy.outdated.len() > MOST_OUTDATED;
        copy.outdated.truncate(MOST_OUTDATED);
        copy.refreshed = self.unknowns.tick();
    }

    fn outdate(&mut self, state: &mut ProgramState, write: &LoggedAccess) {
        let whole = self.whole(state, write.object, write.side);
        let Some((footprint, object)) = write.sweep.within(whole.as_ref()).zip(state.object(write.object))
        else {
            return;
        };
        let is_near = |range| !self.unknowns.gauge(range).is_apart_from(&footprint.bounds);
        let Some(mapping) = object.mappings.iter().find(|mapping| is_near(&mapping.range)) else { return };
        let cause = match &self.kernel {
            Some(kernel) => OutdatedBy::KernelWrite(write.spot, kernel.construct.clone()),
            None => OutdatedBy::HostWrite(write.spot),
        };
        let clause = mapping.clause.clone();
        self.add_outdated(
            state,
            write.object,
            write.side.other(),
            Outdated { footprint, cause, since: 0, clause },
        );
    }

    pub fn add_outdated(&mut self, state: &mut ProgramState, id: ObjectId, side: MemorySide, new: Outdated) {
        let Some(all) = state.object_mut(id).map(|object| &mut object.side_mut(side).outdated) else {
            return;
        };
        all.retain(|old| {
            !new.footprint.covers(&old.footprint, None, &self.unknowns)
                || matches!(old.cause, OutdatedBy::Allocation)
        });
        if all.len() < MOST_OUTDATED {
            all.push(Outdated { since: self.unknowns.tick(), ..new });
        } else {
            self.has_dropped_ranges = true;
        }
    }

    fn judge_read(&mut self, state: &ProgramState, read: &LoggedAccess, footprint: Option<Footprint>) {
        let Some((footprint, object)) =
            footprint.zip(state.object(read.object)).filter(|_| !read.is_optional)
        else {
            return;
        };
        let (whole, extent) = (self.whole(state, read.object, read.side), self.extent(read.object));
        let is_read = |it: &&Outdated| match read.effect {
            _ if object.is_exposed && it.since < state.last_unseen => false,
            AccessEffect::Capture if matches!(it.cause, OutdatedBy::PrivateWrite(..)) => false,
            AccessEffect::Copy => it.footprint.covers(&footprint, whole.as_ref(), &self.unknowns),
            _ => {
                it.footprint.has_part_of(&footprint, whole.as_ref(), &self.unknowns)
                    || footprint.has_part_of(&it.footprint, extent.as_ref(), &self.unknowns)
            }
        };
        if let Some(outdated) = object.side(read.side).outdated.iter().find(is_read) {
            self.report_read(object, read, outdated);
        }
    }

    /// Whether a kernel goes past what is mapped of an object.
    fn judge_bounds(&mut self, state: &ProgramState, access: &LoggedAccess) {
        let Some(kernel) = self.kernel.as_ref().filter(|_| access.sweep.is_certain && !access.is_optional)
        else {
            return;
        };
        // Passes move a lone load to before its condition, if the whole object is known to exist.
        let may_be_speculated = self.code.files[access.spot.file as usize].code.is_optimised
            && access.sweep.strides.as_ref().is_none_or(Vec::is_empty);
        if access.effect == AccessEffect::Copy || (may_be_speculated && !access.writes()) {
            return;
        }
        let Some((object, footprint)) = state.object(access.object).zip(access.sweep.bounded()) else {
            return;
        };
        let ends = [footprint.bounds.start.clone(), footprint.bounds.end.plus(-1).unwrap_or_default()];
        let is_outside = |byte| {
            let byte = ByteRange::new(byte, &1.into());
            byte.is_some_and(|byte| {
                object.mappings.iter().all(|it| self.unknowns.gauge(&it.range).is_passed_by(&byte))
            })
        };
        if let Some(mapping) = object.mappings.first().filter(|it| it.clause.is_some())
            && ends.into_iter().any(is_outside)
        {
            let kind = MappingFaultKind::PassesSection { writes: access.writes() };
            let fault = self.fault(kind, &kernel.construct, access.object, mapping.clause.as_ref());
            let (position, ranges) = (
                self.position(access.spot),
                [&footprint.bounds, &mapping.range].map(ByteRange::as_constants),
            );
            self.faults.push(self.unmapped_member(access).unwrap_or(MappingFault {
                access: position,
                ranges,
                ..fault
            }));
        }
    }
}
