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
mod shared_memory;
mod sync_scope;
mod tail_call;
mod unsupported_operation;
mod unsupported_type;

use super::Lint;
use crate::analysis::ModuleContext;
use crate::backend::{Backend, Rejection};
use crate::llvm::{Type, TypeKind, quoted};

pub(super) const LINTS: &[Lint] = &[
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

/// LLVM falls back on a processor with next to no features, so advice about features would mislead.
fn help_unless_processor_is_unknown(cx: &ModuleContext, rejection: &Rejection, help: &str) -> String {
    match rejection.function.string_attribute("target-cpu").filter(|cpu| !cx.triple().knows_cpu(cpu)) {
        Some(cpu) => format!(
            "this LLVM has no processor {} for {}: compile for one that `llc -mcpu=help` lists",
            quoted(&cpu),
            cx.triple().text
        ),
        None => help.to_owned(),
    }
}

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
    let cpu =
        own.or_else(|| Some(Backend::of(cx).default_cpu())).filter(|cpu| !cpu.is_empty() && cpu != "generic");
    cpu.map_or_else(|| cx.triple().text.clone(), std::borrow::Cow::into_owned)
}
