//! Faults of a pass itself.

pub mod crash;

pub const LINTS: &[super::Lint] = &[crash::LINT];
