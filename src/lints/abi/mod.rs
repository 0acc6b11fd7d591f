//! Uses and definitions that disagree, across files and languages.

mod call_mismatch;
mod definition_mismatch;
mod harmless_mismatch;
mod option_mismatch;
mod variable_mismatch;
mod wording;

use crate::model::{Finding, family};

pub(super) const LINTS: &[super::Lint] = &[
    call_mismatch::LINT,
    variable_mismatch::LINT,
    definition_mismatch::LINT,
    option_mismatch::LINT,
    harmless_mismatch::LINT,
];

/// Drops this family's findings about a symbol that this other lint has reported in the same module.
fn yield_to(lint: &str, findings: &mut Vec<Finding>) {
    let key = |finding: &Finding| (finding.module, finding.symbol.clone());
    let told: Vec<_> = findings.iter().filter(|finding| finding.lint == lint).map(key).collect();
    findings.retain(|finding| family(&finding.lint) != "abi" || !told.contains(&key(finding)));
}
