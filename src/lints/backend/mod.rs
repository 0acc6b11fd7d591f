//! Functions that the backend rejects, with one lint for each cause.

mod argument_limit;
mod asm_label;
mod asm_register;
mod calling_convention;
mod dynamic_alloca;
mod failure;
mod forbidden_call;
mod foreign_intrinsic;
mod frame_size;
mod missing_feature;
mod processor;
mod shared_memory;
mod sync_scope;
mod tail_call;
mod unsupported_operation;
mod unsupported_type;

use super::Lint;
use crate::analysis::ModuleContext;
use crate::backend::{Backend, Rejection};
use crate::llvm::{Type, TypeKind};

pub(super) const LINTS: &[Lint] = &[
    processor::LINT,
    foreign_intrinsic::LINT,
    missing_feature::LINT,
    unsupported_type::LINT,
    unsupported_operation::LINT,
    calling_convention::LINT,
    argument_limit::LINT,
    tail_call::LINT,
    forbidden_call::LINT,
    sync_scope::LINT,
    dynamic_alloca::LINT,
    frame_size::LINT,
    shared_memory::LINT,
    asm_register::LINT,
    asm_label::LINT,
    failure::LINT,
];

/// Whether some targets have no way to compute with the type, or to pass it.
fn is_unusual(ty: Type) -> bool {
    use TypeKind::*;
    matches!(
        ty.kind(),
        RareFloat { .. } | X86Float | ScalableVector | TargetSpecific | Integer { bits: 65.. }
    )
}

/// The processor that the function is compiled for, or else the triple.
fn processor(cx: &ModuleContext, rejection: &Rejection) -> String {
    let own = rejection.function.string_attribute("target-cpu");
    let cpu = own
        .or_else(|| Some(Backend::of(cx).processor().cpu.into()))
        .filter(|cpu| !cpu.is_empty() && cpu != "generic");
    let triple = &cx.triple().text;
    match cpu {
        None => triple.clone(),
        // BPF and SPARC have only versions, such as `v2`, which say nothing alone.
        Some(cpu) if cpu.len() <= 2 => format!("{} {cpu}", triple.split('-').next().unwrap_or(triple)),
        Some(cpu) => cpu.into_owned(),
    }
}
