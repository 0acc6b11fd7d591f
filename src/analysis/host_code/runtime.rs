//! The calls of the OpenMP runtime that lowering looks into.

use rustc_hash::{FxHashMap, FxHashSet};

use super::LAUNCHERS;
use crate::llvm::{Function, Instruction, Module, Opcode, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum RuntimeEntry {
    Launch,
    /// That of a `target data`, `enter data`, `exit data` or `update` directive.
    MoveData,
    /// It gives a thread its part of a loop, whose counter has this size.
    StaticSchedule {
        bytes: u32,
    },
}

/// The arguments of a [`RuntimeEntry::StaticSchedule`] that are addresses.
pub(super) mod schedule {
    pub const IS_LAST: u32 = 3;
    pub const LOWER: u32 = 4;
    pub const UPPER: u32 = 5;
    pub const STRIDE: u32 = 6;
}

#[derive(Default)]
pub(super) struct RuntimeEntries<'m> {
    by_function: FxHashMap<Value<'m>, RuntimeEntry>,
    with_constructs: FxHashSet<Function<'m>>,
}

impl RuntimeEntry {
    fn of(function: Function) -> Option<Self> {
        let name = function.name();
        match name.strip_prefix("__kmpc_for_static_init_").map(|ty| ty.trim_end_matches('u')) {
            Some("4") => Some(Self::StaticSchedule { bytes: 4 }),
            Some("8") => Some(Self::StaticSchedule { bytes: 8 }),
            _ if LAUNCHERS.contains(&&*name) => Some(Self::Launch),
            _ => (name.starts_with("__tgt_target_data_") && name.ends_with("_mapper"))
                .then_some(Self::MoveData),
        }
    }

    /// The arguments that are addresses of lists, which the runtime reads and does not keep.
    pub fn lists(self) -> std::ops::Range<u32> {
        match self {
            Self::Launch => 5..6,
            Self::MoveData => 3..9,
            Self::StaticSchedule { .. } => 0..0,
        }
    }
}

impl<'m> RuntimeEntries<'m> {
    pub fn new(module: Module<'m>) -> Self {
        let mut this = Self::default();
        for function in module.functions().filter(|function| function.is_declaration()) {
            let Some(entry) = RuntimeEntry::of(function) else { continue };
            this.by_function.insert(**function, entry);
            let calls =
                function.users().filter(|_| !entry.lists().is_empty()).filter_map(Value::as_instruction);
            this.with_constructs.extend(calls.filter_map(Instruction::function));
        }
        this
    }

    pub fn called_by(&self, call: Instruction<'m>) -> Option<RuntimeEntry> {
        self.by_function.get(&call.called()?).copied()
    }

    /// Whether the function hands the runtime any list.
    pub fn has_constructs(&self, function: Function<'m>) -> bool {
        self.with_constructs.contains(&function)
    }
}

pub(super) fn is_launch(call: Instruction) -> bool {
    call.callee().is_some_and(|callee| LAUNCHERS.iter().any(|name| callee.is_named(name)))
}

/// Inside `distribute`, clang's loop for `schedule(static, 1)` only adds the stride to its counter.
pub(super) fn ignores_upper_bound(schedule: Instruction) -> bool {
    let is_load = |user: Value| user.as_instruction().is_some_and(|it| it.opcode() == Opcode::LLVMLoad);
    schedule.inputs().count() > schedule::UPPER as usize
        && schedule.operand(schedule::UPPER).is_some_and(|bound| !bound.users().any(is_load))
}
