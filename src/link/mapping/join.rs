//! Joins the states of two paths. Whatever they disagree on becomes unknown.

use std::ops::Range;

use smallvec::SmallVec;

use super::datum::{Address, AddressForm, Cells, Datum, MemoryCell, ObjectId};
use super::interpreter::Interpreter;
use super::state::{MemorySide, ObjectDifference, ObjectState, Outdated, OutdatedBy, ProgramState, SideCopy};
use super::unknowns::{Moment, Unknowns};

/// Joins each round of one loop into the state that the next round starts from.
pub struct Widening {
    /// When the loop began.
    start: Moment,
    /// When the unknown values were made that stand for any round's. Those need not be made again.
    spans: Vec<Range<Moment>>,
    /// The objects of which the last join has lost some knowledge.
    pub changed: Vec<ObjectId>,
    pub has_changed_variable: bool,
}

impl Widening {
    pub fn new(start: Moment) -> Self {
        Self { start, spans: Vec::new(), changed: Vec::new(), has_changed_variable: false }
    }
}

struct Joiner<'a> {
    unknowns: &'a mut Unknowns,
    /// Some for the back edge of a loop.
    general: Option<&'a Widening>,
    /// When the two paths parted.
    parted: Moment,
    /// For each path, whether it has branched on a flag since.
    has_flag: [bool; 2],
    escaping: Vec<ObjectId>,
    has_lost: bool,
}

impl Interpreter<'_> {
    pub fn join(&mut self, state: &mut ProgramState, other: &ProgramState) {
        let differences = state.differences(other);
        match self.with_twins_renamed(state, other, &differences) {
            Some(renamed) => self.join_with(state, &renamed, &state.differences(&renamed), None),
            None => self.join_with(state, other, &differences, None),
        }
    }

    pub fn widen(&mut self, state: &mut ProgramState, next_round: &ProgramState, widening: &mut Widening) {
        let start = self.unknowns.tick();
        self.join_with(state, next_round, &state.differences(next_round), Some(widening));
        widening.spans.push(start..self.unknowns.tick());
    }

    /// For a value that is one or the other.
    pub fn either(&mut self, state: &mut ProgramState, left: &Datum, right: &Datum) -> Datum {
        let mut joiner = Joiner::new(&mut self.unknowns);
        let (datum, escaping) = (joiner.datum(left, right), joiner.escaping);
        self.escape_all(state, escaping);
        datum
    }

    fn join_with(
        &mut self,
        state: &mut ProgramState,
        other: &ProgramState,
        differences: &[ObjectDifference],
        widening: Option<&mut Widening>,
    ) {
        let (conditions, parted) = state.conditions.common(&other.conditions);
        let has_flag = [&*state, other].map(|path| path.conditions.latest_flag() >= parted);
        let general = widening.as_deref();
        let mut joiner = Joiner { general, parted, has_flag, ..Joiner::new(&mut self.unknowns) };
        (state.conditions, state.last_unseen) = (conditions, state.last_unseen.max(other.last_unseen));
        if state.default_device != other.default_device {
            state.default_device = joiner.unknowns.fresh().into();
        }
        let mut joined = SmallVec::<[_; 8]>::new();
        for &(variable, old, new) in &state.variables.differences(&other.variables) {
            joined.push(match old {
                Some(old) => (variable, joiner.datum(old, new)),
                None => (variable, joiner.set_on_one_path(new)),
            });
        }
        joined.drain(..).for_each(|(variable, datum)| state.variables.insert(variable, datum));
        let (has_changed_variable, mut changed) = (joiner.has_lost, Vec::new());
        let before = widening.as_ref().map(|_| state.clone());
        for &(id, ref old, ref new) in differences {
            self.steps_left = self.steps_left.saturating_sub(1);
            joiner.has_lost = false;
            match old {
                None => state.insert(id, new.clone()),
                Some(old) if old.has_escaped => {
                    // Its pointees on the other path are within reach from now on.
                    joiner.escaping.extend(new.host.cells.pointees().chain(new.device.cells.pointees()));
                }
                Some(old) => match joiner.object(old, new) {
                    Some(joined) => state.insert(id, joined),
                    None => joiner
                        .escaping
                        .extend(new.host.cells.pointees().chain(new.device.cells.pointees()).chain([id])),
                },
            }
            changed.extend((joiner.has_lost && widening.is_some()).then_some(id));
        }
        let escaping = joiner.escaping;
        // What a round allocates for itself is no loss to the next.
        let was_followed =
            |&&id: &&ObjectId| before.as_ref().and_then(|it| it.object(id)).is_some_and(|it| !it.is_exposed);
        changed.extend(escaping.iter().filter(was_followed));
        self.escape_all(state, escaping);
        if let Some(widening) = widening {
            (widening.changed, widening.has_changed_variable) = (changed, has_changed_variable);
        }
    }
}

