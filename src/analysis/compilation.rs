//! How a module is being compiled: all that is known beyond its IR.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::watch::Watch;
use super::{BackendRun, Ban};
use crate::llvm::{MachineView, Module, Processor, Triple};
use crate::object::Provided;

/// Where the module is on its way to the backend.
#[derive(Clone, Copy, PartialEq, Eq, Debug, serde::Serialize, serde::Deserialize)]
pub enum Stage {
    /// A link will optimise it again, and may remove or supply anything.
    BeforeLink,
    /// Meant for LTO, but judged as it is: what only the backend would mind is a warning.
    Provisional,
    /// A pipeline's last clean-up passes come next, then the backend.
    NearlyFinal,
    Final,
}

impl Stage {
    /// For a module that no link has optimised: its flags say whether it is meant for one.
    pub fn of(module: Module) -> Self {
        match Self::is_for_lto(module) {
            _ if Self::is_offload_bitcode(module) => Self::BeforeLink,
            true if Triple::new(&module.triple()).is_gpu() => Self::BeforeLink,
            true => Self::Provisional,
            false => Self::Final,
        }
    }

    /// The flags stay on a module that has been through LTO.
    pub fn is_for_lto(module: Module) -> bool {
        // For Apple's linker clang sets no flag, so only the file's name tells `-flto` from `-emit-llvm`.
        let is_apple_object =
            || module.identifier().ends_with(".o") && Triple::new(&module.triple()).format == "macho";
        ["ThinLTO", "EnableSplitLTOUnit"].iter().any(|flag| module.flag(flag).is_some()) || is_apple_object()
    }

    /// OpenMP's device code meets its runtime and its libraries in a link, whatever the pipeline.
    pub fn is_offload_bitcode(module: Module) -> bool {
        module.flag("openmp-device").is_some()
    }
}

/// Which forecasts must be borne out by a compile of the whole module.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Proof {
    /// For the steps of a replay, whose findings only tell when a fault appeared.
    Nothing,
    #[default]
    Rejections,
    /// For a second look, once it is known that no other module supplies a symbol.
    RejectionsAndReferences,
}

/// What the options say about the build.
#[derive(Clone, Default)]
pub struct BuildOptions {
    pub triple: Option<String>,
    pub cpu: String,
    pub features: String,
    pub freestanding: bool,
    pub provided: Provided,
    pub bans: Rc<[Ban]>,
    pub confirm: bool,
    pub proof: Proof,
    /// Whether the module is linted alone, so that other files may define what its programmer calls.
    pub is_one_module: bool,
    /// Whether the linker is known to be lld, which defines some symbols that others do not.
    pub is_in_lld: bool,
    /// Whether `--wrap` runs the build, so that the real link is judged.
    pub is_wrapped: bool,
    /// The library functions whose every call must be known, along with the whole call graph.
    pub tracked_symbols: Rc<FxHashSet<String>>,
}

impl BuildOptions {
    pub fn processor(&self) -> Processor<'_> {
        Processor { cpu: &self.cpu, added_features: &self.features, ..Processor::default() }
    }
}

/// The host's own backend, where irlint watches it and so forecasts nothing.
#[derive(Clone, Copy)]
pub enum HostBackend<'m> {
    Unwatched,
    Follows,
    /// Its passes have changed the module's IR.
    Ran(&'m BackendRun),
}

#[derive(Clone, Copy)]
pub struct Compilation<'m> {
    pub stage: Stage,
    /// The backend's optimisation level, from 0 to 3.
    pub opt_level: u32,
    pub host_machine: Option<MachineView<'m>>,
    pub host_backend: HostBackend<'m>,
    pub history: Option<&'m Watch>,
    /// Whether the check stands in a pipeline, so that other passes may come before any backend.
    pub passes_may_follow: bool,
    /// How many containers of device images the host's driver has just made for this module.
    pub fresh_containers: usize,
    /// Whether the module stays as it is for as long as its facts are kept, so that they can be read on demand.
    pub outlasts_facts: bool,
    /// The one function whose findings are wanted. A lint may use this to save work.
    pub focus: Option<&'m str>,
}

impl Compilation<'_> {
    /// For IR of which nothing else is known.
    pub fn at(stage: Stage) -> Self {
        Self {
            stage,
            opt_level: 2,
            host_machine: None,
            host_backend: HostBackend::Unwatched,
            history: None,
            passes_may_follow: false,
            fresh_containers: 0,
            outlasts_facts: false,
            focus: None,
        }
    }
}
