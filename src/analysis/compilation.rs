//! How a module is being compiled: all that is known beyond its IR.

use std::rc::Rc;

use rustc_hash::FxHashSet;

use super::watch::Watch;
use crate::llvm::{MachineView, Module, Processor, Triple};
use crate::object::Provided;

/// Where the module is on its way to the backend.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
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
        ["ThinLTO", "EnableSplitLTOUnit"].iter().any(|flag| module.flag(flag).is_some())
    }

    /// OpenMP's device code meets its runtime and its libraries in a link, whatever the pipeline.
    pub fn is_offload_bitcode(module: Module) -> bool {
        module.flag("openmp-device").is_some()
    }
}

/// What the options say about the build.
#[derive(Clone, Default)]
pub struct BuildOptions {
    pub triple: Option<String>,
    pub cpu: String,
    pub features: String,
    pub freestanding: bool,
    pub provided: Provided,
    pub confirm: bool,
    /// The library functions whose every call must be known, along with the whole call graph.
    pub tracked_symbols: Rc<FxHashSet<String>>,
}

impl BuildOptions {
    pub fn processor(&self) -> Processor<'_> {
        Processor { cpu: &self.cpu, features: &self.features }
    }
}

#[derive(Clone, Copy)]
pub struct Compilation<'m> {
    pub stage: Stage,
    /// The backend's optimisation level, from 0 to 3.
    pub opt_level: u32,
    pub host_machine: Option<MachineView<'m>>,
    pub history: Option<&'m Watch>,
    /// Whether the check stands in a pipeline, so that other passes may come before any backend.
    pub passes_may_follow: bool,
    /// The one function whose findings are wanted. A lint may use this to save work.
    pub focus: Option<&'m str>,
}

impl Compilation<'_> {
    /// For IR of which nothing else is known.
    pub fn at(stage: Stage) -> Self {
        Self { stage, opt_level: 2, host_machine: None, history: None, passes_may_follow: false, focus: None }
    }
}
