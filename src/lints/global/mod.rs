//! Globals that dangle, clash, or cannot be emitted.

mod backend_erased;
mod dangling_handle;
mod dangling_reference;
mod symbol_clash;
mod unemittable;

pub(super) const LINTS: &[super::Lint] = &[
    dangling_handle::LINT,
    backend_erased::LINT,
    dangling_reference::LINT,
    unemittable::LINT,
    symbol_clash::LINT,
];