impl<'a> Joiner<'a> {
    fn new(unknowns: &'a mut Unknowns) -> Self {
        Self {
            unknowns,
            general: None,
            parted: 0,
            has_flag: [false; 2],
            escaping: Vec::new(),
            has_lost: false,
        }
    }

    fn is_general(&self, since: Moment) -> bool {
        self.general.is_some_and(|widening| widening.spans.iter().any(|span| span.contains(&since)))
    }

    /// The other path has not set it, and so will not read it.
    fn set_on_one_path(&mut self, datum: &Datum) -> Datum {
        self.has_lost = true;
        // The next round reuses the indeterminates in a value of the last one.
        let is_of_round = |since: Moment| self.general.is_some_and(|widening| since >= widening.start);
        match *datum {
            Datum::Address(ref address) => {
                let is_changing = is_of_round(self.unknowns.since(&address.offset));
                let offset = self.unknowns.or_fresh((!is_changing).then(|| address.offset.clone()));
                Datum::Address(Address { offset, may_be_null: true, ..*address })
            }
            Datum::Number(ref number) if !is_of_round(self.unknowns.since(number)) => datum.clone(),
            Datum::Unknown { since, .. } if !is_of_round(since) => datum.clone(),
            Datum::Aggregate(_) if self.general.is_none() => datum.clone(),
            _ => {
                self.escaping.extend(datum.objects());
                self.unknowns.datum()
            }
        }
    }

    fn datum(&mut self, old: &Datum, new: &Datum) -> Datum {
        let joined = match (old, new) {
            _ if old == new => return old.clone(),
            (Datum::Address(old), Datum::Address(new)) if old.object == new.object => {
                let keeps_offset =
                    old.offset == new.offset || self.is_general(self.unknowns.since(&old.offset));
                Datum::Address(Address {
                    object: old.object,
                    offset: if keeps_offset { old.offset.clone() } else { self.unknowns.fresh().into() },
                    form: if old.form == new.form { old.form } else { AddressForm::Host },
                    may_be_null: old.may_be_null || new.may_be_null,
                })
            }
            (Datum::Address(address), null) if null.as_constant() == Some(0) => {
                Datum::Address(Address { may_be_null: true, ..address.clone() })
            }
            (null, Datum::Address(_)) if null.as_constant() == Some(0) => self.set_on_one_path(new),
            _ => {
                self.escaping.extend(old.objects().into_iter().chain(new.objects()));
                match *old {
                    Datum::Unknown { since, .. } if self.is_general(since) => old.clone(),
                    _ => self.unknowns.datum(),
                }
            }
        };
        self.has_lost |= joined != *old;
        joined
    }

