//! The agreement between the host and the device sides of an offload program.

mod missing_symbol;
mod one_sided_variable;
mod requires_mismatch;
mod size_mismatch;
mod unmapped_variable;
pub(super) mod wording;

pub(super) const LINTS: &[super::Lint] = &[
    missing_symbol::LINT,
    unmapped_variable::LINT,
    one_sided_variable::LINT,
    size_mismatch::LINT,
    requires_mismatch::LINT,
];
