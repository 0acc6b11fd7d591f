//! The checkpoints that a worker leaves as it goes, and what they say when it dies.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::load::{Unusable, first_complaint};
use super::worker::{CheckedModule, Job, JobResult, Worker};
use crate::analysis::watch::Watch;
use crate::analysis::{Compilation, Stage};
use crate::driver::{Driver, Options};
use crate::facts::Source;
use crate::lints::PassCrash;
use crate::llvm::{DiagnosticKind, PassRun, Topic, host};
use crate::model::Site;
use crate::sys::{Child, ChildFailure, Termination};

/// How far a worker had come.
#[derive(Serialize, Deserialize)]
pub(super) enum Progress {
    Reading,
    Optimising,
    /// Its `reason` is not known yet.
    Crashed(PassCrash),
    Linting,
}

impl Worker<'_> {
    /// What to tell of a worker that died on this job.
    pub(super) fn explain_failure(&self, job: Job, failure: &ChildFailure) -> JobResult {
        let (member, progress) =
            failure.checkpoints().next_back().unwrap_or((None::<String>, Progress::Reading));
        let source = Source { input: self.input(job.input).name.clone(), member, ..Source::default() };
        let problem = match (progress, failure.diagnostic()) {
            (Progress::Crashed(crash), Some(diagnostic)) => {
                let findings =
                    self.driver().pass_crash(&PassCrash { reason: diagnostic.to_string(), ..crash });
                // With that lint off, only a gap can tell that the module was not linted.
                let gaps = findings
                    .is_empty()
                    .then(|| failure.gap("this input after its pipeline"))
                    .into_iter()
                    .collect();
                let result = self.driver().without_module(source, findings, gaps);
                return JobResult::Checked(CheckedModule {
                    result,
                    steps: 0,
                    unknown_words: Some(Vec::new()),
                });
            }
            (Progress::Reading, Some(diagnostic)) if diagnostic.mentions(Topic::BrokenModule) => {
                Unusable::Invalid(first_complaint(&failure.output))
            }
            (Progress::Reading, Some(diagnostic)) if diagnostic.kind == DiagnosticKind::Crash => {
                Unusable::Unreadable(format!(
                    "the file is damaged, or nested too deeply for the stack; LLVM's reader: {diagnostic}"
                ))
            }
            (Progress::Reading, Some(diagnostic)) => {
                Unusable::Unreadable(format!("LLVM cannot read it: {diagnostic}"))
            }
            (Progress::Reading, None) if let Termination::TimedOut(seconds) = failure.termination => {
                Unusable::Unreadable(format!(
                    "LLVM's reader did not finish in {seconds:.1} s of processor time, so the file may be damaged"
                ))
            }
            (Progress::Optimising, _) => {
                return JobResult::Failed(source, failure.gap("this input after its pipeline"));
            }
            _ => return JobResult::Failed(source, failure.gap("this input")),
        };
        JobResult::Unusable(source, problem)
    }
}

pub(super) fn checkpoint_on_crash(child: &Child, watch: &Rc<Watch>, options: &Rc<Options>, source: &Source) {
    let (child, watch, options, source) = (*child, Rc::downgrade(watch), options.clone(), source.clone());
    host::on_crash(move || {
        let Some(watch) = watch.upgrade() else { return };
        watch.with_current(|run: PassRun| {
            let function = run.unit.functions().first().copied();
            let site = Site {
                position: function.and_then(|function| function.position()),
                function: function.map(|function| function.name().into_owned()),
                ..Site::default()
            };
            let checkpoint = |hazards| {
                let crash = PassCrash {
                    pass: watch.name(run.pass),
                    site: site.clone(),
                    reason: String::new(),
                    hazards,
                };
                child.checkpoint(&(&source.member, Progress::Crashed(crash)));
            };
            // The look for hazards may fail too.
            checkpoint(Vec::new());
            let compilation =
                Compilation { focus: site.function.as_deref(), ..Compilation::at(Stage::BeforeLink) };
            checkpoint(Driver::post_mortem(&options, run.module, compilation, &source));
        });
    });
}
