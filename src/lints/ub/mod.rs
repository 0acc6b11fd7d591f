//! Undefined behaviour that is certain once its code is reached, and the code that passes delete for it.

mod block_address;
mod constant_write;
mod deleted_loop;
mod deleted_loop_exit;
mod deleted_null_check;
mod division;
mod falls_through;
mod misaligned_access;
mod noreturn_returns;
mod null_pointer;
mod out_of_bounds;
mod overlapping_copy;
mod oversized_shift;
mod pure_write;
mod redundant_null_check;
mod stack_address;
mod undefined_value;
mod unusual;
mod vector_index;
mod wording;

pub(super) const LINTS: &[super::Lint] = &[
    null_pointer::LINT,
    undefined_value::LINT,
    out_of_bounds::LINT,
    misaligned_access::LINT,
    constant_write::LINT,
    overlapping_copy::LINT,
    division::LINT,
    oversized_shift::LINT,
    vector_index::LINT,
    stack_address::LINT,
    block_address::LINT,
    noreturn_returns::LINT,
    pure_write::LINT,
    deleted_null_check::LINT,
    redundant_null_check::LINT,
    deleted_loop::LINT,
    deleted_loop_exit::LINT,
    falls_through::LINT,
    unusual::LINT,
];
