//! Lints a set of inputs: hands their modules to workers, then draws the conclusions.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZero;
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rustc_hash::{FxHashMap, FxHashSet};

use super::load::Unusable;
use super::lto::LtoPlan;
use super::worker::{CheckedModule, Job, JobResult, Worker};
use crate::analysis::Proof;
use crate::driver::Options;
use crate::facts::{Facts, Interface, Need, Source, Symbols};
use crate::link::symbols_to_track;
use crate::llvm::isolate;
use crate::model::{Finding, Gap, Report};
use crate::object::Input;
use crate::sys::{Task, log};

pub(super) struct LintRun<'a> {
    pub(super) worker: Worker<'a>,
    /// In the order of the inputs. A finding's `module` is an index into this.
    pub modules: Vec<(Job, Rc<CheckedModule>)>,
    pub report: Report,
    unusable: Vec<(Job, Source, Unusable)>,
    passed_over: Vec<(Source, Gap)>,
    progress: Option<ProgressBar>,
}

pub fn lint<'a>(inputs: &'a [Input], options: &Options, show_progress: bool) -> LintRun<'a> {
    lint_by(Worker::new(inputs, options.clone()), None, show_progress)
}

/// With a progress bar, and with no more than `jobs` workers at once.
pub fn lint_with_jobs<'a>(
    inputs: &'a [Input],
    options: &Options,
    jobs: Option<NonZero<usize>>,
) -> LintRun<'a> {
    let mut worker = Worker::new(inputs, options.clone());
    worker.jobs = jobs;
    lint_by(worker, None, true)
}

/// For an LTO link whose linker keeps these symbols visible.
pub(super) fn lint_link<'a>(
    inputs: &'a [Input],
    options: &Options,
    visible: &FxHashSet<String>,
) -> LintRun<'a> {
    lint_by(Worker::new(inputs, options.clone()), Some(visible), false)
}

fn lint_by<'a>(
    mut worker: Worker<'a>,
    visible: Option<&FxHashSet<String>>,
    show_progress: bool,
) -> LintRun<'a> {
    worker.plan = Rc::new(LtoPlan::new(&worker, visible));
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} modules, {eta} left")
        .expect("the template is valid");
    let mut run = LintRun {
        passed_over: worker.plan.gaps.clone(),
        worker,
        modules: Vec::new(),
        report: Report::default(),
        unusable: Vec::new(),
        progress: show_progress
            .then(|| ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden()).with_style(style)),
    };
    run.examine_all();
    run.examine_again_for_calls();
    if run.unknown_words().is_empty() {
        run.conclude();
        run.prove_references();
        run.blame();
        run.attribute();
    }
    if let Some(bar) = &run.progress {
        bar.finish_and_clear();
    }
    run
}

