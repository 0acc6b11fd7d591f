//! Sorts the backend's rejections by cause, so that each has its lint.

use serde::{Deserialize, Serialize};

use super::{Outcome, Probe};
use crate::llvm::{Attribute, Instruction, Opcode, Triple, Type, TypeKind, isolate};

#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Cause {
    ArgumentLimit,
    AssemblyRegister,
    CallingConvention,
    DynamicAlloca,
    ForbiddenCall,
    ForeignIntrinsic(String),
    FrameSize,
    /// The library function, or the intrinsic where the target has no name for one.
    MissingLibcall(String),
    MissingFeature(String),
    SyncScope(String),
    TailCall,
    ThreadLocal(String),
    Type,
    Operation,
}

/// What a probe of a piece of code shows.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Symptom {
    Calls(String),
    Rejected(Cause),
}

impl Symptom {
    pub fn all(probe: Probe, outcome: &Outcome, triple: &Triple) -> Vec<Self> {
        let calls = outcome.undefined().iter().cloned().map(Self::Calls);
        calls
            .chain(outcome.rejection().map(|reason| Self::Rejected(Cause::of(probe, reason, triple))))
            .collect()
    }
}

impl Cause {
    pub fn of(probe: Probe, reason: &str, triple: &Triple) -> Self {
        match probe {
            Probe::Frame(_, bytes) if bytes > 0 && reason.contains("stack") => Self::FrameSize,
            Probe::Signature(_) if reason.contains("attribute") || reason.contains("Segmented") => {
                Self::Operation
            }
            Probe::Signature(function) => {
                Self::of_signature(function.value_type(), function.calling_convention(), reason)
            }
            _ => probe
                .instruction()
                .map_or(Self::Operation, |instruction| Self::of_operation(instruction, reason, triple)),
        }
    }

    fn of_signature(signature: Type, convention: u32, reason: &str) -> Self {
        if reason.contains("stack arguments")
            || reason.contains("arguments on stack")
            || reason.contains("too many arguments")
        {
            Self::ArgumentLimit
        } else if convention != 0 && reason.to_lowercase().contains("conv")
            || signature.is_variadic() && reason.contains("variadic")
        {
            Self::CallingConvention
        } else if convention == 0 || signature.parts().iter().any(|part| is_unusual(*part)) {
            Self::Type
        } else {
            Self::CallingConvention
        }
    }

    fn of_operation(instruction: Instruction, reason: &str, triple: &Triple) -> Self {
        let intrinsic = instruction.callee().filter(|callee| callee.is_intrinsic());
        let name = intrinsic.map(|callee| callee.name().into_owned());
        let thread_local = instruction
            .inputs()
            .filter_map(|input| input.as_global())
            .find(|global| global.is_thread_local());
        if instruction.inline_assembly().is_some() {
            return Self::AssemblyRegister;
        }
        if instruction.is_must_tail() && reason.contains("tail") {
            return Self::TailCall;
        }
        if reason.contains("dontcall-error") {
            return Self::ForbiddenCall;
        }
        if let Some(name) =
            name.clone().filter(|_| intrinsic.is_some_and(|callee| callee.is_target_intrinsic()))
        {
            let is_own = name.split('.').nth(1) == Some(triple.family);
            return if is_own { Self::MissingFeature(name) } else { Self::ForeignIntrinsic(name) };
        }
        if let Some(variable) = thread_local {
            return Self::ThreadLocal(variable.name().into_owned());
        }
        if reason.contains("scope") && !instruction.sync_scope().is_empty() {
            return Self::SyncScope(instruction.sync_scope().into_owned());
        }
        if instruction.opcode() == Opcode::LLVMAlloca
            || name.as_deref().is_some_and(|name| name.starts_with("llvm.stack"))
        {
            return Self::DynamicAlloca;
        }
        let is_math =
            intrinsic.is_some_and(|callee| callee.has(Attribute::Speculatable)) && has_floats(instruction);
        let speaks_of_call =
            ["libcall", "library call", "built-in function", "external symbol", "unsupported call"]
                .iter()
                .any(|words| reason.contains(words));
        let is_ordinary_call = instruction.called().is_some() && intrinsic.is_none();
        if !is_ordinary_call && (speaks_of_call || (is_math && triple.lacks_runtime())) {
            let in_quotes =
                reason.split(['\'', '"']).nth(1).filter(|word| !word.is_empty() && !word.contains(' '));
            return Self::MissingLibcall(
                in_quotes
                    .map(str::to_owned)
                    .or(name)
                    .unwrap_or_else(|| instruction.opcode_name().into_owned()),
            );
        }
        match instruction.call_signature() {
            Some((signature, convention)) if is_ordinary_call && !reason.contains("reserved") => {
                Self::of_signature(signature, convention, reason)
            }
            _ if instruction.inputs().chain([*instruction]).any(|value| is_unusual(value.ty())) => Self::Type,
            _ => Self::Operation,
        }
    }
}

fn has_floats(instruction: Instruction) -> bool {
    let is_float = |ty: Type| ty.kind().is_float() || ty.parts().iter().any(|part| part.kind().is_float());
    instruction.inputs().any(|input| is_float(input.ty()))
}

fn is_unusual(ty: Type) -> bool {
    use TypeKind::*;
    matches!(
        ty.kind(),
        RareFloat { .. } | X86Float | ScalableVector | TargetSpecific | Integer { bits: 65.. }
    )
}

/// LLVM's message without what speaks of our copy, or differs from run to run.
pub fn tidy(reason: &str) -> String {
    const LONGEST: usize = 200;
    if isolate::is_assertion(reason) {
        return reason.to_owned();
    }
    let reason = reason.trim_start_matches("<unknown>:0: ").trim_start_matches("error: ");
    let reason = reason.rsplit_once(": error: ").map_or(reason, |(_, message)| message);
    let is_address = |word: &&str| word.starts_with("0x") && word.len() > 10;
    let words = reason.split_whitespace().filter(|word| !is_address(word) && !word.contains("irlint_"));
    words.collect::<Vec<_>>().join(" ").chars().take(LONGEST).collect()
}
