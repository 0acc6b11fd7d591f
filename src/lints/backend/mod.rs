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

pub use asm_label::labels;
pub use failure::merge_confirmations;

use super::{Findings, Lint};
use crate::backend::{Cause, Rejection, Symptom};
use crate::report::{Finding, Trace, quoted};
use crate::subject::Subject;

pub const LINTS: &[Lint] = &[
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

/// Reports each rejection that `describe` takes on, adding its place and LLVM's words.
pub fn report_rejections<'m>(
    subject: &Subject<'m>,
    findings: &mut Findings,
    describe: impl Fn(&Rejection<'m>) -> Option<Finding>,
) {
    for rejection in subject.forecast().rejections.iter().filter(|_| subject.is_final()) {
        let Some(mut finding) = describe(rejection) else { continue };
        finding.symbol.get_or_insert_with(|| rejection.subject_name());
        finding.help = help_for_unknown_processor(subject, rejection).or(finding.help);
        findings.add(
            finding
                .at(subject.site_in(*rejection.function, rejection.instruction))
                .note(format!("LLVM: {}", rejection.reason))
                .blame(rejection.instruction.and_then(|call| subject.setting.history?.author(call)))
                .fails_in([rejection.function.name()])
                .trace(Trace::Code(Symptom::Rejected(rejection.cause.clone()))),
        );
    }
}

/// LLVM falls back on a processor with next to no features, so advice about features would mislead.
fn help_for_unknown_processor(subject: &Subject, rejection: &Rejection) -> Option<String> {
    let may_be_cause = matches!(rejection.cause, Cause::MissingFeature(_) | Cause::Type | Cause::Operation);
    let cpu = rejection.function.string_attribute("target-cpu")?;
    (may_be_cause && !subject.triple().knows_cpu(&cpu)).then(|| {
        format!(
            "this LLVM has no processor {} for {}: compile for one that `llc -mcpu=help` lists",
            quoted(&cpu),
            subject.triple().text
        )
    })
}

/// The processor that the function is compiled for, or else the triple.
fn processor(subject: &Subject, rejection: &Rejection) -> String {
    let own = rejection.function.string_attribute("target-cpu");
    let cpu =
        own.or_else(|| Some(subject.backend.default_cpu())).filter(|cpu| !cpu.is_empty() && cpu != "generic");
    cpu.map_or_else(|| subject.triple().text.clone(), std::borrow::Cow::into_owned)
}
