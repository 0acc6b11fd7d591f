//! The agreement between the host and the device sides of an offload program, and the data that passes between them.

mod host_pointer;
mod idle_update;
mod mapping;
mod missing_symbol;
mod not_present;
mod one_sided_variable;
mod requires_mismatch;
mod section_bounds;
mod size_mismatch;
mod stale_data;
mod uninitialised_data;
mod unmapped_variable;
pub(super) mod wording;

pub(super) const LINTS: &[super::Lint] = &[
    missing_symbol::LINT,
    unmapped_variable::LINT,
    one_sided_variable::LINT,
    size_mismatch::LINT,
    requires_mismatch::LINT,
    stale_data::LINT,
    uninitialised_data::LINT,
    host_pointer::LINT,
    not_present::LINT,
    section_bounds::LINT,
    idle_update::LINT,
];
