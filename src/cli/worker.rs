//! What a worker process does with one module.

use std::cell::RefCell;
use std::num::NonZero;
use std::rc::Rc;

use bstr::ByteSlice;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::failure::{Progress, checkpoint_on_crash};
use super::load::{Loader, Target, Unusable};
use super::lto::{LtoOutput, LtoPlan};
use crate::analysis::watch::{HistoryOnly, Listener, Watch};
use crate::analysis::{Compilation, ModuleContext};
use crate::driver::{Driver, ModuleResult, Options, Scope};
use crate::facts::{Facts, Source};
use crate::llvm::{Context, Module, isolate};
use crate::model::Gap;
use crate::object::{Input, Part, Payload, stray_file};
use crate::sys::{Child, log, panics};

/// An input, or one of the several parts of it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Job {
    pub input: usize,
    pub part: Option<usize>,
}

#[derive(Serialize, Deserialize)]
pub(super) enum JobResult {
    /// The input has this many parts, each of which needs a job of its own.
    Parts(usize),
    Checked(CheckedModule),
    PassedOver(Source, Gap),
    /// The input is at fault.
    Unusable(Source, Unusable),
    /// The system or irlint is.
    Failed(Source, Gap),
}

#[derive(Serialize, Deserialize)]
pub(super) struct CheckedModule {
    pub result: ModuleResult,
    /// How many passes changed the IR.
    pub steps: usize,
    /// See [`Target::unknown`]. None for machine code.
    pub(super) unknown_words: Option<Vec<String>>,
}

impl AsRef<ModuleResult> for CheckedModule {
    fn as_ref(&self) -> &ModuleResult {
        &self.result
    }
}

pub(super) struct Worker<'a> {
    pub inputs: &'a [Input],
    pub options: Rc<Options>,
    pub plan: Rc<LtoPlan>,
    /// How many workers may run at once.
    pub jobs: Option<NonZero<usize>>,
    /// One for each pipeline.
    loaders: RefCell<FxHashMap<Option<String>, Rc<Loader>>>,
    /// The parts of the last input, since its next part is likely to be the next job.
    parts: RefCell<Option<(usize, Rc<[Part]>)>>,
}

impl<'a> Worker<'a> {
    pub fn new(inputs: &'a [Input], options: Options) -> Self {
        let (plan, jobs, loaders, parts) = Default::default();
        Self { inputs, options: Rc::new(options), plan, jobs, loaders, parts }
    }

    /// For the same inputs.
    pub fn with_options(&self, options: Options) -> Self {
        Self { plan: self.plan.clone(), jobs: self.jobs, ..Self::new(self.inputs, options) }
    }

