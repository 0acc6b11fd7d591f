//! What a module shows of the tools that it has been through.

use super::MergeRecord;
use crate::llvm::{FULL_LTO_MODULE, Global, Module};

/// Whether passes have had the module, as far as it shows. rustc has passes of its own, on MIR.
pub fn looks_optimised(module: Module) -> bool {
    // A linker's full LTO, unlike the command's, takes the mark off every definition.
    let is_from_linker = || module.source_file() == FULL_LTO_MODULE && !MergeRecord::is_in(module);
    module.globals().any(Global::is_locally_unnamed) || is_from_rustc(module) || is_from_linker()
}

pub(super) fn is_from_rustc(module: Module) -> bool {
    module.producers().any(|producer| producer.contains("rustc"))
}
