//! `!omp_offload.info`: the list of kernels and variables that both sides of a file get.

use super::entry::VIRTUAL_TABLE;
use super::names::{REGION_PREFIX, Region};
use crate::llvm::{Metadata, Module};

const KERNEL: u64 = 0;
const VARIABLE: u64 = 1;

pub(super) enum Row {
    Kernel(String),
    Variable(String),
}

/// Whether it has a row that is neither a kernel's nor a variable's.
pub(super) fn has_unknown_row(module: Module) -> bool {
    module.named_metadata("omp_offload.info").any(|row| !matches!(kind(row), Some(KERNEL | VARIABLE)))
}

pub fn rows(module: Module<'_>) -> impl Iterator<Item = Row> {
    module.named_metadata("omp_offload.info").filter_map(Row::of)
}

/// Spelling the names of the kernels would take far longer.
pub fn variables(module: Module<'_>) -> impl Iterator<Item = String> {
    let rows = module.named_metadata("omp_offload.info").filter(|&row| kind(row) == Some(VARIABLE));
    rows.filter_map(|row| if let Row::Variable(name) = Row::of(row)? { Some(name) } else { None })
}

fn kind(row: Metadata) -> Option<u64> {
    row.operand(0)?.value()?.as_integer()
}

impl Row {
    fn of(row: Metadata) -> Option<Self> {
        let number = |index| row.operand(index)?.value()?.as_integer();
        let text = |index| row.operand(index).map(|text| text.string());
        match kind(row)? {
            // For a constructor, clang 15 and 16 give the whole name as the parent.
            KERNEL if text(3)?.starts_with(REGION_PREFIX) => Some(Row::Kernel(text(3)?.into())),
            KERNEL => {
                // Clang 15 has no count before the last field.
                let count = number(6).and(number(5)).unwrap_or(0);
                Some(Row::Kernel(Region::symbol(number(1)?, number(2)?, &text(3)?, number(4)?, count)))
            }
            VARIABLE if number(2) != Some(VIRTUAL_TABLE) => Some(Row::Variable(text(1)?.into())),
            _ => None,
        }
    }
}
