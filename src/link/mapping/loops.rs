//! Loops. One with no construct in it is *summed up*: its body is run once with its counters unknown,
//! and its accesses are then stretched over all the rounds. Any other is *stepped*, round by round.

use super::control::{Arrivals, Extent};
use super::datum::{Address, Datum};
use super::footprint::Sweep;
use super::interpreter::{Activation, Interpreter, Stepped, Stop};
use super::join::Widening;
use super::polynomial::{Indeterminate, Polynomial};
use super::shared_map::SharedMap;
use super::state::{MemorySide, ProgramState};
use super::unknowns::{Meaning, Moment};
use crate::analysis::host_code::Operator;

/// How often a body is run to find what holds in every round.
const MOST_PASSES: usize = 12;

type Replacements = Vec<(Indeterminate, Polynomial)>;

/// The one pass over a loop that is summed up.
pub struct LoopRound<'a> {
    start: Moment,
    /// The function's variables as the loop found them.
    before: SharedMap<Datum>,
    /// What stands for each variable that the loop sets, with its first value.
    first_values: Replacements,
    /// Those variables, in the same order.
    variables: &'a [u32],
    test: Option<LoopTest>,
}

/// The first test that every round makes of whether to go on.
struct LoopTest {
    goes_on: Polynomial,
    /// Since when its outcome in the first round has been fixed.
    since: Moment,
    /// The accesses up to here come before it, and so are made once more than the others.
    log_length: usize,
    exit: (u32, ProgramState),
}

impl<'a> Interpreter<'a> {
    pub fn run_loop(
        &mut self,
        frame: &mut Activation<'a>,
        header: u32,
        state: ProgramState,
    ) -> Stepped<Arrivals> {
        let key = (frame.function, header);
        if self.kernel.is_some() || !self.stepped_loops.contains(&key) {
            let faults = self.faults.len();
            match self.summed_up(|this| this.sum_up(frame, header, state.clone())) {
                Err(Stop::Offloads) => self.faults.truncate(faults),
                result => return result,
            }
            self.stepped_loops.insert(key);
        }
        if self.summary.is_some() { Err(Stop::Offloads) } else { self.step_through(frame, header, state) }
    }

    /// The first two rounds are real ones, so they show a write that goes stale in the next round.
    fn step_through(
        &mut self,
        frame: &mut Activation<'a>,
        header: u32,
        mut state: ProgramState,
    ) -> Stepped<Arrivals> {
        let exact_rounds = if self.mapper.is_some() { 16 } else { 2 };
        let (mut all, mut widening, mut general_since) =
            (Arrivals::default(), Widening::new(self.unknowns.tick()), Moment::MAX);
        for round in 1..exact_rounds + MOST_PASSES {
            let faults = self.faults.len();
            let mut exits = self.run_blocks(frame, header, state.clone(), Extent::Round(None))?;
            let mut next = exits.remove(header);
            if let Some(next) = &mut next
                && round >= exact_rounds
            {
                self.mapper.iter_mut().for_each(|mapper| mapper.is_exact = false);
                general_since = general_since.min(self.unknowns.tick());
                self.forget_own_ranges(&state, next, general_since);
                self.widen(&mut state, next, &mut widening);
            }
            let is_stable = widening.changed.is_empty() && !widening.has_changed_variable;
            if round > exact_rounds && next.is_some() && !is_stable {
                self.faults.truncate(faults);
                continue;
            }
            for (target, exit) in exits {
                if !self.leads_only_to_end(frame, target) {
                    self.arrive(&mut all, target, exit);
                }
            }
            match next {
                Some(next) if round < exact_rounds => state = next,
                Some(_) if round == exact_rounds => {}
                _ => return Ok(all),
            }
        }
        Err(Stop::Exhausted)
    }

