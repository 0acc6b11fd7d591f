//! Uses and definitions that disagree, across files and languages.

mod call_mismatch;
mod definition_mismatch;
mod harmless_mismatch;
mod option_mismatch;
mod variable_mismatch;
mod wording;

pub(super) const LINTS: &[super::Lint] = &[
    call_mismatch::LINT,
    variable_mismatch::LINT,
    definition_mismatch::LINT,
    option_mismatch::LINT,
    harmless_mismatch::LINT,
];
