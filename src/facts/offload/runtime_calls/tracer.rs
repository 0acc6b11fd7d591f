//! Propagates constants through a function and the small functions that it calls, and notes each call
//! of the runtime. A value counts as known only if it is the same on all paths.

use rustc_hash::FxHashSet;

use super::api::{self, RuntimeFunction};
use super::listing::{Listing, TraceAbandoned, TraceOutcome};
use super::memory::TracedMemory;
use super::requests::{PendingLaunch, RuntimeEvent};
use super::traced::{GlobalId, Traced, TracedObject};

/// Without optimisation, nvcc puts four functions between a launch and the runtime.
pub(super) const MOST_DEPTH: usize = 7;
/// The instructions that may be traced below each call of the function being traced.
const STEPS_PER_CALL: usize = 4000;
const MOST_ROUNDS: usize = 20;
/// A longer copy from a constant is not followed.
const MOST_COPIED_BYTES: i64 = 512;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct CallPlace {
    pub function: GlobalId,
    /// The instruction, as its listing knows it.
    pub call: usize,
}

#[derive(Default)]
pub(super) struct CallArguments {
    pub words: Vec<Traced>,
    /// The stack pointer of machine code.
    pub stack: Option<Traced>,
}

impl CallArguments {
    pub fn word(&self, index: usize) -> Traced {
        self.words.get(index).copied().unwrap_or(Traced::UNKNOWN)
    }
}

#[derive(Clone, Default)]
pub(super) struct TraceState {
    pub memory: TracedMemory,
    pub pending: Option<PendingLaunch>,
}

/// What a listing keeps beside memory, from block to block.
pub(super) trait RegisterFile: Clone + PartialEq {
    fn meet(&mut self, other: &Self);
}

/// Where a block leads.
pub(super) enum BlockEnd<R> {
    Next(Vec<(usize, R)>),
    Return(Traced),
}

pub(super) struct Tracer<'l, L> {
    pub listing: &'l L,
    /// The functions that are worth entering.
    relevant: &'l FxHashSet<GlobalId>,
    /// The calls that have been entered.
    pub calls: Vec<CallPlace>,
    steps_left: usize,
    pub events: Vec<RuntimeEvent>,
}

impl TraceState {
    /// The answer says whether anything has changed.
    fn meet(&mut self, other: &Self) -> bool {
        let (before, loses_launch) =
            (self.memory.clone(), self.pending.is_some() && self.pending != other.pending);
        self.memory.meet(&other.memory);
        self.pending.take_if(|_| loses_launch);
        loses_launch || before != self.memory
    }
}

impl<'l, L: Listing> Tracer<'l, L> {
    /// Nothing is known of the function's arguments.
    pub fn trace(
        listing: &'l L,
        relevant: &'l FxHashSet<GlobalId>,
        function: GlobalId,
    ) -> Result<Vec<RuntimeEvent>, TraceAbandoned> {
        let mut tracer = Self { listing, relevant, calls: Vec::new(), steps_left: 0, events: Vec::new() };
        let stack = Some(Traced::Address(TracedObject::Stack, Some(0)));
        L::run(&mut tracer, function, &CallArguments { words: Vec::new(), stack }, TraceState::default())?;
        Ok(tracer.events)
    }

    pub fn depth(&self) -> usize {
        self.calls.len()
    }

    pub fn spend(&mut self, steps: usize) -> Result<(), TraceAbandoned> {
        if self.depth() > 0 {
            self.steps_left = self.steps_left.checked_sub(steps).ok_or(TraceAbandoned)?;
        }
        Ok(())
    }

    /// Runs the blocks in reverse postorder until what is known at their starts settles.
    pub fn settle<R: RegisterFile>(
        &mut self,
        order: &[usize],
        entry: (R, TraceState),
        mut run: impl FnMut(&mut Self, usize, R, &mut TraceState) -> Result<BlockEnd<R>, TraceAbandoned>,
    ) -> TraceOutcome {
        let count = order.iter().max().map_or(1, |last| last + 1);
        let (mut starts, earlier_events) = (vec![None; count], self.events.len());
        starts[0] = Some(entry);
        for _ in 0..MOST_ROUNDS {
            self.events.truncate(earlier_events);
            let (mut is_passed, mut is_settled) = (vec![false; count], true);
            let mut exit: Option<(TraceState, Traced)> = None;
            for &block in order {
                is_passed[block] = true;
                let Some((registers, mut state)) = starts[block].clone() else { continue };
                match (run(self, block, registers, &mut state)?, &mut exit) {
                    (BlockEnd::Return(result), None) => exit = Some((state, result)),
                    (BlockEnd::Return(result), Some(known)) => {
                        known.0.meet(&state);
                        known.1 = known.1.meet(result);
                    }
                    (BlockEnd::Next(edges), _) => {
                        for (next, registers) in edges {
                            is_settled &= !(arrive(&mut starts[next], registers, &state) && is_passed[next]);
                        }
                    }
                }
            }
            if is_settled {
                return Ok(exit);
            }
        }
        Err(TraceAbandoned)
    }

