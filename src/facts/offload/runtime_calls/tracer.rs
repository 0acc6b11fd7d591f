//! Propagates constants through a function and the small functions that it calls, and notes each call
//! of the runtime. A value counts as known only if it is the same on all paths.

use rustc_hash::FxHashSet;

use super::api::{self, LaunchStep, RuntimeFunction};
use super::listing::{Listing, TraceAbandoned, TraceOutcome};
use super::memory::TracedMemory;
use super::traced::{GlobalId, Traced, TracedObject};
use crate::facts::offload::entry::Registrar;

/// Without optimisation, nvcc puts four functions between a launch and the runtime.
pub(super) const MOST_DEPTH: usize = 7;
/// The instructions that may be traced below each call of the function being traced.
const STEPS_PER_CALL: usize = 4000;
const MOST_ROUNDS: usize = 20;
/// How far a parameter or an array of arguments is taken to reach.
const MOST_ARGUMENT_BYTES: i64 = 512;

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

    fn five(&self, indices: [usize; 5]) -> LaunchWords {
        indices.map(|index| self.word(index))
    }
}

/// Two words for the grid, two for the block, and the bytes of dynamic shared memory.
pub(super) type LaunchWords = [Traced; 5];

/// A `<<<...>>>` whose launch is still to come.
#[derive(Clone, PartialEq)]
struct PendingLaunch {
    words: LaunchWords,
    place: CallPlace,
    arguments: Vec<TracedArgument>,
    /// Whether a stub has taken it up.
    is_popped: bool,
}

impl PendingLaunch {
    fn new(words: LaunchWords, place: CallPlace) -> Self {
        Self { words, place, arguments: Vec::new(), is_popped: false }
    }
}

