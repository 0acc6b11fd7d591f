//! Reads one module, and prepares it as opt and llc would. All of this runs in a worker.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::analysis::Stage;
use crate::analysis::watch::{Listener, Watch};
use crate::driver::Options;
use crate::llvm::{Context, Machine, Module, OwnedModule, PassBuilder, Pipeline, Processor, Triple};
use crate::object::time_to_read;
use crate::sys::Child;

#[derive(Clone, Debug, thiserror::Error, Serialize, Deserialize)]
pub(super) enum Unusable {
    #[error("{0}")]
    Unreadable(String),
    #[error("not LLVM IR ({0}); for source code, lint the output of `clang -c -emit-llvm`")]
    NotIr(String),
    #[error("damaged bitcode, or bitcode of a newer LLVM: {0}")]
    BadBitcode(String),
    #[error("the file is empty")]
    Empty,
    #[error("the IR fails LLVM's Verifier: {0}")]
    Invalid(String),
    #[error("this LLVM has no backend for the triple '{0}'")]
    UnknownTriple(String),
    #[error("--passes: {0}")]
    Pipeline(String),
}

pub(super) struct Loader {
    pub options: Rc<Options>,
    /// Whether the pipeline is that of the input's own compile, and not one that the user asked for.
    pub is_inputs_own: bool,
    /// For each triple, what its target knows of the options.
    pub targets: RefCell<FxHashMap<String, Option<Rc<Target>>>>,
}

pub struct Target {
    /// For the default processor: one that the target refuses must not keep the module from loading.
    machine: Machine,
    pub cpu: String,
    pub features: String,
    /// The words of `--mcpu` and `--mattr` that it does not know. They may be meant for the other
    /// side of an offload program.
    pub unknown: Vec<String>,
}

impl Loader {
    pub fn new(options: Rc<Options>) -> Self {
        Self { options, is_inputs_own: false, targets: RefCell::default() }
    }

    /// The backend's optimisation level that goes with the pipeline.
    pub fn level(&self) -> u32 {
        let pipeline = self.options.pipeline.as_deref().unwrap_or_default();
        (0..=3).find(|level| pipeline.contains(&format!("<O{level}>"))).unwrap_or(2)
    }

    pub fn stage(&self, module: Module) -> Stage {
        match &self.options.pipeline {
            Some(pipeline) if pipeline.contains("pre-link") && self.is_inputs_own => {
                match Stage::of(module) {
                    Stage::Final => Stage::Provisional,
                    stage => stage,
                }
            }
            Some(pipeline) if pipeline.contains("pre-link") => Stage::BeforeLink,
            Some(pipeline)
                if pipeline.contains("lto<")
                    || (pipeline.contains("default<") && !Stage::is_offload_bitcode(module)) =>
            {
                Stage::Final
            }
            _ => Stage::of(module),
        }
    }

    fn triple(&self, own: &str) -> Triple {
        Triple::new(self.options.build.triple.as_deref().unwrap_or(own))
    }

    fn target(&self, child: &Child, triple: &Triple) -> Option<Rc<Target>> {
        let create = || {
            let Processor { cpu, added_features: features, .. } = self.options.build.processor();
            let features = features.split(',').filter(|feature| !feature.is_empty());
            let (known, unknown): (Vec<_>, Vec<_>) =
                features.partition(|feature| triple.knows_feature(feature.trim_start_matches(['+', '-'])));
            let mut unknown: Vec<_> =
                unknown.into_iter().map(|feature| format!("--mattr: '{feature}' is not a feature")).collect();
            let is_known_cpu = cpu.is_empty() || triple.knows_cpu(cpu);
            unknown.extend((!is_known_cpu).then(|| format!("--mcpu: '{cpu}' is not a processor")));
            let signed = known.into_iter().map(|feature| {
                if feature.starts_with(['+', '-']) { feature.to_owned() } else { format!("+{feature}") }
            });
            let (cpu, features) =
                (if is_known_cpu { cpu } else { "" }.to_owned(), signed.collect::<Vec<_>>().join(","));
            let machine = Machine::new(child, triple, Processor::default(), self.level(), None, None)?;
            Some(Rc::new(Target { machine, cpu, features, unknown }))
        };
        self.targets.borrow_mut().entry(triple.text.clone()).or_insert_with(create).clone()
    }

    pub fn load<'c>(
        &self,
        child: &Child,
        context: &'c Context,
        content: &[u8],
        name: &str,
        is_bitcode: bool,
    ) -> Result<(OwnedModule<'c>, Rc<Target>), Unusable> {
        if content.is_empty() {
            return Err(Unusable::Empty);
        }
        child.set_time_limit(time_to_read(content.len() as u64));
        let layout_for = |triple: &str| Some(self.target(child, &self.triple(triple))?.machine.data_layout());
        let unparsable = if is_bitcode { Unusable::BadBitcode } else { Unusable::NotIr };
        let mut module = OwnedModule::parse(context, content, name, layout_for).map_err(unparsable)?;
        let triple = self.triple(&module.view().triple());
        let target = self.target(child, &triple).ok_or(Unusable::UnknownTriple(triple.text))?;
        target.machine.adopt(&mut module, &target.features);
        module.verify().map_err(|problems| Unusable::Invalid(first_complaint(&problems)))?;
        child.set_time_limit(time_to_process(content));
        Ok((module, target))
    }

    /// Runs the pipeline, if there is one, then `finish`, while the watch's history is still good.
    pub fn optimise<T>(
        &self,
        child: &Child,
        module: &mut OwnedModule,
        target: &Target,
        listener: Weak<dyn Listener>,
        started: impl Fn(&Rc<Watch>),
        finish: impl FnOnce(Module, Option<&Watch>) -> T,
    ) -> Result<T, Unusable> {
        let Some(text) = &self.options.pipeline else { return Ok(finish(module.view(), None)) };
        // The module may name an ABI, which the shared machine knows nothing of.
        let processor = Processor { cpu: &target.cpu, features: "", added_features: &target.features };
        let machine = Machine::new(
            child,
            &Triple::new(&module.view().triple()),
            processor,
            self.level(),
            Some(module.view()),
            None,
        );
        let pipeline = Pipeline { text, plugins: &self.options.pass_plugins };
        let install = |builder: PassBuilder| Watch::install(builder, listener.clone()).inspect(&started);
        pipeline
            .run(module, machine.as_ref().map(Machine::view), install, |module, watch| {
                finish(module, watch.as_deref())
            })
            .map_err(Unusable::Pipeline)
    }
}

/// The seconds of processor time for a pipeline and the lints: roughly 10 ms for each instruction.
pub(super) fn time_to_process(content: &[u8]) -> u32 {
    u32::try_from(60 + content.len() / 1000).unwrap_or(u32::MAX)
}

/// The Verifier's first message, with the line of IR that it is about.
pub(super) fn first_complaint(problems: &str) -> String {
    problems.lines().take(2).map(str::trim).collect::<Vec<_>>().join(": ").chars().take(300).collect()
}
