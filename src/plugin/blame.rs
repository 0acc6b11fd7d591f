//! Finds the pass behind a finding, by running the host's own command again.
//!
//! To keep the unoptimised module would cost every compile. A second run costs only one with a finding.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::check::{source, with_provides};
use super::host::HostProgram;
use crate::analysis::watch::{Listener, Watch};
use crate::analysis::{Compilation, Stage};
use crate::blame::{Narrowing, Replay};
use crate::driver::{Driver, ModuleResult, Options, Scope, StepExaminer};
use crate::llvm::{Module, PassRun, host};
use crate::model::{Finding, Gap, Report};
use crate::sys::rerun::{self, Rerun};

#[derive(Serialize, Deserialize)]
struct Question {
    module: String,
    stage: Stage,
    opt_level: u32,
    /// How many passes had changed the IR when the findings were made.
    steps: usize,
    findings: Vec<Finding>,
    narrowing: Option<Narrowing>,
}

/// The pass for each finding, and what is left for another run; or why that is not known.
type Culprits = Result<(Vec<Option<String>>, Option<Narrowing>), String>;

pub(super) fn blame(module: Module, options: &Options, compilation: Compilation, report: &mut Report) {
    let steps = compilation.history.map_or(0, Watch::changes);
    let is_open = |finding: &Finding| finding.gap.is_none() && finding.is_unblamed();
    let findings: Vec<_> = report.findings.iter().filter(|finding| is_open(finding)).cloned().collect();
    if steps == 0 || findings.is_empty() {
        return;
    }
    let Compilation { stage, opt_level, .. } = compilation;
    let question = Question {
        module: module.identifier().into_owned(),
        stage,
        opt_level,
        steps,
        findings,
        narrowing: None,
    };
    match ask(question) {
        Ok(passes) => {
            for (finding, pass) in report.findings.iter_mut().filter(|finding| is_open(finding)).zip(passes) {
                finding.pass = pass.or(finding.pass.take());
            }
        }
        Err(cause) => {
            let gap =
                Gap::input("which pass is to blame", cause).cure("give the unoptimised IR to `irlint -O2`");
            Driver::new(options, Scope::All).add_gap(report, &source(module), &gap);
        }
    }
}

fn ask(mut question: Question) -> Result<Vec<Option<String>>, String> {
    // LLVM's name for the module of a full LTO.
    let is_thin_lto = question.module != "ld-temp.o";
    let arguments = HostProgram::current().arguments_for_rerun(&question.module, is_thin_lto);
    let arguments = arguments.ok_or("this host's command cannot be run again")?;
    let run = |question: &Question| {
        rerun::ask::<Culprits>("run the host again, and find the pass to blame", question, &arguments)?
    };
    let (first, narrowing) = run(&question)?;
    question.narrowing = narrowing;
    if question.narrowing.is_none() {
        return Ok(first);
    }
    Ok(first.into_iter().zip(run(&question)?.0).map(|(first, second)| first.or(second)).collect())
}

/// The plugin's part in such a second run: it checks nothing, and ends the host once it has the answer.
pub(super) struct SecondRun {
    rerun: Rerun,
    question: RefCell<Question>,
    replay: OnceCell<Replay>,
}

impl SecondRun {
    pub fn current() -> Option<Self> {
        let (rerun, question) = Rerun::current()?;
        Some(Self { rerun, question: RefCell::new(question), replay: OnceCell::new() })
    }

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
        if watch.changes() >= question.steps {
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
