//! What a scan finds: first with views of the IR, then as plain data that outlives the passes.

use crate::analysis::ModuleContext;
use crate::llvm::{Instruction, Linkage, Value, quoted};
use crate::model::{Position, Site};

#[derive(Clone, PartialEq)]
pub enum FaultKind {
    NullAccess {
        writes: bool,
    },
    NullCall,
    /// `is_on_one_path` if an `if` around the only assignment leaves the variable unset.
    Undefined {
        used_as: UndefinedUse,
        is_on_one_path: bool,
    },
    /// `is_in_loop` if this is the offset in a loop's last round.
    OutOfBounds {
        writes: bool,
        offset: i64,
        bytes: u64,
        object_bytes: u64,
        is_in_loop: bool,
    },
    Misaligned {
        offset: i64,
        needed: u64,
    },
    ConstantWrite,
    CodeWrite,
    OverlappingCopy {
        bytes: u64,
        distance: u64,
    },
    DivisionByZero,
    DivisionOverflow,
    OversizedShift {
        amount: i64,
        bits: u32,
    },
    VectorIndex {
        index: i64,
        lanes: u32,
    },
    ReturnedLocal,
    TailCalledLocal,
    /// A call or a load of a `blockaddress`.
    BlockAddressUse {
        is_call: bool,
    },
    /// An `indirectbr` that cannot get to any of its destinations.
    BranchToNoBlock,
    NoReturnReturns,
    PureWrite,
    /// A null check that guards code of its own, just after an access through the pointer.
    CheckAfterUse,
    CheckOfNonNull,
    /// Any other null check of a pointer that cannot be null.
    RedundantCheck,
    WaitLoop,
    EndlessLoop,
    ExitByOverflow,
    FallsThrough {
        returns_value: bool,
    },
    /// The passes left a function no way to return, for a cause that no scan found.
    Emptied,
    Odd(Oddity),
}

#[derive(Clone, Copy, PartialEq)]
pub enum UndefinedUse {
    Address,
    Argument,
    Condition,
    Divisor,
}

/// What LLVM's Lint reports, though a correct program may have it.
#[derive(Clone, Copy, PartialEq)]
pub enum Oddity {
    AddressOneOrAllOnes,
    AliasedArgument,
    AllocaOutsideEntry,
    LoadFromFunction,
    Underaligned { known: u64, needed: u64 },
    UndefinedOperands,
    UnnamedFunction,
    UnreachableWithoutEffect,
}

impl FaultKind {
    /// False for what a correct program may have.
    pub fn is_fault(&self) -> bool {
        !matches!(self, Self::Odd(_) | Self::RedundantCheck)
    }

    /// Whether the code does what its programmer meant for as long as no pass acts on it.
    pub fn needs_pass(&self) -> bool {
        use FaultKind::*;
        matches!(
            self,
            CheckAfterUse
                | CheckOfNonNull
                | RedundantCheck
                | WaitLoop
                | EndlessLoop
                | ExitByOverflow
                | Undefined { is_on_one_path: true, .. }
        )
    }
}

/// The change to an instruction which shows that a pass has acted on a fault.
#[derive(Clone, Copy, PartialEq)]
pub enum Trace {
    /// It is erased, or its result, its condition or the value that it stores is made up.
    Removed,
    /// A constant takes its place.
    Folded,
    /// The inliner puts the callee's code in its place.
    Inlined,
    /// It is erased, also in favour of an equal instruction.
    Merged,
    /// The loop pass of this class changes its function.
    ChangedBy(&'static str),
}

#[derive(Clone, Copy)]
pub struct Evidence<'m> {
    pub instruction: Instruction<'m>,
    pub trace: Trace,
}

#[derive(Clone)]
pub struct Suspect<'m> {
    pub kind: FaultKind,
    pub instruction: Instruction<'m>,
    /// The variable, or other object, that the fault is about.
    pub object: Option<Value<'m>>,
    /// The other half of the fault, such as the access that comes before a null check.
    pub counterpart: Option<Instruction<'m>>,
    /// If only some values make the instruction undefined, the outermost call that passes them.
    pub call: Option<Instruction<'m>>,
    pub evidence: Vec<Evidence<'m>>,
}