#[derive(Clone, Default)]
pub(super) struct TraceState {
    pub memory: TracedMemory,
    pending: Option<PendingLaunch>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct TracedArgument {
    /// None if another file has the stub.
    pub index: Option<usize>,
    /// The object that holds the argument, if it starts there.
    pub slot: Option<TracedObject>,
    /// The globals that it points into, each with the pointer's offset.
    pub addresses: Vec<(u64, GlobalId)>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum RuntimeRequest {
    Register { registrar: &'static Registrar, words: Vec<Traced> },
    Symbol { function: GlobalId, symbol: Traced, bytes: Option<u64>, offset: Option<u64> },
    Launch { kernel: Traced, words: LaunchWords, arguments: Vec<TracedArgument> },
    OptIn { kernel: Traced, bytes: Option<u64> },
    Handle { handle: GlobalId, kernel: GlobalId },
}

pub(super) struct RuntimeEvent {
    pub request: RuntimeRequest,
    pub place: CallPlace,
    /// The call in the function being traced that led there.
    pub first_call: CallPlace,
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
    calls: Vec<CallPlace>,
    steps_left: usize,
    events: Vec<RuntimeEvent>,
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
                        known.1 = (known.0.meet(&state), known.1.meet(result)).1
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
            (Traced::Address(TracedObject::Global(_), _), Some(bytes @ ..=MOST_ARGUMENT_BYTES)) => {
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

    fn call_runtime(
        &mut self,
        state: &mut TraceState,
        (function, known): (GlobalId, RuntimeFunction),
        arguments: &CallArguments,
        place: CallPlace,
    ) -> Traced {
        use RuntimeFunction::*;
        const MAX_DYNAMIC_SHARED_MEMORY_SIZE: u64 = 8;
        let (word, place) = (|index| arguments.word(index), self.outside_wrappers(place));
        match known {
            Launching(step) => return self.step_launch(state, step, arguments, place),
            GetKernel => {
                state.memory.erase(word(0), 8);
                if let Some((handle, kernel)) = word(0).as_global().zip(word(1).as_global()) {
                    self.note(RuntimeRequest::Handle { handle, kernel }, place);
                }
            }
            SetAttribute
                if word(1).low(32).as_number().is_some_and(|it| it != MAX_DYNAMIC_SHARED_MEMORY_SIZE) => {}
            SetAttribute => self
                .note(RuntimeRequest::OptIn { kernel: word(0), bytes: word(2).low(32).as_number() }, place),
            SetDriverAttribute => {
                self.note(RuntimeRequest::OptIn { kernel: Traced::UNKNOWN, bytes: None }, place)
            }
            Symbol { symbol, length } => {
                let [bytes, offset] = [0, 1].map(|past| word(length? + past).as_number());
                self.note(RuntimeRequest::Symbol { function, symbol: word(symbol), bytes, offset }, place);
                state.memory.clobber();
            }
            Register(registrar) => {
                self.note(RuntimeRequest::Register { registrar, words: arguments.words.clone() }, place)
            }
            Writes { length } => {
                let bytes =
                    length.map_or(Some(8), |length| word(length).as_signed(64).filter(|&bytes| bytes >= 0));
                state.memory.erase(word(0), bytes.unwrap_or(i64::MAX));
            }
            Harmless => {}
        }
        Traced::UNKNOWN
    }

    /// The steps before the launch itself are taken to succeed.
    fn step_launch(
        &mut self,
        state: &mut TraceState,
        step: LaunchStep,
        arguments: &CallArguments,
        place: CallPlace,
    ) -> Traced {
        let (word, success) = (|index| arguments.word(index), Traced::number(0));
        let unknown = || PendingLaunch::new([Traced::UNKNOWN; 5], place);
        let (kernel, words, passed) = match step {
            LaunchStep::PushConfiguration => {
                state.pending = Some(PendingLaunch::new(arguments.five([0, 1, 2, 3, 4]), place));
                return success;
            }
            LaunchStep::PopConfiguration => {
                state.pending.iter_mut().for_each(|pending| pending.is_popped = true);
                (0..).zip([12, 12, 8, 8]).for_each(|(index, bytes)| state.memory.erase(word(index), bytes));
                return success;
            }
            LaunchStep::SetUpArgument => {
                let mut pending = state.pending.take().unwrap_or_else(unknown);
                pending.arguments.push(argument_at(state, pending.arguments.len(), word(0)));
                state.pending = Some(PendingLaunch { is_popped: true, ..pending });
                return success;
            }
            LaunchStep::Launch => (word(0), arguments.five([1, 2, 3, 4, 6]), arguments_in(state, word(5))),
            LaunchStep::LaunchWithStructure => {
                let fields = [(0, 8), (8, 4), (12, 8), (20, 4), (24, 8)];
                let words = fields.map(|(offset, bytes)| self.load(state, word(0).plus(offset), bytes));
                (word(1), words, arguments_in(state, word(2)))
            }
            LaunchStep::LaunchConfigured => {
                let pending = state.pending.get_or_insert_with(unknown);
                pending.is_popped = true;
                (word(0), pending.words, pending.arguments.clone())
            }
        };
        let written = state.pending.take().filter(|pending| pending.is_popped);
        let (words, place) = written.map_or((words, place), |pending| (pending.words, pending.place));
        self.note(RuntimeRequest::Launch { kernel, words, arguments: passed }, place);
        Traced::UNKNOWN
    }

    /// A call that follows a `<<<...>>>` and cannot be entered may be that of another file's stub.
    fn launch_elsewhere(&mut self, state: &mut TraceState, kernel: Traced, arguments: &CallArguments) {
        const REGISTER_WORDS: usize = 6;
        let Some(PendingLaunch { words, place, .. }) = state.pending.take() else { return };
        let addresses =
            arguments.words.iter().take(REGISTER_WORDS).filter_map(|&word| Some((0, global_of(word)?)));
        let arguments = vec![TracedArgument { index: None, slot: None, addresses: addresses.collect() }];
        self.note(RuntimeRequest::Launch { kernel, words, arguments }, place);
    }

    fn note(&mut self, request: RuntimeRequest, place: CallPlace) {
        let first_call = self.calls.first().copied().unwrap_or(place);
        self.events.push(RuntimeEvent { request, place, first_call });
    }

    /// The call that the programmer wrote.
    fn outside_wrappers(&self, place: CallPlace) -> CallPlace {
        let is_written = |call: &CallPlace| !api::is_wrapper(&self.listing.describe(call.function).name);
        std::iter::once(place).chain(self.calls.iter().rev().copied()).find(is_written).unwrap_or(place)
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

fn global_of(value: Traced) -> Option<GlobalId> {
    if let Traced::Address(TracedObject::Global(global), _) = value { Some(global) } else { None }
}

fn arguments_in(state: &TraceState, array: Traced) -> Vec<TracedArgument> {
    let pointers =
        state.memory.addresses_in(array, MOST_ARGUMENT_BYTES).filter(|(offset, _)| offset % 8 == 0);
    pointers.map(|(offset, pointer)| argument_at(state, offset as usize / 8, pointer)).collect()
}

fn argument_at(state: &TraceState, index: usize, pointer: Traced) -> TracedArgument {
    let addresses = state.memory.addresses_in(pointer, MOST_ARGUMENT_BYTES);
    TracedArgument {
        index: Some(index),
        slot: if let Traced::Address(object, Some(0)) = pointer { Some(object) } else { None },
        addresses: addresses.filter_map(|(offset, value)| Some((offset as u64, global_of(value)?))).collect(),
    }
}