    /// At most eight bytes.
    pub fn load(&self, state: &TraceState, address: Traced, bytes: i64) -> Traced {
        let Traced::Address(TracedObject::Global(global), Some(offset)) = address else {
            return state.memory.load(address, bytes);
        };
        let changing = if offset == 0 { Traced::ContentOf(global) } else { Traced::UNKNOWN };
        self.listing.read_constant(global, offset, bytes).unwrap_or(changing).low(8 * bytes as u32)
    }

    pub fn copy(&self, state: &mut TraceState, to: Traced, from: Traced, length: Traced) {
        let bytes = length.as_signed(64).filter(|&bytes| bytes >= 0);
        match (from, bytes) {
            (_, None) => state.memory.erase(to, i64::MAX),
            (Traced::Address(TracedObject::Global(_), _), Some(bytes @ ..=MOST_COPIED_BYTES)) => {
                for offset in (0..bytes).step_by(8) {
                    let part = (bytes - offset).min(8);
                    state.memory.store(to.plus(offset), part, self.load(state, from.plus(offset), part));
                }
            }
            (_, Some(bytes)) => state.memory.copy(to, from, bytes),
        }
    }

    /// The result, or None if the call does not return.
    pub fn call(
        &mut self,
        state: &mut TraceState,
        callee: Traced,
        arguments: &CallArguments,
        place: CallPlace,
    ) -> Option<Traced> {
        let Some(function) = callee.as_global() else {
            if let Traced::ContentOf(_) = callee {
                self.launch_elsewhere(state, callee, arguments);
            }
            state.memory.clobber();
            return Some(Traced::UNKNOWN);
        };
        let description = self.listing.describe(function);
        if let Some(known) = RuntimeFunction::named(&description.name) {
            return Some(self.call_runtime(state, (function, known), arguments, place));
        }
        let constructs_dim3 = api::constructs_dim3(&description.name);
        let has_news = state.pending.is_some() || arguments.words.iter().any(|word| word.is_informative());
        if (api::is_helper(&description.name) || (has_news && self.relevant.contains(&function)))
            && let Ok(result) = self.enter(state, function, arguments, place, constructs_dim3)
        {
            return result;
        }
        if constructs_dim3 {
            state.memory.erase(arguments.word(0), 12);
        } else if !description.is_defined || api::is_stub(&description.name) {
            self.launch_elsewhere(state, callee, arguments);
        }
        state.memory.clobber();
        Some(Traced::UNKNOWN)
    }

    fn enter(
        &mut self,
        state: &mut TraceState,
        function: GlobalId,
        arguments: &CallArguments,
        place: CallPlace,
        constructs_dim3: bool,
    ) -> Result<Option<Traced>, TraceAbandoned> {
        let is_recursive = self.calls.iter().chain([&place]).any(|call| call.function == function);
        if is_recursive || self.depth() == MOST_DEPTH || !self.listing.has_body(function) {
            return Err(TraceAbandoned);
        }
        if self.depth() == 0 {
            self.steps_left = STEPS_PER_CALL;
        }
        let (mut inner, earlier_events) = (state.clone(), self.events.len());
        inner.memory.is_constructing_dim3 = constructs_dim3;
        self.calls.push(place);
        let outcome = L::run(self, function, arguments, inner);
        self.calls.pop();
        let Some((mut after, result)) = outcome.inspect_err(|_| self.events.truncate(earlier_events))? else {
            return Ok(None);
        };
        after.memory.leave(self.depth(), arguments.stack.unwrap_or(Traced::UNKNOWN));
        after.memory.exposed_from = state.memory.exposed_from;
        after.memory.is_constructing_dim3 = state.memory.is_constructing_dim3;
        *state = after;
        Ok(Some(result))
    }
}

/// The answer says whether what is known at the block's start has changed.
fn arrive<R: RegisterFile>(
    start: &mut Option<(R, TraceState)>,
    mut registers: R,
    state: &TraceState,
) -> bool {
    let Some((known_registers, known_state)) = start else {
        return start.replace((registers, state.clone())).is_none();
    };
    registers.meet(known_registers);
    let has_changed = registers != *known_registers;
    *known_registers = registers;
    known_state.meet(state) || has_changed
}
