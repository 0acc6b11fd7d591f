//! Faults of a pass itself.

mod crash;

pub const LINTS: &[super::Lint] = &[crash::LINT];
