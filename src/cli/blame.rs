//! Replays a module's pipeline in a worker, to find the pass behind each finding.

use std::rc::Rc;

use super::load::time_to_process;
use super::worker::{CheckedModule, Job, Worker, options_for};
use crate::analysis::watch::Watch;
use crate::analysis::{Compilation, ModuleContext, Stage};
use crate::blame::{Examiner, Replay};
use crate::driver::{Driver, Options, Scope};
use crate::llvm::{Context, Module};
use crate::model::{Finding, GapKind, Report};
use crate::object::Payload;
use crate::sys::{Child, panics};

/// How many times as long as the pipeline a replay may take, since it lints as it goes.
const REPLAY_COST: u32 = 30;

impl Worker<'_> {
    /// The pass to blame for each finding, or why that is unknown. `program` has the module at
    /// `own`, and its companions.
    pub fn blame(
        &self,
        child: &Child,
        job: Job,
        program: &[Rc<CheckedModule>],
        own: usize,
        findings: &[Finding],
    ) -> Result<Vec<Option<String>>, String> {
        panics::inject("replay");
        let parts = self.parts(child, job.input);
        let payload = parts.get(job.part.unwrap_or(0)).map(|part| &part.payload);
        let content = payload.and_then(Payload::ir).ok_or("the file has changed")?;
        let run = |earlier: Option<Replay>| {
            let context = Context::new(child);
            let is_bitcode = matches!(payload, Some(Payload::Bitcode(_)));
            let (mut module, target) = self
                .loader
                .load(child, &context, content, is_bitcode)
                .map_err(|problem| problem.to_string())?;
            child.set_time_limit(time_to_process(content).saturating_mul(REPLAY_COST));
            let replay = Rc::new(earlier.unwrap_or_else(|| {
                let lints: Vec<_> = findings.iter().map(|finding| finding.lint.as_str()).collect();
                let mut options = options_for(&self.options, &target).only(&lints);
                options.build.confirm = false;
                let (stage, opt_level) = (self.loader.stage(module.view()), self.loader.level());
                let examiner = StepExaminer { options, stage, opt_level, program: program.to_vec(), own };
                Replay::new(Box::new(examiner), module.view(), findings, program[own].steps)
            }));
            let failure_of_watch = |_: Module, watch: Option<&Watch>| {
                watch?.gaps().into_iter().find(|gap| gap.kind == GapKind::Failure)
            };
            let gap = self.loader.optimise(
                child,
                &mut module,
                &target,
                Rc::downgrade(&replay) as _,
                |_| (),
                failure_of_watch,
            );
            match gap
                .map_err(|problem| problem.to_string())?
                .map(|gap| gap.cause)
                .or_else(|| replay.failure())
            {
                Some(cause) => Err(cause),
                None => Ok(Rc::into_inner(replay).expect("the watch holds it only weakly")),
            }
        };
        let mut replay = run(None)?;
        if replay.narrow() {
            replay = run(Some(replay))?;
        }
        Ok(findings.iter().map(|finding| replay.culprit(finding)).collect())
    }
}

/// Lints the module as a replay has it, together with the others as they ended up.
struct StepExaminer {
    options: Options,
    stage: Stage,
    opt_level: u32,
    program: Vec<Rc<CheckedModule>>,
    own: usize,
}

impl Examiner for StepExaminer {
    fn context<'m>(&'m self, module: Module<'m>) -> ModuleContext<'m> {
        ModuleContext::new(
            module,
            &self.options.build,
            Compilation { opt_level: self.opt_level, ..Compilation::at(self.stage) },
        )
    }

    fn findings(&self, module: Module) -> Report {
        let driver = Driver::new(&self.options, Scope::AllButHandles);
        let now =
            driver.examine(&self.context(module), self.program[self.own].result.facts[0].source.clone());
        let mut results: Vec<_> = self.program.iter().map(|checked| &checked.result).collect();
        results[self.own] = &now;
        let mut report = driver.conclude(&results);
        report.findings.retain(|finding| finding.module == self.own);
        report.gaps.retain(|gap| gap.module == self.own);
        report
    }
}