    /// A range in terms of this round's values means something else in the next.
    fn forget_own_ranges(&self, before: &ProgramState, after: &mut ProgramState, since: Moment) {
        for (id, ..) in before.differences(after) {
            let Some(object) = after.object_mut(id) else { continue };
            for side in [MemorySide::Host, MemorySide::Device] {
                object
                    .side_mut(side)
                    .outdated
                    .retain(|it| it.footprint.latest_change(&self.unknowns) < since);
            }
        }
    }

    fn sum_up(
        &mut self,
        frame: &mut Activation<'a>,
        header: u32,
        mut state: ProgramState,
    ) -> Stepped<Arrivals> {
        if std::mem::take(&mut self.is_chunked)
            && let Some(exits) = self.run_once(frame, header, state.clone())?
        {
            return Ok(exits);
        }
        let start = self.unknowns.tick();
        let mut widening = Widening::new(start);
        let (logged, faults, carried) =
            (self.log.len(), self.faults.len(), &frame.body.blocks[header as usize].carried);
        for _ in 0..MOST_PASSES {
            self.log.truncate(logged);
            self.faults.truncate(faults);
            let (pass_start, mut first) = (self.unknowns.tick(), state.clone());
            let mut round = LoopRound {
                start,
                before: state.variables.clone(),
                first_values: Vec::new(),
                variables: carried,
                test: None,
            };
            carried.iter().for_each(|&variable| self.generalise(&mut first, variable, &mut round));
            let mut exits = self.run_blocks(frame, header, first, Extent::Round(Some(&mut round)))?;
            let Some(mut next) = exits.remove(header) else {
                // There is no second round, so the first one's own values say it all.
                self.log.truncate(logged);
                self.faults.truncate(faults);
                let mut exits = self.run_blocks(frame, header, state, Extent::Round(None))?;
                exits.remove(header);
                return Ok(exits);
            };
            let has_lost_address = self.check_addresses(&mut state, &mut next, carried);
            let mut memory = next.clone();
            memory.variables = state.variables.clone();
            self.widen(&mut state, &memory, &mut widening);
            let was_relied_on =
                widening.changed.iter().any(|id| self.origins[id.0 as usize].last_loaded >= pass_start);
            if !has_lost_address && !was_relied_on {
                self.conclude(frame, &mut exits, round, next, logged);
                return Ok(exits);
            }
        }
        Err(Stop::Exhausted)
    }

    /// For the loop over a thread's chunks, of which the one thread here has only one. None if it goes on after all.
    fn run_once(
        &mut self,
        frame: &mut Activation<'a>,
        header: u32,
        state: ProgramState,
    ) -> Stepped<Option<Arrivals>> {
        let (logged, faults) = (self.log.len(), self.faults.len());
        let mut all = self.run_blocks(frame, header, state, Extent::Round(None))?;
        if let Some(next) = all.remove(header) {
            for (target, exit) in self.run_blocks(frame, header, next, Extent::Round(None))? {
                self.arrive(&mut all, target, exit);
            }
        }
        if all.blocks().any(|block| block == header) {
            self.log.truncate(logged);
            self.faults.truncate(faults);
            return Ok(None);
        }
        Ok(Some(all))
    }

    /// Gives a variable the value that it has in any round. An address is taken to stay in its object.
    fn generalise(&mut self, state: &mut ProgramState, variable: u32, round: &mut LoopRound) {
        let own = self.unknowns.fresh();
        let (general, first) = match state.variables.get(variable).cloned() {
            Some(Datum::Address(address)) => {
                (Datum::Address(Address { offset: own.into(), ..address }), address.offset)
            }
            Some(datum) => (Datum::Number(own.into()), self.number(state, &datum)),
            None => (Datum::Number(own.into()), own.into()),
        };
        state.variables.insert(variable, general);
        round.first_values.push((own, first));
    }

