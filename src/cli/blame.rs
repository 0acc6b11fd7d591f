//! Replays a module's pipeline in a worker, to find the pass behind each finding.

use std::rc::Rc;

use super::load::time_to_process;
use super::worker::{CheckedModule, Job, Worker, options_for};
use crate::analysis::watch::Watch;
use crate::blame::{Narrowing, Replay};
use crate::driver::StepExaminer;
use crate::llvm::{Context, Module};
use crate::model::{Finding, GapKind};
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
        let source = &program[own].result.facts[0].source;
        let loader = self.loader(job.input);
        let run = |narrowing: Option<Narrowing>| {
            let context = Context::new(child);
            let is_bitcode = matches!(payload, Some(Payload::Bitcode(_)));
            let (mut module, target) = loader
                .load(child, &context, content, source.file(), is_bitcode)
                .map_err(|problem| problem.to_string())?;
            child.set_time_limit(time_to_process(content).saturating_mul(REPLAY_COST));
            let examiner = Box::new(StepExaminer {
                options: options_for(&self.options, &target, source, module.view()).for_replay(findings),
                stage: loader.stage(module.view()),
                opt_level: loader.level(),
                source: source.clone(),
                others: [&program[..own], &program[own + 1..]].concat(),
                place: own,
                is_in_host: false,
            });
            let replay = Rc::new(match narrowing {
                Some(narrowing) => Replay::narrowed(examiner, narrowing),
                None => Replay::new(examiner, module.view(), None, findings, program[own].steps),
            });
            let failure_of_watch = |_: Module, watch: Option<&Watch>| {
                watch?.gaps().into_iter().find(|gap| gap.kind == GapKind::Failure)
            };
            let gap = loader.optimise(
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
        let first = run(None)?;
        let second = first.narrowing().map(|narrowing| run(Some(narrowing))).transpose()?;
        Ok(findings
            .iter()
            .map(|finding| first.culprit(finding).or_else(|| second.as_ref()?.culprit(finding)))
            .collect())
    }
}
