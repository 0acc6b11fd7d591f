//! Lints a set of inputs: hands their modules to workers, then draws the conclusions.

use std::num::NonZero;
use std::rc::Rc;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use rustc_hash::{FxHashMap, FxHashSet};

use super::load::Unusable;
use super::worker::{Examined, Job, Report, Worker};
use crate::analysis;
use crate::facts::libcalls::Demand;
use crate::input::Input;
use crate::llvm::isolate::{self, Limits};
use crate::options::Options;
use crate::report::{Finding, Trace};

pub struct Run<'a> {
    pub inputs: &'a [Input],
    pub options: &'a Options,
    pub worker: Worker<'a>,
    /// In the order of the inputs. A finding's `unit` is an index into this.
    pub modules: Vec<(Job, Rc<Examined>)>,
    pub findings: Vec<Finding>,
    failures: Vec<(Job, Option<String>, Unusable)>,
    progress: Option<ProgressBar>,
}

fn limits() -> Limits {
    Limits { jobs: std::thread::available_parallelism().map_or(1, NonZero::get), seconds: 0 }
}

impl<'a> Run<'a> {
    pub fn new(inputs: &'a [Input], options: &'a Options, show_progress: bool) -> Self {
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} modules, {eta} left")
            .expect("the template is valid");
        let progress = show_progress
            .then(|| ProgressBar::with_draw_target(Some(0), ProgressDrawTarget::hidden()).with_style(style));
        let worker = Worker::new(inputs, options);
        let mut run = Self {
            inputs,
            options,
            worker,
            modules: Vec::new(),
            findings: Vec::new(),
            failures: Vec::new(),
            progress,
        };
        let mut demand = Rc::default();
        run.examine((0..inputs.len()).map(|input| Job { input, part: None }).collect(), &demand);
        let wanted =
            run.programs().into_iter().flat_map(|program| Demand::of(&run.facts_of(program)).symbols);
        demand = Rc::new(Demand { symbols: wanted.collect() });
        if !demand.symbols.is_empty() {
            let jobs = std::mem::take(&mut run.modules).into_iter().map(|(job, _)| job).collect();
            run.examine(jobs, &demand);
        }
        if run.unknown_words().is_empty() {
            run.conclude();
            run.blame(&demand);
        }
        run.progress.iter().for_each(ProgressBar::finish_and_clear);
        run
    }

    fn examine(&mut self, mut jobs: Vec<Job>, demand: &Rc<Demand>) {
        while !jobs.is_empty() {
            self.progress.iter().for_each(|bar| bar.inc_length(jobs.len() as u64));
            let results = isolate::map(
                &jobs,
                limits(),
                |child, &job| self.worker.examine(child, job, demand),
                |done| self.advance(done),
            );
            for (job, result) in std::mem::take(&mut jobs).into_iter().zip(results) {
                match result.unwrap_or_else(|crash| self.worker.report_death(job, &crash)) {
                    Report::Parts(count) => {
                        jobs.extend((0..count).map(|part| Job { part: Some(part), ..job }))
                    }
                    Report::Examined(examined) => self.modules.push((job, Rc::new(examined))),
                    Report::Ignored => {}
                    Report::Unusable(member, problem) => self.failures.push((job, member, problem)),
                }
            }
        }
        self.modules.sort_by_key(|(job, _)| (job.input, job.part));
        self.failures.sort_by_key(|(job, ..)| (job.input, job.part));
    }

    fn advance(&self, done: usize) {
        let Some(bar) = &self.progress else { return };
        if bar.is_hidden() && bar.elapsed() > Duration::from_secs(1) {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.inc(done as u64);
    }

    /// The ranges of modules that belong together.
    pub fn programs(&self) -> Vec<std::ops::Range<usize>> {
        let groups =
            self.modules.chunk_by(|(left, _), (right, _)| !self.options.each || left.input == right.input);
        groups.scan(0, |start, group| Some(std::mem::replace(start, *start + group.len())..*start)).collect()
    }

    fn facts_of(&self, program: std::ops::Range<usize>) -> Vec<&crate::facts::Facts> {
        self.modules[program].iter().flat_map(|(_, examined)| &examined.examination.facts).collect()
    }

    fn conclude(&mut self) {
        for program in self.programs() {
            let examinations: Vec<_> =
                self.modules[program.clone()].iter().map(|(_, examined)| &examined.examination).collect();
            let findings = analysis::conclude(&examinations, self.options).into_iter();
            self.findings
                .extend(findings.map(|finding| Finding { unit: program.start + finding.unit, ..finding }));
        }
    }

    /// Replays the pipeline on each module that has a finding with no certain culprit.
    fn blame(&mut self, demand: &Rc<Demand>) {
        let mut by_unit: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        for (index, finding) in self.findings.iter().enumerate() {
            let is_open = matches!(finding.trace, Trace::Code(_))
                || (finding.pass.is_none() && finding.trace != Trace::Settled);
            if is_open && self.modules[finding.unit].1.steps > 0 {
                by_unit.entry(finding.unit).or_default().push(index);
            }
        }
        let (units, programs): (Vec<_>, _) = (by_unit.into_iter().collect(), self.programs());
        self.progress.iter().for_each(|bar| bar.inc_length(units.len() as u64));
        let replay = |child: &_, (unit, indices): &(usize, Vec<usize>)| {
            let program = &programs[programs.partition_point(|program| program.end <= *unit)];
            let companions: Vec<_> =
                self.modules[program.clone()].iter().map(|(_, examined)| examined.clone()).collect();
            let findings: Vec<_> = indices.iter().map(|&index| self.findings[index].clone()).collect();
            self.worker.blame(
                child,
                self.modules[*unit].0,
                &companions,
                unit - program.start,
                demand,
                &findings,
            )
        };
        let verdicts = isolate::map(&units, limits(), replay, |done| self.advance(done));
        for ((_, indices), passes) in units.into_iter().zip(verdicts) {
            for (index, pass) in indices.into_iter().zip(passes.ok().flatten().unwrap_or_default()) {
                self.findings[index].pass = pass;
            }
        }
    }

    /// The words of `--mcpu` and `--mattr` that no module's target knows.
    fn unknown_words(&self) -> Vec<String> {
        let mut lists = self.modules.iter().filter_map(|(_, examined)| examined.unknown_words.clone());
        let first = lists.next().unwrap_or_default();
        lists.fold(first, |common, list| common.into_iter().filter(|word| list.contains(word)).collect())
    }

    /// Why some inputs or options could not be used.
    pub fn problems(&self) -> Vec<String> {
        let mut problems: Vec<_> =
            self.unknown_words().into_iter().map(|word| format!("{word} of the inputs' target")).collect();
        for (job, member, problem) in &self.failures {
            let member = member.as_ref().map(|member| format!("({member})")).unwrap_or_default();
            let is_about_input = !matches!(problem, Unusable::Pipeline(_));
            problems.push(if is_about_input {
                format!("{}{member}: {problem}", self.inputs[job.input].name)
            } else {
                problem.to_string()
            });
        }
        problems.dedup();
        problems
    }

    /// The command-line arguments that gave something to lint, or a complaint.
    pub fn fruitful_arguments(&self) -> FxHashSet<usize> {
        // The objects of an offload program are machine code, and the plain ones among them count too.
        let offloads = self.facts_of(0..self.modules.len()).iter().any(|facts| facts.offload.is_present());
        let linted = self.modules.iter().filter(|(_, examined)| offloads || examined.unknown_words.is_some());
        linted
            .map(|(job, _)| job)
            .chain(self.failures.iter().map(|(job, ..)| job))
            .map(|job| self.inputs[job.input].argument)
            .collect()
    }
}
