//! `!omp_offload.info`: the list of kernels and variables that both sides of a file get.

use super::entry::VIRTUAL_TABLE;
use super::names::{REGION_PREFIX, Region};
use crate::llvm::Module;

pub(super) enum Row {
    Kernel(String),
    Variable(String),
}

/// Whether it has a row that is neither a kernel's nor a variable's.
pub(super) fn has_unknown_row(module: Module) -> bool {
    module
        .named_metadata("omp_offload.info")
        .any(|row| !matches!(row.operand(0).and_then(|kind| kind.value()?.as_integer()), Some(0 | 1)))
}

pub fn rows(module: Module<'_>) -> impl Iterator<Item = Row> {
    module.named_metadata("omp_offload.info").filter_map(|row| {
        let number = |index| row.operand(index)?.value()?.as_integer();
        let text = |index| row.operand(index).map(|text| text.string().into_owned());
        match number(0)? {
            // For a constructor, clang 15 and 16 give the whole name as the parent.
            0 if text(3)?.starts_with(REGION_PREFIX) => text(3).map(Row::Kernel),
            0 => {
                // Clang 15 has no count before the last field.
                let count = number(6).and(number(5)).unwrap_or(0);
                Some(Row::Kernel(Region::symbol(number(1)?, number(2)?, &text(3)?, number(4)?, count)))
            }
            1 if number(2) != Some(VIRTUAL_TABLE) => text(1).map(Row::Variable),
            _ => None,
        }
    })
}
