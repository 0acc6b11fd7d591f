//! The kinds of check that a lint can have. The kind tells the driver when to call it, and with what.

use serde::{Deserialize, Serialize};

use super::Rank;
use crate::analysis::ub::{Fault, UbScope};
use crate::analysis::watch::{DanglingHandle, Watch};
use crate::analysis::{BuildOptions, ModuleContext, SourceLanguage};
use crate::backend::Rejection;
use crate::facts::Need;
use crate::link::Program;
use crate::llvm::Topic;
use crate::model::{Finding, Gap, Site};

type ModuleCheck = fn(&ModuleContext, &mut Findings);

pub enum Check {
    /// Runs on each module.
    Module(ModuleCheck),
    /// Looks for a cause on which the backend fails. Where the host's is watched, it runs only if that has failed.
    Cause(ModuleCheck),
    /// As `Cause`, but not on a module that a link will optimise again.
    Final(ModuleCheck),
    /// As `Final`, for a cause that the backend's passes wipe out. Where the host's is watched, it runs
    /// before it and must start no child. A finding then stands if its function fails with this topic.
    Suspicion(Topic, ModuleCheck),
    /// The inner check needs to know what the backend emits, so it runs after the host's, where that is watched.
    Emitted(&'static Check),
    /// As `Final`, after every other check of the module.
    Last(ModuleCheck),
    /// Runs where the value handles on globals are those that the backend will meet.
    Handles(ModuleCheck),
    /// As `Module`. After a crash it runs even if its lint is off, since it may show the cause.
    Hazard(ModuleCheck),
    /// Is offered what the backend rejects. The lint of the first rank that answers reports it.
    Rejection(Rank, for<'m> fn(&ModuleContext<'m>, &Rejection<'m>) -> Option<Finding>),
    /// Runs on what the watch saw passes do. `--watch-only` runs no other check of a module.
    History(fn(&ModuleContext, &Watch, &mut Findings)),
    /// Is offered the undefined behaviour that the module has, or had before its first pass.
    Fault(UbScope, fn(&Fault, SourceLanguage) -> Option<Finding>),
    /// Runs on these facts of all modules. No others are gathered for it.
    Program(&'static [Need], fn(&Program, &mut ProgramFindings)),
    /// As `Program`, but only if some module has a host side or a device side.
    Offload(&'static [Need], fn(&Program, &mut ProgramFindings)),
    /// May change or drop the findings of all lints, once they are in.
    Review(fn(&BuildOptions, &mut Vec<Finding>)),
    /// Describes a global that a pass has erased under an asserting handle.
    DanglingHandle(fn(&Watch, &DanglingHandle) -> Finding),
    /// Describes the crash of a pass.
    PassCrash(fn(&PassCrash) -> Finding),
    /// Describes a gap, if it is of the lint's kind.
    Gap(fn(&Gap) -> Option<Finding>),
}

impl Check {
    /// Whether it waits for the host's backend, where that is watched.
    pub fn follows_backend(&self) -> bool {
        use Check::*;
        matches!(self, Cause(_) | Final(_) | Suspicion(..) | Emitted(_) | Last(_) | Rejection(..))
    }

    /// The facts that it reads.
    pub fn needs(&self) -> &'static [Need] {
        if let Self::Program(needs, _) | Self::Offload(needs, _) = self { needs } else { &[] }
    }

    pub fn ub_scope(&self) -> UbScope {
        if let &Self::Fault(scope, _) = self { scope } else { UbScope::Nothing }
    }

    pub fn inner(&self) -> &Self {
        if let Self::Emitted(inner) = self { inner } else { self }
    }
}

/// What a worker knew when a pass crashed.
#[derive(Serialize, Deserialize)]
pub struct PassCrash {
    pub pass: String,
    pub site: Site,
    pub reason: String,
    /// The findings in the function that the pass was working on.
    pub hazards: Vec<Finding>,
}

/// Collects what a check of one module finds. Its gaps go to the [`ModuleContext`].
#[derive(Default)]
pub struct Findings(pub Vec<Finding>);

impl Findings {
    pub(super) fn add(&mut self, finding: Finding) {
        self.0.push(finding);
    }
}

/// Collects what a check of the program finds, each with its index in [`Program::units`].
#[derive(Default)]
pub struct ProgramFindings {
    pub findings: Vec<(usize, Finding)>,
    pub gaps: Vec<(usize, Gap)>,
}

impl ProgramFindings {
    pub(super) fn add_in(&mut self, unit: usize, finding: Finding) {
        self.findings.push((unit, finding));
    }

    pub(super) fn gap_in(&mut self, unit: usize, gap: Gap) {
        self.gaps.push((unit, gap));
    }
}
