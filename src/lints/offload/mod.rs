//! The agreement between the host and the device sides of an offload program, and the data that passes between them.

mod dynamic_shared_memory;
mod host_only_region;
mod host_pointer;
mod idle_update;
mod invalid_symbol;
mod launch_shape;
mod mapping;
mod memory_limit;
mod missing_symbol;
mod not_present;
mod one_sided_variable;
mod parameter_mismatch;
mod requires_mismatch;
mod section_bounds;
mod shadow_address;
mod size_mismatch;
mod stale_data;
mod symbol_overrun;
mod unfilled_constant;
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
    host_only_region::LINT,
    invalid_symbol::LINT,
    symbol_overrun::LINT,
    shadow_address::LINT,
    unfilled_constant::LINT,
    parameter_mismatch::LINT,
    launch_shape::LINT,
    dynamic_shared_memory::LINT,
    memory_limit::LINT,
];