    /// Whether a variable has come to point at another object than the pass took for granted. If it had one, both escape.
    fn check_addresses(
        &mut self,
        state: &mut ProgramState,
        next: &mut ProgramState,
        carried: &[u32],
    ) -> bool {
        let mut has_lost = false;
        for &variable in carried {
            let [before, after] =
                [&*state, next].map(|it| it.variables.get(variable).map(Datum::objects).unwrap_or_default());
            let is_unset = state.variables.get(variable).is_none_or(|datum| datum.as_constant() == Some(0));
            if let Some(Datum::Address(address)) = next.variables.get(variable).filter(|_| is_unset)
                && state.has(address.object)
            {
                let offset = self.unknowns.fresh().into();
                state
                    .variables
                    .insert(variable, Datum::Address(Address { offset, may_be_null: true, ..*address }));
                has_lost = true;
            } else if before != after {
                let objects = [&before[..], &after].concat();
                has_lost |= !before.is_empty()
                    || after.iter().any(|&id| state.object(id).is_some_and(|it| !it.is_exposed));
                self.escape_all(next, objects.clone());
                self.escape_all(state, objects);
                if !before.is_empty() {
                    state.variables.insert(variable, self.unknowns.datum());
                }
            }
        }
        has_lost
    }

    /// Whether the first round goes on. None if this branch is not the loop's test.
    pub fn note_test(
        &mut self,
        round: &mut LoopRound,
        goes_on: &Polynomial,
        exit: (u32, ProgramState),
    ) -> Option<bool> {
        let is_conditional = exit.1.conditions.iter().next().is_some_and(|last| last.taken_at > round.start);
        (round.test.is_none() && !is_conditional && self.unknowns.since(goes_on) > round.start)
            .then_some(())?;
        let at_first = self.unknowns.rewrite(goes_on, round.start, &round.first_values)?;
        let since = self.unknowns.since(&at_first);
        round.test = Some(LoopTest { goes_on: goes_on.clone(), since, log_length: self.log.len(), exit });
        Some(at_first.as_constant() != Some(0))
    }

    /// `next` is the state on the back edge.
    fn conclude(
        &mut self,
        frame: &Activation,
        exits: &mut Arrivals,
        mut round: LoopRound,
        mut next: ProgramState,
        logged: usize,
    ) {
        let number = self.unknowns.fresh();
        let (start, counters) = (round.start, self.counters(&round, &next, number));
        let count = round.test.as_ref().and_then(|test| self.count(&test.goes_on, start, &counters, number));
        let is_dead_end =
            |target: u32| frame.body.blocks.get(target as usize).is_some_and(|block| block.is_dead_end);
        let has_one_exit = exits.blocks().all(is_dead_end);
        for index in logged..self.log.len() {
            let follows_test = round.test.as_ref().filter(|test| index >= test.log_length);
            let last = count
                .as_ref()
                .filter(|_| has_one_exit)
                .and_then(|count| count.plus(-i64::from(follows_test.is_some())));
            let mut sweep = self.log[index].sweep.clone();
            sweep.is_certain &= self.log[index].condition_since < start;
            self.stretch(&mut sweep, &round, &counters, number, last);
            let access = &mut self.log[index];
            (access.sweep, access.condition_since) =
                (sweep, access.condition_since.max(follows_test.map_or(0, |it| it.since)));
        }
        if let Some(LoopTest { exit: (target, mut exit), .. }) = round.test.take() {
            if let Some(count) = count {
                let at_end = |(own, value): &(_, Polynomial)| {
                    Some((
                        *own,
                        value.substitute(|part| {
                            Some(if part == number { count.clone() } else { part.into() })
                        })?,
                    ))
                };
                self.settle_variables(&mut exit, &round, &Vec::from_iter(counters.iter().filter_map(at_end)));
            }
            self.arrive(exits, target, exit);
        }
        // An exit may come before a write that the earlier rounds have made.
        for exit in exits.states_mut() {
            (next.variables, next.conditions) = (exit.variables.clone(), exit.conditions.clone());
            self.join(exit, &next);
        }
    }

