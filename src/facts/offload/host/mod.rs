//! The host side of one file.

mod calls;
mod launches;
mod mappings;
pub(super) mod registrations;
mod transfers;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::entry::{OffloadKind, Registrations};
use super::table;
use crate::analysis::ModuleContext;
use crate::llvm::Linkage;
use crate::model::Gap;
pub use launches::Launch;
pub use transfers::{Purpose, Transfer};

#[derive(Default, Serialize, Deserialize)]
pub struct Host {
    pub source_file: String,
    pub registrations: Registrations,
    /// Whether its device code is linked with that of other files. None if it does not show.
    pub is_relocatable: Option<bool>,
    /// The `declare target` variables, also those that get no entry.
    pub listed: Vec<String>,
    /// The variables that no other file can name.
    pub statics: Vec<String>,
    /// By their names.
    pub pointers: BTreeMap<String, Pointer>,
    pub launches: Vec<Launch>,
    /// None for machine code, which does not show them.
    pub transfers: Option<Vec<Transfer>>,
}

/// The pointer by which device code reaches a variable, and where this file's mappings set it.
#[derive(Serialize, Deserialize)]
pub struct Pointer {
    pub variable: String,
    pub is_static: bool,
    pub mapped: MappedLaunches,
}

/// The launches during which a variable may be mapped.
#[derive(Default, Serialize, Deserialize)]
pub struct MappedLaunches {
    pub kernels: Vec<String>,
    /// Those that another file, or a call through a pointer, can lead to.
    pub all_exposed: bool,
    pub all: bool,
}

/// Whether the function is the program's body, which nothing else calls.
pub fn is_main(function: &str) -> bool {
    matches!(function, "main" | "_QQmain")
}

/// What a symbol of the host's says about `-fgpu-rdc`. Each file registers its own image without it.
pub(super) fn tells_relocatable(name: &str, is_local: bool) -> Option<bool> {
    match name {
        "__cudaRegisterFatBinary" => Some(false),
        _ if name.starts_with("__cudaRegisterLinkedBinary") => Some(true),
        _ => name.starts_with("__hip_gpubin_handle").then_some(!is_local),
    }
}

impl Host {
    pub fn gather(cx: &ModuleContext) -> Option<Self> {
        let module = cx.module;
        let (registrations, _) = registrations::read(module);
        if let Some(gap) = registrations.gap() {
            cx.gap(gap);
        }
        if registrations.entries.is_empty()
            && registrations.requires.is_none()
            && module.flag("openmp").is_none()
        {
            return None;
        }
        let calls = calls::read(module);
        for call in
            calls.iter().filter(|call| !call.is_complete && !call.bases.is_some_and(|bases| bases.is_zero()))
        {
            let gap = Gap::input(
                "the clauses of a construct",
                "their lists are built at run time, as for `nowait`",
            );
            cx.gap(gap.at(cx.site(call.instruction)));
        }
        let statics = module.variables().filter(|variable| variable.linkage() == Linkage::Internal);
        // The linker reads a table of entries, and finishes the images that are embedded.
        let awaits_link = module.named_metadata("llvm.embedded.objects").next().is_some()
            || module.variables().any(|variable| OffloadKind::of_section(&variable.section()).is_some());
        Some(Self {
            source_file: module.source_file().into_owned(),
            registrations,
            is_relocatable: module
                .globals()
                .find_map(|global| tells_relocatable(&global.name(), global.is_local()))
                .or(awaits_link.then_some(true)),
            listed: table::variables(module).collect(),
            statics: statics.map(|variable| variable.name().into_owned()).collect(),
            pointers: mappings::pointers(cx, &calls),
            launches: calls.iter().filter_map(launches::read).collect(),
            transfers: Some(transfers::read(cx, &calls)),
        })
    }
}
