//! What a worker process does with one module.

use std::cell::RefCell;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::death::{Progress, leave_wreck_on_crash};
use super::load::{Loader, Target, Unusable};
use crate::analysis::{self, Examination};
use crate::facts::libcalls::Demand;
use crate::facts::{Facts, Source};
use crate::input::{Input, Part, Payload};
use crate::llvm::Module;
use crate::llvm::isolate::Child;
use crate::options::Options;
use crate::subject::{Setting, Subject};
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

pub struct Worker<'a> {
    pub inputs: &'a [Input],
    pub options: &'a Options,
    pub loader: Loader<'a>,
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
}

fn examine_native(content: &[u8], source: Source) -> Result<Examined, Unusable> {
    let facts = Facts::of_machine_code(content, source).map_err(Unusable::Unreadable)?;
    let examination = Examination { facts: vec![facts], findings: Vec::new() };
    Ok(Examined { examination, ..Examined::default() })
}

/// The options with only the processor and the features that the target knows.
pub fn options_for(options: &Options, target: &Target) -> Options {
    let mut options = options.clone();
    options.cpu.clone_from(&target.cpu);
    options.features.clone_from(&target.features);
    options
}