#[derive(Clone)]
pub struct Fault {
    pub kind: FaultKind,
    pub site: Site,
    /// The global that the fault is about.
    pub symbol: Option<String>,
    /// The object as messages name it, if it has a name.
    pub object: Option<String>,
    pub counterpart: Option<Position>,
    /// If the site is a call, the function that is undefined for its values, and the place in that.
    pub callee: Option<(String, Option<Position>)>,
    /// Whether it was there before the first pass.
    pub is_in_input: bool,
    /// Whether no pass at all had seen the code, not even in an earlier pipeline.
    pub is_as_written: bool,
    /// The first pass that acted on it.
    pub pass: Option<String>,
    /// The first code with an effect that went with it.
    pub lost: Option<Position>,
    /// Whether the passes left its function no way to return.
    pub empties_function: bool,
}

impl<'m> Suspect<'m> {
    pub(super) fn new(kind: FaultKind, instruction: Instruction<'m>) -> Self {
        Self { kind, instruction, object: None, counterpart: None, call: None, evidence: Vec::new() }
    }

    pub(super) fn about(self, object: impl Into<Option<Value<'m>>>) -> Self {
        Self { object: object.into(), ..self }
    }

    pub(super) fn with_counterpart(self, counterpart: impl Into<Option<Instruction<'m>>>) -> Self {
        Self { counterpart: counterpart.into(), ..self }
    }

    pub(super) fn shown_by(mut self, instruction: Instruction<'m>, trace: Trace) -> Self {
        self.evidence.push(Evidence { instruction, trace });
        self
    }

    /// For an instruction that a pass would delete.
    pub(super) fn removable(kind: FaultKind, instruction: Instruction<'m>) -> Self {
        Self::new(kind, instruction).shown_by(instruction, Trace::Removed)
    }

    /// The instruction at which it is reported.
    pub fn anchor(&self) -> Instruction<'m> {
        self.call.unwrap_or(self.instruction)
    }

    pub fn describe(&self, cx: &ModuleContext<'m>) -> Fault {
        // A private global's name is the compiler's, such as `.str`.
        let global = self.object.and_then(Value::as_global);
        let symbol = global.filter(|global| global.linkage() != Linkage::Private);
        let symbol = symbol.map(|global| global.name().into_owned());
        let local = self.object.and_then(Value::as_instruction).map(|slot| slot.local_variable_name());
        let callee = self.call.and(self.instruction.function()).map(|callee| callee.name().into_owned());
        Fault {
            object: symbol.as_deref().or(local.as_deref()).filter(|name| !name.is_empty()).map(quoted),
            symbol: symbol.or(callee.clone()),
            counterpart: self.counterpart.and_then(|other| other.position()),
            callee: callee.map(|name| (name, self.instruction.position())),
            ..Fault::new(self.kind.clone(), cx.site(self.anchor()))
        }
    }
}

impl Fault {
    pub fn new(kind: FaultKind, site: Site) -> Self {
        let (symbol, object, counterpart, callee, pass, lost) = Default::default();
        let (is_in_input, is_as_written, empties_function) = Default::default();
        Self {
            kind,
            site,
            symbol,
            object,
            counterpart,
            callee,
            is_in_input,
            is_as_written,
            pass,
            lost,
            empties_function,
        }
    }

    /// Whether a fault in optimised code may be this one again, or what the passes have made of it.
    pub(super) fn may_have_led_to(&self, later: &Self) -> bool {
        let lines = [self.site.position.as_ref(), self.callee.as_ref().and_then(|(_, at)| at.as_ref())];
        match &later.site.position {
            _ if self.kind.is_fault() != later.kind.is_fault() => false,
            _ if self.site.function == later.site.function => true,
            Some(at) => lines.into_iter().flatten().any(|own| (&own.file, own.line) == (&at.file, at.line)),
            None => std::mem::discriminant(&self.kind) == std::mem::discriminant(&later.kind),
        }
    }
}
