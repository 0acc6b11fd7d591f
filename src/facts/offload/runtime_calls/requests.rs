//! What each call of the runtime does to a trace, and what is noted of it.

use super::api::{self, LaunchStep, RuntimeFunction};
use super::listing::Listing;
use super::traced::{GlobalId, Traced, TracedObject};
use super::tracer::{CallArguments, CallPlace, TraceState, Tracer};
use crate::facts::offload::entry::Registrar;

/// How far a parameter or an array of arguments is taken to reach.
const MOST_ARGUMENT_BYTES: i64 = 512;

/// Two words for the grid, two for the block, and the bytes of dynamic shared memory.
pub(super) type LaunchWords = [Traced; 5];

/// A `<<<...>>>` whose launch is still to come.
#[derive(Clone, PartialEq)]
pub(super) struct PendingLaunch {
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

impl<L: Listing> Tracer<'_, L> {
    pub(super) fn call_runtime(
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
                state.pending = Some(PendingLaunch::new([0, 1, 2, 3, 4].map(word), place));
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
            LaunchStep::Launch => (word(0), [1, 2, 3, 4, 6].map(word), arguments_in(state, word(5))),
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
    pub(super) fn launch_elsewhere(
        &mut self,
        state: &mut TraceState,
        kernel: Traced,
        arguments: &CallArguments,
    ) {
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
