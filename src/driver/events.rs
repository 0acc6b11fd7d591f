//! What must be reported at once, in the middle of a pipeline or of a crash.

use super::program::from_source;
use super::{Driver, Options, Scope};
use crate::analysis::watch::{DanglingHandle, Watch};
use crate::analysis::{Compilation, ModuleContext, Proof};
use crate::facts::Source;
use crate::lints::{self, Check, PassCrash};
use crate::llvm::{Module, isolate};
use crate::model::{Finding, Gap, Report};
use crate::sys::{Child, Task};

impl Driver<'_> {
    pub fn dangling_handle(&self, source: &Source, watch: &Watch, event: &DanglingHandle) -> Report {
        let mut report = Report::default();
        for &(lint, check) in &self.checks {
            if let Check::DanglingHandle(describe) = check {
                self.add(&mut report, from_source(source, self.claim(lint, describe(watch, event))));
            }
        }
        report
    }

    pub fn pass_crash(&self, crash: &PassCrash) -> Vec<Finding> {
        let describe = |&(lint, check)| {
            if let &Check::PassCrash(describe) = check {
                Some(self.claim(lint, describe(crash)))
            } else {
                None
            }
        };
        self.checks.iter().filter_map(describe).collect()
    }

    /// For a module that a failure may have left half changed.
    pub fn lint_in_child(&self, module: Module, compilation: Compilation, source: &Source) -> Report {
        const WHAT: &str = "the code that the crash was in";
        let lint =
            || self.lint_alone(&ModuleContext::new(module, &self.options.build, compilation), source.clone());
        let look = |child: &Child| child.on_fresh_stack(lint).map_err(|error| error.to_string());
        let gap = match isolate::run(Task::new("look for the cause of a failure", 60), look) {
            Ok(Ok(report)) => return report,
            Ok(Err(cause)) => Gap::failure(WHAT, cause),
            Err(failure) => failure.gap(WHAT),
        };
        let mut report = Report::default();
        self.add_gap(&mut report, source, &gap);
        report
    }

    /// For a crash handler: the findings and the hazards in the function at hand.
    pub fn post_mortem(
        options: &Options,
        module: Module,
        compilation: Compilation,
        source: &Source,
    ) -> Vec<Finding> {
        let hazards =
            lints::all().filter(|lint| lint.checks.iter().any(|check| matches!(check, Check::Hazard(_))));
        let mut options = options.with_warnings(hazards);
        (options.build.confirm, options.build.proof) = (false, Proof::Nothing);
        let driver = Driver::new(&options, Scope::AllButHandles);
        let report = driver.lint_in_child(module, compilation, source);
        let is_in_focus = |finding: &Finding| {
            compilation.focus.is_none_or(|name| finding.site.function.as_deref() == Some(name))
        };
        report.findings.into_iter().filter(|finding| finding.gap.is_some() || is_in_focus(finding)).collect()
    }
}
