//! Lints a module at each step of a replay.

use std::rc::Rc;

use super::{Driver, ModuleResult, Options, Scope};
use crate::analysis::{Compilation, ModuleContext, Proof, Stage};
use crate::blame::Examiner;
use crate::facts::Source;
use crate::llvm::{MachineView, Module};
use crate::model::{Finding, Report};

/// Takes the module as a replay has it, together with the others as they ended up.
pub struct StepExaminer<M> {
    pub options: Options,
    pub stage: Stage,
    pub opt_level: u32,
    pub source: Source,
    /// The rest of the program, and the module's place among them.
    pub others: Vec<Rc<M>>,
    pub place: usize,
    /// Whether the pipeline's target machine is a host's, whose options count.
    pub is_in_host: bool,
}

impl Options {
    /// With only the lints of these findings.
    pub fn for_replay(&self, findings: &[Finding]) -> Self {
        let lints: Vec<_> = findings.iter().map(|finding| finding.lint.as_str()).collect();
        let mut options = self.only(&lints);
        (options.build.confirm, options.build.proof) = (false, Proof::Nothing);
        options
    }
}

impl AsRef<Self> for ModuleResult {
    fn as_ref(&self) -> &Self {
        self
    }
}

impl<M: AsRef<ModuleResult>> Examiner for StepExaminer<M> {
    fn context<'m>(&'m self, module: Module<'m>, host: Option<MachineView<'m>>) -> ModuleContext<'m> {
        let (opt_level, host_machine) = (self.opt_level, host.filter(|_| self.is_in_host));
        ModuleContext::new(
            module,
            &self.options.build,
            Compilation { opt_level, host_machine, ..Compilation::at(self.stage) },
        )
    }

    fn findings(&self, cx: &ModuleContext) -> Report {
        let driver = Driver::new(&self.options, Scope::AllButHandles);
        let now = driver.examine(cx, self.source.clone());
        let mut results: Vec<_> = self.others.iter().map(|other| M::as_ref(other)).collect();
        results.insert(self.place, &now);
        let mut report = driver.conclude(&results);
        report.findings.retain(|finding| finding.module == self.place);
        report.gaps.retain(|gap| gap.module == self.place);
        report
    }
}
