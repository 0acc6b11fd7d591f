//! Finds the pass behind a finding, by running the host's own command again.
//!
//! To keep the unoptimised module, or to follow the backend's passes, would cost every compile.
//! A second run costs only one with a finding.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::check::{source, with_provides};
use super::declarers::{self, Declarers};
use super::host::HostProgram;
use crate::analysis::watch::{Listener, Watch};
use crate::analysis::{Compilation, HostBackend, Stage};
use crate::blame::{Narrowing, Replay};
use crate::driver::{Driver, ModuleResult, Options, Scope, StepExaminer};
use crate::llvm::{Module, PassRun, host};
use crate::model::{Finding, Gap, Report};
use crate::sys::rerun::{self, Rerun};

#[derive(Serialize, Deserialize)]
enum Request {
    /// Of the pipeline. The answer is [`Culprits`].
    Culprits(Question),
    /// Of the backend. The answer is [`Declarers`].
    Declarers { module: String },
}

#[derive(Clone, Serialize, Deserialize)]
struct Question {
    module: String,
    stage: Stage,
    opt_level: u32,
    /// How many passes had changed the IR when the findings were made.
    steps: usize,
    /// How many of those were module passes. The second run ends after so many.
    module_steps: usize,
    findings: Vec<Finding>,
    narrowing: Option<Narrowing>,
}

/// The pass for each finding, and what is left for another run; or why that is not known.
type Culprits = Result<(Vec<Option<String>>, Option<Narrowing>), String>;

#[inline(never)]
pub(super) fn blame(module: Module, options: &Options, compilation: Compilation, report: &mut Report) {
    let findings = &mut report.findings;
    let outcome = blame_backend(module, compilation, findings)
        .and_then(|()| blame_pipeline(module, compilation, findings));
    if let Err(cause) = outcome {
        let gap = Gap::input("which pass is to blame", cause).cure("give the unoptimised IR to `irlint -O2`");
        Driver::new(options, Scope::All).add_gap(report, &source(module), &gap);
    }
}

/// For findings about a function that the backend declared.
fn blame_backend(module: Module, compilation: Compilation, findings: &mut [Finding]) -> Result<(), String> {
    let HostBackend::Ran(run) = compilation.host_backend else { return Ok(()) };
    let is_new = |name: &String| !run.was_given(name) && module.function(name).is_some();
    let is_open =
        |finding: &&mut Finding| finding.pass.is_none() && finding.symbol.as_ref().is_some_and(is_new);
    let open: Vec<_> = findings.iter_mut().filter(is_open).collect();
    // A host that cannot be run again has had its backend's passes followed already.
    if open.is_empty() || !HostProgram::current().can_rerun() {
        return Ok(());
    }
    let module = module.identifier().into_owned();
    let declarers: Declarers = ask(&module, &Request::Declarers { module: module.clone() })?;
    for finding in open {
        finding.pass = finding.symbol.as_ref().and_then(|name| declarers.get(name).cloned());
    }
    Ok(())
}

fn blame_pipeline(module: Module, compilation: Compilation, findings: &mut [Finding]) -> Result<(), String> {
    let steps = compilation.history.map_or(0, Watch::changes);
    let is_open = |finding: &&mut Finding| finding.gap.is_none() && finding.is_unblamed();
    let open: Vec<_> = findings.iter_mut().filter(is_open).collect();
    if steps == 0 || open.is_empty() {
        return Ok(());
    }
    let question = Question {
        module: module.identifier().into_owned(),
        stage: compilation.stage,
        opt_level: compilation.opt_level,
        steps,
        module_steps: compilation.history.map_or(0, Watch::module_changes),
        findings: open.iter().map(|finding| Finding::clone(finding)).collect(),
        narrowing: None,
    };
    for (finding, pass) in open.into_iter().zip(culprits(question)?) {
        finding.pass = pass.or(finding.pass.take());
    }
    Ok(())
}

fn culprits(question: Question) -> Result<Vec<Option<String>>, String> {
    let run = |narrowing| {
        ask::<Culprits>(&question.module, &Request::Culprits(Question { narrowing, ..question.clone() }))?
    };
    let (first, narrowing) = run(None)?;
    if narrowing.is_none() {
        return Ok(first);
    }
    Ok(first.into_iter().zip(run(narrowing)?.0).map(|(first, second)| first.or(second)).collect())
}

fn ask<A: DeserializeOwned>(module: &str, request: &Request) -> Result<A, String> {
    let host = HostProgram::current();
    if !host.can_rerun() {
        return Err("this host's command cannot be run again".to_owned());
    }
    rerun::ask("run the host again, and find the pass to blame", request, &host.arguments_for_rerun(module))
}

/// The plugin's part in such a second run: it checks nothing, and ends the host once it has the answer.
pub(super) enum SecondRun {
    Pipeline(Box<PipelineRun>),
    /// The pipeline runs untouched, and [`declarers`] answers after it.
    Backend,
}

impl SecondRun {
    pub fn current() -> Option<Self> {
        Some(match Rerun::current()? {
            (rerun, Request::Culprits(question)) => {
                let question = RefCell::new(question);
                Self::Pipeline(Box::new(PipelineRun { rerun, question, replay: OnceCell::new() }))
            }
            (rerun, Request::Declarers { module }) => {
                declarers::answer_after_backend(rerun, module);
                Self::Backend
            }
        })
    }
}

/// Looks for the findings after each pass of the pipeline.
pub(super) struct PipelineRun {
    rerun: Rerun,
    question: RefCell<Question>,
    replay: OnceCell<Replay>,
}

impl PipelineRun {
    pub fn started(&self, options: &Rc<Options>, run: PassRun) {
        let question = &mut *self.question.borrow_mut();
        if run.module.identifier() != question.module {
            return;
        }
        self.replay.get_or_init(|| {
            let examiner = Box::new(StepExaminer::<ModuleResult> {
                options: with_provides(options).for_replay(&question.findings),
                stage: question.stage,
                opt_level: question.opt_level,
                source: source(run.module),
                others: Vec::new(),
                place: 0,
                is_in_host: true,
            });
            match question.narrowing.take() {
                Some(narrowing) => Replay::narrowed(examiner, narrowing),
                None => Replay::new(examiner, run.module, run.machine, &question.findings, question.steps),
            }
        });
    }

    pub fn changed(&self, watch: &Watch, run: PassRun) {
        let (Some(replay), question) = (self.replay.get(), self.question.borrow()) else { return };
        replay.changed(watch, run);
        if watch.module_changes() >= question.module_steps {
            let passes = question.findings.iter().map(|finding| replay.culprit(finding)).collect();
            let answer: Culprits = replay.failure().map_or_else(|| Ok((passes, replay.narrowing())), Err);
            self.rerun.answer(&answer);
            host::exit(0);
        }
    }

    /// The pipeline is over. A host that compiles one module must not go on to write its files.
    pub fn ended(&self) {
        if self.replay.get().is_some() || HostProgram::current() != HostProgram::Lld {
            host::exit(1);
        }
    }
}
