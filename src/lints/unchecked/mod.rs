//! What irlint could not check.

mod failure;
mod input;

use crate::model::{BlameMethod, Finding, Gap};

pub(super) const LINTS: &[super::Lint] = &[failure::LINT, input::LINT];

fn finding(gap: &Gap) -> Finding {
    let finding = Finding::new(gap.message()).at(gap.site.clone()).blame_by(BlameMethod::Known);
    Finding { help: gap.cure.clone(), gap: Some(gap.kind), ..finding }
}
