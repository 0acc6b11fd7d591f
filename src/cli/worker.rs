//! What a worker process does with one module, and what its death means.

use std::cell::RefCell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::load::{Loader, Target, Unusable, first_complaint};
use crate::analysis::{self, Examination};
use crate::backend::Backend;
use crate::facts::libcalls::Demand;
use crate::facts::{Facts, Source};
use crate::input::{Input, Part, Payload};
use crate::lints::crash::{self, Wreck};
use crate::llvm::isolate::{Child, Crash, Death};
use crate::llvm::{Module, Triple, host};
use crate::options::Options;
use crate::report::{Finding, Site};
use crate::subject::{Setting, Stage, Subject};
use crate::watch::replay::{Examiner, Replay};
use crate::watch::{Afterwards, Listener, Watch};

/// An input, or one of the several parts of it.
#[derive(Clone, Copy)]
pub struct Job {
    pub input: usize,
    pub part: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub enum Report {
    /// The input has this many parts, each of which needs a job of its own.
    Parts(usize),
    Examined(Examined),
    /// A file of some other kind, found in a folder.
    Ignored,
    Unusable(Option<String>, Unusable),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Examined {
    pub examination: Examination,
    /// How many passes changed the IR.
    pub steps: usize,
    /// See [`Target::unknown`]. None for machine code.
    pub unknown_words: Option<Vec<String>>,
}

/// How far a worker had come.
#[derive(Serialize, Deserialize)]
enum Progress {
    Reading,
    InPass(Wreck),
    Linting,
}

pub struct Worker<'a> {
    inputs: &'a [Input],
    options: &'a Options,
    loader: Loader<'a>,
    /// The parts of the last input, since its next part is likely to be the next job.
    parts: RefCell<Option<(usize, Rc<[Part]>)>>,
}

impl<'a> Worker<'a> {
    pub fn new(inputs: &'a [Input], options: &'a Options) -> Self {
        Self { inputs, options, loader: Loader::new(options), parts: RefCell::default() }
    }

    pub fn parts(&self, input: usize) -> Result<Rc<[Part]>, String> {
        let mut last = self.parts.borrow_mut();
        match &*last {
            Some((index, parts)) if *index == input => Ok(parts.clone()),
            _ => Ok(last.insert((input, self.inputs[input].parts()?.into())).1.clone()),
        }
    }

    pub fn examine(&self, child: &Child, job: Job, demand: &Rc<Demand>) -> Report {
        let parts = match self.parts(job.input) {
            Ok(parts) if job.part.is_none() && parts.len() != 1 => return Report::Parts(parts.len()),
            Ok(parts) => parts,
            Err(problem) => return Report::Unusable(None, Unusable::Unreadable(problem)),
        };
        let (input, part) = (&self.inputs[job.input], &parts[job.part.unwrap_or(0)]);
        let source =
            Source { input: input.name.clone(), member: part.member.clone(), packing: part.packing.clone() };
        child.leave(&(&source.member, Progress::Reading));
        let examined = match &part.payload {
            Payload::Native(content) => examine_native(content, source),
            Payload::Bitcode(content) => self.examine_module(child, content, true, source, demand),
            Payload::Text(content) => self.examine_module(child, content, false, source, demand),
        };
        let is_stray = input.is_incidental
            && input.path.extension().is_none_or(|extension| extension != "ll" && extension != "bc");
        match examined {
            Err(Unusable::NotIr(_) | Unusable::Empty) if is_stray => Report::Ignored,
            Err(problem) => Report::Unusable(part.member.clone(), problem),
            Ok(examined) => Report::Examined(examined),
        }
    }