    pub fn parallelism(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZero::get)
    }

    /// What LTO has made, if the index is past those of the inputs.
    pub fn output(&self, input: usize) -> Option<&LtoOutput> {
        self.plan.outputs.get(input.checked_sub(self.inputs.len())?)
    }

    pub fn input(&self, input: usize) -> &Input {
        self.output(input).map_or_else(|| &self.inputs[input], |output| &output.input)
    }

    pub fn source(&self, job: Job, part: &Part) -> Source {
        Source {
            input: self.input(job.input).name.clone(),
            member: part.member.clone(),
            packing: part.packing.clone(),
        }
    }

    pub(super) fn loader(&self, input: usize) -> Rc<Loader> {
        let own = &self.input(input).pipeline;
        let create = || {
            let mut options = Options::clone(&self.options);
            options.pipeline = own.clone().or(options.pipeline);
            Rc::new(Loader { is_inputs_own: own.is_some(), ..Loader::new(Rc::new(options)) })
        };
        self.loaders.borrow_mut().entry(own.clone()).or_insert_with(create).clone()
    }

    pub fn driver(&self) -> Driver<'_> {
        Driver::new(&self.options, Scope::All)
    }

    pub fn parts(&self, child: &Child, input: usize) -> Rc<[Part]> {
        let mut last = self.parts.borrow_mut();
        match &*last {
            Some((index, parts)) if *index == input => parts.clone(),
            _ => last.insert((input, self.input(input).parts(child).into())).1.clone(),
        }
    }

    pub fn examine(&self, child: &Child, job: Job) -> JobResult {
        let parts = self.parts(child, job.input);
        if job.part.is_none() && parts.len() != 1 {
            return JobResult::Parts(parts.len());
        }
        let part = &parts[job.part.unwrap_or(0)];
        let source = self.source(job, part);
        if let Some(checked) = self.plan.stand_in(job, self.driver().needs()) {
            return JobResult::Checked(checked);
        }
        child.checkpoint(&(&source.member, Progress::Reading));
        let checked = match &part.payload {
            Payload::PassedOver(gap) => return JobResult::PassedOver(source, gap.clone()),
            Payload::Unreadable(problem) => {
                return JobResult::Unusable(source, Unusable::Unreadable(problem.clone()));
            }
            Payload::Native(content) => self.examine_native(child, content, &source),
            Payload::Bitcode(content) | Payload::Text(content) => {
                self.examine_module(child, job, part, content, &source)
            }
        };
        match (checked, &part.payload) {
            (Ok(mut checked), _) => {
                checked.result.facts[0].add_definitions(&part.native_definitions);
                self.plan.annotate(job, self.output(job.input), &mut checked.result.facts[0]);
                JobResult::Checked(checked)
            }
            (Err(Unusable::NotIr(problem)), Payload::Text(text))
                if part.may_be_stray && looks_like_ir(text) =>
            {
                JobResult::PassedOver(source, Gap::input("text that looks like IR", problem))
            }
            (Err(Unusable::NotIr(_) | Unusable::Empty), Payload::Text(_)) | (Err(_), Payload::Native(_))
                if part.may_be_stray =>
            {
                JobResult::PassedOver(source, stray_file())
            }
            (Err(problem), _) => JobResult::Unusable(source, problem),
        }
    }

    fn examine_module(
        &self,
        child: &Child,
        job: Job,
        part: &Part,
        content: &[u8],
        source: &Source,
    ) -> Result<CheckedModule, Unusable> {
        let loader = self.loader(job.input);
        let (context, is_bitcode) = (Context::new(child), matches!(part.payload, Payload::Bitcode(_)));
        let (mut module, target) = loader.load(child, &context, content, source.file(), is_bitcode)?;
        // White space and comments are a valid module.
        if part.may_be_stray
            && !is_bitcode
            && module.view().globals().next().is_none()
            && !looks_like_ir(content)
        {
            return Err(Unusable::Empty);
        }
        let warnings = isolate::take_warnings(child);
        child.checkpoint(&(&source.member, Progress::Optimising));
        let mut options = options_for(&self.options, &target, source, module.view());
        if let Some(output) = self.output(job.input).filter(|output| !output.watched_calls.is_empty()) {
            Rc::make_mut(&mut options.build.tracked_symbols).extend(output.watched_calls.iter().cloned());
        }
        let options = Rc::new(options);
        let listener: Rc<dyn Listener> = Rc::new(HistoryOnly(options.ub_scope()));
        let started = |watch: &Rc<Watch>| checkpoint_on_crash(child, watch, &options, source);
        let finish = |module: Module, history: Option<&Watch>| {
            child.checkpoint(&(&source.member, Progress::Linting));
            panics::inject("module");
            let compilation =
                Compilation { opt_level: loader.level(), history, ..Compilation::at(loader.stage(module)) };
            let cx = ModuleContext::new(module, &options.build, compilation);
            for warning in warnings {
                cx.gap(Gap::input("all of the file", format!("LLVM's reader warns: {warning}")));
            }
            CheckedModule {
                result: Driver::new(&options, Scope::All).examine(&cx, source.clone()),
                steps: history.map_or(0, Watch::changes),
                unknown_words: Some(target.unknown.clone()),
            }
        };
        loader.optimise(child, &mut module, &target, Rc::downgrade(&listener), started, finish)
    }

    fn examine_native(
        &self,
        child: &Child,
        content: &[u8],
        source: &Source,
    ) -> Result<CheckedModule, Unusable> {
        log!("reading the symbols of {}", source.origin());
        let (facts, mut gaps) =
            Facts::of_machine_code(Some(child), content, source.clone(), self.driver().needs())
                .map_err(Unusable::Unreadable)?;
        if !facts.offloads() {
            gaps.push(
                Gap::input("machine code", "it holds no IR, so it only supplies symbols")
                    .cure("compile with -flto or -emit-llvm"),
            );
        }
        Ok(CheckedModule {
            result: ModuleResult { facts: vec![facts], findings: Vec::new(), gaps },
            steps: 0,
            unknown_words: None,
        })
    }
}

fn looks_like_ir(text: &[u8]) -> bool {
    text.lines().any(|line| {
        ["define ", "declare ", "target triple", "module asm"].iter().any(|start| line.starts_with_str(start))
    })
}

/// The options for this module, with only the processor and the features that its target knows.
pub(super) fn options_for(options: &Options, target: &Target, source: &Source, module: Module) -> Options {
    let mut options = options.for_file(&[&source.input, source.file(), &module.source_file()]);
    options.build.cpu.clone_from(&target.cpu);
    options.build.features.clone_from(&target.features);
    options
}
