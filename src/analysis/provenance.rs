//! What a module shows of the tools that it has been through.

use serde::{Deserialize, Serialize};

use super::{MergeRecord, ModuleContext};
use crate::llvm::{FULL_LTO_MODULE, Function, Global, Module};

/// Whether passes have had the module, as far as it shows. rustc has passes of its own, on MIR.
pub fn looks_optimised(module: Module) -> bool {
    // A linker's full LTO, unlike the command's, takes the mark off every definition.
    let is_from_linker = || module.source_file() == FULL_LTO_MODULE && !MergeRecord::is_in(module);
    module.globals().any(Global::is_locally_unnamed)
        || SourceLanguage::of(module) == SourceLanguage::Rust
        || is_from_linker()
}

/// The compiler writes one function for each OpenMP reduction, and six more on a GPU. They hold no code of the
/// programmer's: the construct's own body calls a declared combiner too.
pub(super) fn is_reduction_helper(function: Function, is_on_gpu: bool) -> bool {
    function.is_local()
        && match is_on_gpu {
            true => {
                function.name_starts_with("_omp_reduction_")
                    || function.name_ends_with("$reduction$reduction_func")
            }
            false => function.name_ends_with(".omp.reduction.reduction_func"),
        }
}

#[derive(Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub enum SourceLanguage {
    /// Or C++.
    C,
    Fortran,
    Rust,
    #[default]
    Unknown,
}

impl SourceLanguage {
    /// A module that was joined from several languages counts as the one whose IR says the least.
    pub(super) fn of(module: Module) -> Self {
        [("rustc", Self::Rust), ("flang", Self::Fortran), ("clang", Self::C)]
            .into_iter()
            .find(|(name, _)| module.producers().any(|producer| producer.contains(name)))
            .map_or(Self::Unknown, |(_, language)| language)
    }
}

impl ModuleContext<'_> {
    pub fn language(&self) -> SourceLanguage {
        SourceLanguage::of(self.module)
    }
}