impl LintRun<'_> {
    /// A worker sets its own time limit for each step, once it knows the size of its input.
    fn on_all_cores<'p>(&self, purpose: &'p str) -> Task<'p> {
        Task { parallelism: self.worker.parallelism(), ..Task::new(purpose, 600) }
    }

    fn examine_all(&mut self) {
        let (inputs, outputs) = (self.worker.inputs, self.worker.plan.outputs.len());
        // What LTO makes of a file depends on the rest of its program.
        let earlier = |input: usize| inputs.get(input)?.repeats.filter(|_| outputs == 0);
        let all = 0..inputs.len() + outputs;
        self.examine(
            all.clone()
                .filter(|&input| earlier(input).is_none())
                .map(|input| Job { input, part: None })
                .collect(),
        );
        let mut by_input: FxHashMap<usize, Vec<_>> = FxHashMap::default();
        self.modules
            .iter()
            .for_each(|module| by_input.entry(module.0.input).or_default().push(module.clone()));
        for input in all {
            let shared = earlier(input).and_then(|earlier| by_input.get(&earlier)).into_iter().flatten();
            self.modules.extend(shared.map(|(job, checked)| (Job { input, ..*job }, checked.clone())));
        }
        self.sort_modules();
    }

    fn sort_modules(&mut self) {
        self.modules.sort_by_key(|(job, _)| (self.worker.input(job.input).program, job.input, job.part));
    }

    fn examine(&mut self, mut jobs: Vec<Job>) {
        while !jobs.is_empty() {
            self.expect(jobs.len());
            let task = self.on_all_cores("read and check inputs");
            let results = isolate::map(
                task,
                &jobs,
                |child, &job| self.worker.examine(child, job),
                |done| self.advance(done),
            );
            for (job, result) in std::mem::take(&mut jobs).into_iter().zip(results) {
                match result.unwrap_or_else(|failure| self.worker.explain_failure(job, &failure)) {
                    JobResult::Parts(count) => {
                        jobs.extend((0..count).map(|part| Job { part: Some(part), ..job }))
                    }
                    JobResult::Checked(checked) => self.modules.push((job, Rc::new(checked))),
                    JobResult::PassedOver(source, gap) => {
                        log!("passing over {}: {}", source.origin(), gap.cause);
                        self.passed_over.push((source, gap));
                    }
                    JobResult::Unusable(source, problem) => self.unusable.push((job, source, problem)),
                    JobResult::Failed(source, gap) => {
                        let result = self.worker.driver().without_module(source, Vec::new(), vec![gap]);
                        self.modules
                            .push((job, Rc::new(CheckedModule { result, steps: 0, unknown_words: None })));
                    }
                }
            }
        }
        self.sort_modules();
        self.unusable.sort_by_key(|(job, ..)| (job.input, job.part));
    }

    /// For when one module defines a library function that calls from another could break.
    fn examine_again_for_calls(&mut self) {
        let needs = self.worker.driver().needs().to_vec();
        let tracked: FxHashSet<_> = self
            .programs()
            .into_iter()
            .flat_map(|program| symbols_to_track(&self.facts_of(program), &needs))
            .collect();
        if !tracked.is_empty() {
            log!("checking all modules again, for their calls of {} library functions", tracked.len());
            let mut options = Options::clone(&self.worker.options);
            options.build.tracked_symbols = Rc::new(tracked);
            self.worker = self.worker.with_options(options);
            let jobs = std::mem::take(&mut self.modules).into_iter().map(|(job, _)| job).collect();
            self.examine(jobs);
        }
    }

    /// Only now is it known which symbols no module supplies. Each module that needs one is compiled whole.
    fn prove_references(&mut self) {
        let unproven = self.report.findings.iter().filter(|finding| finding.has_unproven_reference());
        let modules: BTreeSet<_> = unproven.map(|finding| finding.module).collect();
        if !modules.is_empty() {
            let mut options = Options::clone(&self.worker.options);
            options.build.proof = Proof::RejectionsAndReferences;
            let prover = self.worker.with_options(options);
            let worker = std::mem::replace(&mut self.worker, prover);
            let jobs = modules.into_iter().rev().map(|module| self.modules.remove(module).0).collect();
            self.examine(jobs);
            (self.worker, self.report) = (worker, Report::default());
            self.conclude();
        }
    }

    fn expect(&self, count: usize) {
        if let Some(bar) = &self.progress {
            bar.inc_length(count as u64);
        }
    }

    fn advance(&self, done: usize) {
        let Some(bar) = &self.progress else { return };
        if bar.is_hidden() && bar.elapsed() > Duration::from_secs(1) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.inc(done as u64);
    }

    /// The ranges of modules that belong together.
    pub(super) fn programs(&self) -> Vec<Range<usize>> {
        let program =
            |job: &Job| (self.worker.input(job.input).program, self.worker.options.each.then_some(job.input));
        let groups = self.modules.chunk_by(|(left, _), (right, _)| program(left) == program(right));
        groups.scan(0, |start, group| Some(std::mem::replace(start, *start + group.len())..*start)).collect()
    }

    fn facts_of(&self, program: Range<usize>) -> Vec<&Facts> {
        self.modules[program].iter().flat_map(|(_, checked)| &checked.result.facts).collect()
    }

    fn conclude(&mut self) {
        let driver = self.worker.driver();
        for program in self.programs() {
            let results: Vec<_> =
                self.modules[program.clone()].iter().map(|(_, checked)| &checked.result).collect();
            let Report { findings, gaps } = driver.conclude(&results);
            self.report.findings.extend(
                findings
                    .into_iter()
                    .map(|finding| Finding { module: program.start + finding.module, ..finding }),
            );
            self.report.gaps.extend(gaps);
        }
        for (source, gap) in &self.passed_over {
            driver.add_gap(&mut self.report, source, gap);
        }
    }

    /// Replays the pipeline on each module that has a finding with no certain culprit.
    fn blame(&mut self) {
        const WHAT: &str = "which pass is to blame";
        let mut by_module: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (index, finding) in self.report.findings.iter().enumerate() {
            if finding.is_unblamed() && self.modules[finding.module].1.steps > 0 {
                by_module.entry(finding.module).or_default().push(index);
            }
        }
        let (modules, programs) = (Vec::from_iter(by_module), self.programs());
        self.expect(modules.len());
        let replay = |child: &_, (module, indices): &(usize, Vec<usize>)| {
            let program = &programs[programs.partition_point(|program| program.end <= *module)];
            let companions: Vec<_> =
                self.modules[program.clone()].iter().map(|(_, checked)| checked.clone()).collect();
            let findings: Vec<_> = indices.iter().map(|&index| self.report.findings[index].clone()).collect();
            self.worker.blame(child, self.modules[*module].0, &companions, module - program.start, &findings)
        };
        let results = isolate::map(
            self.on_all_cores("replay a pipeline, and find the pass to blame"),
            &modules,
            replay,
            |done| self.advance(done),
        );
        for ((module, indices), result) in modules.into_iter().zip(results) {
            let gap = match result {
                Ok(Ok(passes)) => {
                    for (index, pass) in indices.into_iter().zip(passes) {
                        let finding = &mut self.report.findings[index];
                        finding.pass = pass.or(finding.pass.take());
                    }
                    continue;
                }
                Ok(Err(cause)) => Gap::failure(WHAT, cause),
                Err(failure) => failure.gap(WHAT),
            };
            self.worker.driver().add_gap(
                &mut self.report,
                &self.modules[module].1.result.facts[0].source,
                &gap,
            );
        }
    }

    /// Puts each finding in what LTO has made down to one of the inputs.
    fn attribute(&mut self) {
        if self.worker.plan.outputs.is_empty() {
            return;
        }
        let names: FxHashSet<_> = self.worker.plan.outputs.iter().map(|output| &output.input.name).collect();
        for list in [&mut self.report.findings, &mut self.report.gaps] {
            list.retain_mut(|finding| {
                let output = self.worker.output(self.modules[finding.module].0.input);
                let Some(output) = output.filter(|_| names.contains(&finding.input)) else { return true };
                output.attribute(finding);
                !self.worker.options.exempts(finding)
            });
        }
        self.report.sort();
    }

    /// The words of `--mcpu` and `--mattr` that no module's target knows.
    fn unknown_words(&self) -> Vec<String> {
        let mut lists = self.modules.iter().filter_map(|(_, checked)| checked.unknown_words.clone());
        let first = lists.next().unwrap_or_default();
        lists.fold(first, |common, list| common.into_iter().filter(|word| list.contains(word)).collect())
    }

    /// Why some inputs or options could not be used.
    pub fn problems(&self) -> Vec<String> {
        let of_words = self.unknown_words().into_iter().map(|word| format!("{word} of the inputs' target"));
        let of_input = |(_, source, problem): &(Job, Source, Unusable)| match problem {
            Unusable::Pipeline(_) => problem.to_string(),
            _ => format!("{}: {problem}", source.origin()),
        };
        let mut problems: Vec<_> = of_words.chain(self.unusable.iter().map(of_input)).collect();
        problems.dedup();
        problems
    }

    /// The command-line arguments that gave something to lint, or a complaint.
    pub(super) fn fruitful_arguments(&self) -> FxHashSet<usize> {
        // The objects of an offload program are machine code, and the plain ones among them count too.
        // So does machine code in an LTO link, which decides what LTO keeps.
        let offloads = self.facts_of(0..self.modules.len()).into_iter().any(Facts::offloads);
        // So does machine code that defines what the IR uses, since the uses are compared with its symbols.
        let is_compared = self.worker.driver().needs().contains(&Need::of::<Interface>());
        let of_ir = self.modules.iter().filter(|(_, checked)| is_compared && checked.unknown_words.is_some());
        let used = LazyCell::new(|| -> FxHashSet<_> {
            of_ir.flat_map(|(_, checked)| &checked.result.facts[0].get::<Symbols>().undefined).collect()
        });
        let is_used = |facts: &Facts| facts.get::<Symbols>().defined.iter().any(|name| used.contains(name));
        let counts = |checked: &CheckedModule| {
            offloads
                || self.worker.plan.is_link()
                || checked.unknown_words.is_some()
                || checked.result.facts[0].is_incomplete
                || is_used(&checked.result.facts[0])
        };
        let linted = self.modules.iter().filter(|(_, checked)| counts(checked)).map(|(job, _)| job);
        linted
            .chain(self.unusable.iter().map(|(job, ..)| job))
            .map(|job| self.worker.input(job.input).argument)
            .collect()
    }
}
