//! Reads the options, and runs the lints that they turn on: first on each module, then on the facts
//! of all modules together. It knows no lint by name, and neither a host nor a command line.

mod baseline;
mod events;
mod examiner;
mod module;
mod options;
mod program;
mod proof;

use crate::analysis::ub::UbScope;
use crate::analysis::{BuildOptions, ModuleContext, Proof};
use crate::facts::{Allowances, Need, Source, SourceFile};
use crate::lints::{self, Check, Lint};
use crate::model::render::Renderer;
use crate::model::{Finding, Level, Report};
pub use baseline::{Coverage, apply_baseline};
pub use examiner::StepExaminer;
pub use module::ModuleResult;
pub use options::{Options, find_config};

/// Under `--wrap`, it names a file that the plugin in the linker creates when it reports an error.
pub const ERROR_MARK_VARIABLE: &str = "IRLINT_ERROR_MARK";

/// Which checks apply at this point of a compile.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    /// Passes still to come may release value handles.
    AllButHandles,
    /// The rest has been checked already.
    OnlyHandles,
    /// The host's backend comes next and is watched, so the checks that need it wait.
    BeforeBackend,
    /// Those that waited.
    AfterBackend,
}

/// The checks that are to run, and the facts that they need.
pub struct Driver<'o> {
    options: &'o Options,
    checks: Vec<(&'static Lint, &'static Check)>,
    needs: Vec<Need>,
    /// What [`Self::suspicions`] gave before the host's backend ran.
    pub suspicions: Vec<Finding>,
}

impl<'o> Driver<'o> {
    pub fn new(options: &'o Options, scope: Scope) -> Self {
        let applies = |check: &Check| match check {
            // Gaps are described at any level, since the command sums up those that are allowed.
            Check::Gap(_) | Check::PassCrash(_) => true,
            Check::Review(_) | Check::Suspicion(..)
                if matches!(scope, Scope::BeforeBackend | Scope::AfterBackend) =>
            {
                true
            }
            _ if scope == Scope::AfterBackend => check.follows_backend(),
            _ if scope == Scope::BeforeBackend => {
                !check.follows_backend() && !matches!(check, Check::Handles(_))
            }
            Check::History(_) | Check::DanglingHandle(_) => scope != Scope::OnlyHandles,
            _ if options.watch_only => false,
            Check::Handles(_) => scope != Scope::AllButHandles,
            _ => scope != Scope::OnlyHandles,
        };
        let mut checks = Vec::with_capacity(lints::all().map(|lint| lint.checks.len()).sum());
        for lint in lints::all() {
            let is_on = options.level(lint) > Level::Allow;
            for check in lint.checks {
                if (is_on || matches!(check, Check::Gap(_))) && applies(check) {
                    checks.push((lint, check.inner()));
                }
            }
        }
        let mut needs = vec![Need::of::<Allowances>(), Need::of::<SourceFile>()];
        for need in checks.iter().flat_map(|(_, check)| check.needs()) {
            if !needs.contains(need) {
                needs.push(*need);
            }
        }
        Self { options, checks, needs, suspicions: Vec::new() }
    }

    pub fn needs(&self) -> &[Need] {
        &self.needs
    }

    /// The names of the lints that are on and that read this fact.
    pub fn lints_needing(&self, need: Need) -> Vec<&'static str> {
        let readers = self.checks.iter().filter(|(_, check)| check.needs().contains(&need));
        readers.map(|(lint, _)| lint.info.name).collect()
    }

    /// The findings of one module, taken as the whole input.
    pub fn lint_alone(&self, cx: &ModuleContext, source: Source) -> Report {
        let report = self.conclude(&[&self.examine(cx, source.clone())]);
        if cx.backend_run().is_some() || !report.findings.iter().any(Finding::has_unproven_reference) {
            return report;
        }
        let build = BuildOptions { proof: Proof::RejectionsAndReferences, ..cx.build.clone() };
        self.conclude(&[&self.examine(&ModuleContext::new(cx.module, &build, cx.compilation), source)])
    }

    /// Gives a finding its lint's name and level.
    fn claim(&self, lint: &Lint, finding: Finding) -> Finding {
        Finding {
            lint: lint.info.name.to_owned(),
            level: self.options.level(lint).min(finding.level),
            ..finding
        }
    }
}

impl Options {
    /// What a scan for undefined behaviour must look for, to serve the lints that are on.
    pub fn ub_scope(&self) -> UbScope {
        let scope_of = |lint: &Lint| lint.checks.iter().map(Check::ub_scope).max();
        let wanted = lints::all().filter_map(|lint| {
            scope_of(lint).filter(|&scope| scope > UbScope::Nothing && self.level(lint) > Level::Allow)
        });
        wanted.max().filter(|_| !self.watch_only).unwrap_or(UbScope::Nothing)
    }
}

pub fn renderer() -> Renderer {
    Renderer { lints: lints::all().map(|lint| lint.info).collect(), demangle: crate::llvm::readable }
}
