//! Replays a module's pipeline in a worker, to find the pass behind each finding.

use super::worker::{Examined, Job, Worker, options_for};
use crate::analysis::{self};
use crate::backend::Backend;
use crate::facts::libcalls::Demand;
use crate::input::Payload;
use crate::llvm::isolate::Child;
use crate::llvm::{Module, Triple};
use crate::options::Options;
use crate::report::Finding;
use crate::subject::{Setting, Stage, Subject};
use crate::watch::replay::{Examiner, Replay};
use std::rc::Rc;

impl Worker<'_> {
    /// The pass to blame for each finding. `program` has the module at `own`, and its companions.
    pub fn blame(
        &self,
        child: &Child,
        job: Job,
        program: &[Rc<Examined>],
        own: usize,
        demand: &Rc<Demand>,
        findings: &[Finding],
    ) -> Option<Vec<Option<String>>> {
        let parts = self.parts(job.input).ok()?;
        let payload = &parts[job.part.unwrap_or(0)].payload;
        let (Payload::Bitcode(content) | Payload::Text(content)) = payload else { return None };
        let mut replay: Option<Replay> = None;
        while replay.as_mut().is_none_or(Replay::narrow) {
            let context = child.context();
            let (mut module, target) =
                self.loader.load(&context, content, matches!(payload, Payload::Bitcode(_))).ok()?;
            let is_first_run = replay.is_none();
            let running = Rc::new(replay.take().unwrap_or_else(|| {
                let lints: Vec<_> = findings.iter().map(|finding| finding.lint.as_str()).collect();
                let examiner = StepExaminer {
                    options: options_for(self.options, &target).only(&lints).unconfirmed(),
                    stage: self.loader.stage(module.view()),
                    level: self.loader.level(),
                    demand: demand.clone(),
                    program: program.to_vec(),
                    own,
                };
                Replay::new(Box::new(examiner), module.view(), findings, program[own].steps)
            }));
            self.loader
                .optimise(&mut module, &target, Rc::downgrade(&running) as _, |_| (), |_, _| ())
                .ok()?;
            replay = Some(Rc::into_inner(running)?);
            if !is_first_run {
                break;
            }
        }
        replay.map(|replay| findings.iter().map(|finding| replay.culprit(finding)).collect())
    }
}

/// Lints the module as a replay has it, together with the others as they ended up.
struct StepExaminer {
    options: Options,
    stage: Stage,
    level: u32,
    demand: Rc<Demand>,
    program: Vec<Rc<Examined>>,
    own: usize,
}

impl Examiner for StepExaminer {
    fn backend<'m>(&'m self, module: Module<'m>) -> Backend<'m> {
        Backend::new(module, Triple::new(&module.triple()), self.options.processor(), self.level, None)
    }

    fn findings(&self, module: Module) -> Vec<Finding> {
        let setting =
            Setting { stage: self.stage, level: self.level, ..Setting::new(&self.options, &self.demand) };
        let source = self.program[self.own].examination.facts[0].source.clone();
        let now = analysis::examine(&Subject::new(module, setting), source);
        let mut examinations: Vec<_> = self.program.iter().map(|examined| &examined.examination).collect();
        examinations[self.own] = &now;
        analysis::conclude(&examinations, &self.options)
            .into_iter()
            .filter(|finding| finding.unit == self.own)
            .collect()
    }
}