    /// The value in round `number` of each variable to which every round adds the same.
    fn counters(&mut self, round: &LoopRound, next: &ProgramState, number: Indeterminate) -> Replacements {
        let counter = |(&(own, ref first), &variable): (&(Indeterminate, Polynomial), &u32)| {
            let (Datum::Number(after) | Datum::Address(Address { offset: after, .. })) =
                next.variables.get(variable)?
            else {
                return None;
            };
            let step = after.subtract(&own.into()).filter(|step| self.unknowns.since(step) < round.start)?;
            Some((own, first.add(&step.multiply(&number.into())?)?))
        };
        round.first_values.iter().zip(round.variables).filter_map(counter).collect()
    }

    /// The value in the first round, and what each round adds to it.
    fn as_affine(
        &mut self,
        value: &Polynomial,
        start: Moment,
        counters: &Replacements,
        number: Indeterminate,
    ) -> Option<(Polynomial, Polynomial)> {
        let (first, step) = self.unknowns.rewrite(value, start, counters)?.split(number)?;
        (self.unknowns.since(&first).max(self.unknowns.since(&step)) < start).then_some((first, step))
    }

    /// How often the test lets the loop go on.
    fn count(
        &mut self,
        goes_on: &Polynomial,
        start: Moment,
        counters: &Replacements,
        number: Indeterminate,
    ) -> Option<Polynomial> {
        let (test, holds) = self.unknowns.as_test(goes_on).map(|(test, holds)| (test.clone(), holds))?;
        let (Meaning::IsNegative(difference) | Meaning::IsZero(difference)) = &test else { return None };
        let (first, step) = self.as_affine(difference, start, counters, number)?;
        let step = step.as_constant().filter(|&step| step != 0 && step != i64::MIN)?;
        let distance = match (matches!(test, Meaning::IsZero(_)), holds) {
            (true, false) => first.scale(-step.signum())?,
            (false, true) if step > 0 => first.scale(-1)?.plus(step - 1)?,
            (false, false) if step < 0 => first.plus(-step)?,
            _ => return None,
        };
        let count = self.unknowns.binary(Operator::Divide, &distance, &step.abs().into());
        self.unknowns.note_size(&count);
        // A count that wraps around is not one that the programmer meant.
        distance.as_constant().is_none_or(|distance| distance >= 0).then_some(count)
    }

    /// `last` is the number of the last round in which the access is made.
    fn stretch(
        &mut self,
        sweep: &mut Sweep,
        round: &LoopRound,
        counters: &Replacements,
        number: Indeterminate,
        last: Option<Polynomial>,
    ) {
        let changes = |value: &Polynomial| self.unknowns.since(value) >= round.start;
        // An inner loop whose bounds change may not run at all in the first round.
        if changes(&sweep.width)
            || sweep.strides.iter().flatten().any(|(stride, last)| changes(stride) || changes(last))
        {
            *sweep = Sweep::anywhere();
        }
        let Some(offset) = sweep.first.clone().filter(changes) else { return };
        match self.as_affine(&offset, round.start, counters, number).zip(last) {
            Some(((first, stride), last)) => {
                sweep.first = Some(first);
                sweep.strides.iter_mut().for_each(|strides| strides.push((stride.clone(), last.clone())));
            }
            None => {
                let first = self.unknowns.rewrite(&offset, round.start, &round.first_values);
                (sweep.first, sweep.strides) =
                    (first.filter(|first| self.unknowns.since(first) < round.start), None);
            }
        }
    }

    /// Puts the counters' last values into the variables that leave the loop.
    fn settle_variables(&mut self, exit: &mut ProgramState, round: &LoopRound, last_values: &Replacements) {
        let start = round.start;
        for (variable, _, datum) in round.before.differences(&exit.variables.clone()) {
            let mut datum = datum.clone();
            if let Datum::Number(value) | Datum::Address(Address { offset: value, .. }) = &mut datum
                && self.unknowns.since(value) >= start
                && let Some(settled) = self.unknowns.rewrite(value, start, last_values)
            {
                *value = settled;
                exit.variables.insert(variable, datum);
            }
        }
    }
}