    fn examine_module(
        &self,
        child: &Child,
        content: &[u8],
        is_bitcode: bool,
        source: Source,
        demand: &Rc<Demand>,
    ) -> Result<Examined, Unusable> {
        let context = child.context();
        let (mut module, target) = self.loader.load(&context, content, is_bitcode)?;
        let options = Rc::new(options_for(self.options, &target));
        let listener: Rc<dyn Listener> = Rc::new(Afterwards);
        let started = |watch: &Rc<Watch>| leave_wreck_on_crash(child, watch, &options, &source);
        let finish = |module: Module, history: Option<&Watch>| {
            child.leave(&(&source.member, Progress::Linting));
            let (stage, level) = (self.loader.stage(module), self.loader.level());
            let setting =
                Setting { stage, level, history, handles_are_final: true, ..Setting::new(&options, demand) };
            let examination = analysis::examine(&Subject::new(module, setting), source.clone());
            Examined {
                examination,
                steps: history.map_or(0, Watch::changes),
                unknown_words: Some(target.unknown.clone()),
            }
        };
        self.loader.optimise(&mut module, &target, Rc::downgrade(&listener), started, finish)
    }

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

    /// What to tell of a worker that died on this job.
    pub fn report_death(&self, job: Job, crash: &Crash) -> Report {
        let (member, progress) = crash.farewell().unwrap_or((None::<String>, Progress::Reading));
        let problem = match (progress, crash.death) {
            (_, Death::OutOfResources) => Unusable::Unreadable("ran out of memory".to_owned()),
            (Progress::InPass(wreck), _) => {
                let source =
                    Source { input: self.inputs[job.input].name.clone(), member, ..Source::default() };
                let findings = crash::LINT
                    .claim(crash::finding(wreck, &crash.reason()), self.options)
                    .into_iter()
                    .collect();
                let examination = Examination { facts: vec![Facts { source, ..Facts::default() }], findings };
                return Report::Examined(Examined { examination, steps: 0, unknown_words: Some(Vec::new()) });
            }
            (Progress::Reading, _) if crash.output.contains("Broken module") => {
                Unusable::Invalid(first_complaint(&crash.output))
            }
            (Progress::Reading, Death::Signal(_)) => Unusable::Unreadable(format!(
                "LLVM's reader {}: the file is damaged, or nested too deeply for the stack",
                crash.reason()
            )),
            (Progress::Reading, _) => {
                Unusable::Unreadable(format!("LLVM cannot read it: {}", crash.reason()))
            }
            (Progress::Linting, _) => Unusable::Unreadable(format!("linting it failed: {}", crash.reason())),
        };
        Report::Unusable(member, problem)
    }
}

fn examine_native(content: &[u8], source: Source) -> Result<Examined, Unusable> {
    let facts = Facts::of_machine_code(content, source).map_err(Unusable::Unreadable)?;
    let examination = Examination { facts: vec![facts], findings: Vec::new() };
    Ok(Examined { examination, ..Examined::default() })
}

/// The options with only the processor and the features that the target knows.
fn options_for(options: &Options, target: &Target) -> Options {
    let mut options = options.clone();
    options.cpu.clone_from(&target.cpu);
    options.features.clone_from(&target.features);
    options
}

fn leave_wreck_on_crash(child: &Child, watch: &Rc<Watch>, options: &Rc<Options>, source: &Source) {
    let (child, watch, options, source) =
        (child.clone(), Rc::downgrade(watch), options.clone(), source.clone());
    host::on_crash(move || {
        let Some(watch) = watch.upgrade() else { return };
        let Some((step, module)) = watch.current().zip(watch.module()) else { return };
        let function = step.unit.functions().first().copied();
        let site = Site {
            position: function.and_then(|function| function.position()),
            function: function.map(|function| function.name().into_owned()),
            instruction: None,
        };
        let leave = |hazards| {
            child.leave(&(
                &source.member,
                Progress::InPass(Wreck { pass: watch.name(step.pass), site: site.clone(), hazards }),
            ))
        };
        leave(Vec::new());
        let demand = Demand::default();
        let setting = Setting {
            stage: Stage::BeforeLink,
            focus: site.function.as_deref(),
            ..Setting::new(&options, &demand)
        };
        leave(analysis::post_mortem(module.id(), setting, &|_| source.clone()));
    });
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
