//! What must be reported at once, in the middle of a pipeline or of a crash.

use super::program::from_source;
use super::{Driver, Options, Scope};
use crate::analysis::watch::{DanglingHandle, Watch};
use crate::analysis::{Compilation, ModuleContext};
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

    /// For a crash handler: the findings and the hazards in the function at hand. The module may be
    /// half changed, so a child process looks at it.
    pub fn post_mortem(
        options: &Options,
        module: Module,
        compilation: Compilation,
        source: &Source,
    ) -> Vec<Finding> {
        const WHAT: &str = "the code that the crash was in";
        let hazards =
            lints::all().filter(|lint| lint.checks.iter().any(|check| matches!(check, Check::Hazard(_))));
        let mut options = options.with_warnings(hazards);
        options.build.confirm = false;
        let driver = Driver::new(&options, Scope::AllButHandles);
        let lint =
            || driver.lint_alone(&ModuleContext::new(module, &options.build, compilation), source.clone());
        let look = |child: &Child| child.on_fresh_stack(lint).map_err(|error| error.to_string());
        let result = isolate::run(Task::new("look for the cause of a crash", 30), look);
        let mut report = Report::default();
        match result {
            Ok(Ok(found)) => report = found,
            Ok(Err(cause)) => driver.add_gap(&mut report, source, &Gap::failure(WHAT, cause)),
            Err(failure) => driver.add_gap(&mut report, source, &failure.gap(WHAT)),
        }
        let is_in_focus = |finding: &Finding| {
            compilation.focus.is_none_or(|name| finding.site.function.as_deref() == Some(name))
        };
        report.findings.into_iter().filter(|finding| finding.gap.is_some() || is_in_focus(finding)).collect()
    }
}
