//! Faults of a pass itself.

mod crash;

pub(super) const LINTS: &[super::Lint] = &[crash::LINT];