    fn cells(&mut self, old: &Cells, new: &Cells) -> Cells {
        let pairs = || old.0.iter().zip(&new.0);
        // Mostly both paths have set the same members.
        if old.0.len() == new.0.len()
            && pairs().all(|(old, new)| (old.start, old.end) == (new.start, new.end))
        {
            return Cells(
                pairs()
                    .map(|(old, new)| MemoryCell { datum: self.datum(&old.datum, &new.datum), ..*old })
                    .collect(),
            );
        }
        let mut cuts: SmallVec<[_; 16]> =
            old.0.iter().chain(&new.0).flat_map(|cell| [cell.start, cell.end]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let mut joined = Vec::with_capacity(old.0.len().max(new.0.len()));
        for (&start, &end) in cuts.iter().zip(&cuts[1..]) {
            let [old, new] = [old, new].map(|cells| {
                let cell = cells.overlapping(start, end).first()?;
                self.escaping.extend(
                    cell.datum.objects().into_iter().filter(|_| (cell.start, cell.end) != (start, end)),
                );
                Some(cell.clip(start, end, self.unknowns).datum)
            });
            let datum = match (old, new) {
                (Some(old), Some(new)) => self.datum(&old, &new),
                (Some(old), None) if self.general.is_some() => old,
                (Some(only), None) | (None, Some(only)) => self.set_on_one_path(&only),
                (None, None) => continue,
            };
            joined.push(MemoryCell { start, end, datum });
        }
        Cells(joined)
    }

    /// None if the paths have mapped it differently.
    fn object(&mut self, old: &ObjectState, new: &ObjectState) -> Option<ObjectState> {
        let is_alike = old.mappings.len() == new.mappings.len()
            && old
                .mappings
                .iter()
                .zip(&new.mappings)
                .all(|(a, b)| a.range == b.range && a.references == b.references);
        let devices = old.device_number.as_ref().zip(new.device_number.as_ref());
        if new.has_escaped
            || new.is_exposed != old.is_exposed
            || !is_alike
            || devices.is_some_and(|(a, b)| a != b)
        {
            return None;
        }
        let [host, device] =
            [MemorySide::Host, MemorySide::Device].map(|side| self.side(old.side(side), new.side(side)));
        let mut attached = [&old.attached[..], &new.attached].concat();
        attached.sort_unstable();
        attached.dedup();
        Some(ObjectState {
            has_escaped: false,
            is_exposed: old.is_exposed,
            host,
            device,
            mappings: old.mappings.clone(),
            device_number: old.device_number.clone().or(new.device_number.clone()),
            attached,
            is_fetched: old.is_fetched || new.is_fetched,
            unmapped_by: old.unmapped_by.or(new.unmapped_by),
            idle_update: old.idle_update.or(new.idle_update),
        })
    }

    /// What only one path has outdated stays so, unless the other path may make up for it: by
    /// bringing the copy up to date, or by a flag that later code tests again.
    fn side(&mut self, old: &SideCopy, new: &SideCopy) -> SideCopy {
        let is_in = |copy: &SideCopy, it: &Outdated| {
            copy.outdated
                .iter()
                .any(|other| other.since == it.since && other.footprint.bounds == it.footprint.bounds)
        };
        let stays = |it: &Outdated, other: &SideCopy, has_flag: bool| {
            !has_flag
                && other.refreshed <= it.since.min(self.parted)
                && !matches!(it.cause, OutdatedBy::Allocation)
        };
        let of_old = old.outdated.iter().filter(|it| is_in(new, it) || stays(it, new, self.has_flag[0]));
        let of_new = new.outdated.iter().filter(|it| !is_in(old, it) && stays(it, old, self.has_flag[1]));
        let outdated: Vec<_> = of_old.chain(of_new).cloned().collect();
        let is_kept =
            |it: &Outdated| outdated.iter().any(|kept| kept.footprint.bounds == it.footprint.bounds);
        self.has_lost |= !old.outdated.iter().all(is_kept);
        SideCopy {
            cells: self.cells(&old.cells, &new.cells),
            outdated,
            refreshed: old.refreshed.max(new.refreshed),
        }
    }
}
