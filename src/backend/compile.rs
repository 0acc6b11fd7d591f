//! Compiles extracts. Each gets a verdict, or else a gap that says why it has none.

use std::hash::BuildHasher;

use serde::{Deserialize, Serialize};

use super::probe_references::ProbeReferences;
use super::{Backend, Extract, ProcessorCheck};
use crate::analysis::{Analysis, ModuleContext};
use crate::llvm::{Diagnostic, isolate};
use crate::model::{Gap, Site};
use crate::object::native;
use crate::sys::{Child, ChildFailure, Task, Termination, log, panics};

/// What goes unchecked when the backend gives no answer.
pub const SUBJECT: &str = "what the backend does with this code";

#[derive(Clone, Serialize, Deserialize)]
pub enum Verdict {
    Emitted(EmittedObject),
    Rejected(Diagnostic),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct EmittedObject {
    /// Under their C names.
    pub undefined: Vec<String>,
    /// False if there is no object file to read them from.
    pub has_symbols: bool,
    pub defines_probe: bool,
    pub digest: u64,
    /// False if irlint cannot read its format, so that its symbols are unknown.
    is_readable: bool,
    /// Empty unless several probes were compiled together.
    pub(super) references: ProbeReferences,
}

impl Verdict {
    pub fn rejection(&self) -> Option<&Diagnostic> {
        if let Self::Rejected(diagnostic) = self { Some(diagnostic) } else { None }
    }

    pub fn undefined(&self) -> &[String] {
        if let Self::Emitted(object) = self { &object.undefined } else { &[] }
    }
}

/// Why there is no verdict.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Unanswered {
    NoBackend,
    NeedsWholeModule,
    BadProcessor,
    /// The extract is not valid IR apart from its module.
    InvalidCopy(String),
    /// LLVM failed while irlint was making the extract.
    CopyFailed(String),
    Child(Termination),
}

impl Unanswered {
    /// Whether another extract of the same code could get an answer.
    pub(super) fn is_about_copy(&self) -> bool {
        matches!(self, Self::InvalidCopy(_) | Self::CopyFailed(_))
    }
}

/// Whose fault a crash of the child would be.
#[derive(PartialEq, Serialize, Deserialize)]
enum Phase {
    Copying,
    InBackend,
}

/// The verdict on the module as a backend would get it. It takes a whole run of the backend.
pub struct WholeModule;

impl Analysis for WholeModule {
    type Output<'m> = Option<Verdict>;

    fn run(cx: &ModuleContext) -> Option<Verdict> {
        let refusal = cx.get::<ProcessorCheck>().as_ref().and_then(|fault| fault.rejection.clone());
        refusal.map(Verdict::Rejected).or_else(|| Backend::of(cx).compile_one(Extract::Module))
    }
}

impl<'m> Backend<'_, 'm> {
    /// Where there is no verdict, the gap has been recorded.
    pub fn compile(self, extracts: &[Extract<'m>]) -> Vec<Option<Verdict>> {
        let answers = extracts.iter().zip(self.try_compile(extracts));
        answers.map(|(extract, answer)| answer.map_err(|why| self.record_gap(extract, &why)).ok()).collect()
    }

    pub fn compile_one(self, extract: Extract<'m>) -> Option<Verdict> {
        self.compile(&[extract]).remove(0)
    }

    /// For a check that needs the object. A rejection leaves `what` unchecked.
    pub fn objects(self, extracts: &[Extract<'m>], what: &str) -> Vec<Option<EmittedObject>> {
        let object = |verdict| match verdict? {
            Verdict::Emitted(object) => Some(object),
            Verdict::Rejected(diagnostic) => {
                self.cx.gap(Gap::input(
                    what,
                    format!("the backend rejects an extract of the code: {diagnostic}"),
                ));
                self.suspect_module(diagnostic);
                None
            }
        };
        self.compile(extracts).into_iter().map(object).collect()
    }

    /// For a check that expects one fault. Any other rejection is left to a compile of the whole module.
    pub fn rejection_if(
        self,
        extract: Extract<'m>,
        is_expected: impl Fn(&Diagnostic) -> bool,
    ) -> Option<Diagnostic> {
        let Verdict::Rejected(diagnostic) = self.compile_one(extract)? else { return None };
        if !is_expected(&diagnostic) || !self.may_explain_host(&diagnostic) {
            self.suspect_module(diagnostic);
            return None;
        }
        Some(diagnostic)
    }

    /// False if the host's own backend has run, and did not fail in such a way.
    pub(super) fn may_explain_host(self, diagnostic: &Diagnostic) -> bool {
        self.cx.backend_run().is_none_or(|run| run.errors.iter().any(|error| error.resembles(diagnostic)))
    }

    /// For a module on which the backend may never end. Running out of time is then no failure of irlint's.
    pub(super) fn compile_briefly(self) -> Option<Verdict> {
        const SECONDS: u32 = 2;
        match self.start_children(&[Extract::Module], Some(SECONDS)).remove(0) {
            Err(Unanswered::Child(Termination::TimedOut(_))) => None,
            answer => answer.map_err(|why| self.record_gap(&Extract::Module, &why)).ok(),
        }
    }

    /// The caller must get an answer in another way, or call [`Self::record_gap`].
    pub(super) fn try_compile(self, extracts: &[Extract<'m>]) -> Vec<Result<Verdict, Unanswered>> {
        let Some(first) = extracts.first() else { return Vec::new() };
        let obstacle = match () {
            () if !self.exists() => Some(Unanswered::NoBackend),
            () if self.needs_whole_modules() && !first.is_module() => Some(Unanswered::NeedsWholeModule),
            () => self.is_halted().then_some(Unanswered::BadProcessor),
        };
        if let Some(why) = obstacle {
            return vec![Err(why); extracts.len()];
        }
        self.note_start();
        let answers = self.start_children(extracts, None);
        if super::may_lack_library(self.cx)
            && answers
                .iter()
                .any(|answer| matches!(answer, Ok(Verdict::Emitted(object)) if !object.is_readable))
        {
            let cause = format!("irlint cannot read the object files of {}", self.cx.triple().text);
            self.cx.gap(Gap::input("the symbols that the backend adds", cause));
        }
        answers
    }

    /// Without `seconds`, each extract gets the time that its size calls for.
    pub(super) fn start_children(
        self,
        extracts: &[Extract<'m>],
        seconds: Option<u32>,
    ) -> Vec<Result<Verdict, Unanswered>> {
        let emit = |child: &Child, extract: &Extract<'m>| {
            child.set_time_limit(seconds.unwrap_or_else(|| extract.time_limit(self.cx)));
            self.emit(child, extract)
        };
        let results = isolate::map(Task::new(extracts[0].purpose(), 30), extracts, emit, |_| ());
        results.into_iter().map(|result| result.unwrap_or_else(judge)).collect()
    }

    pub(super) fn record_gap(self, extract: &Extract<'m>, why: &Unanswered) {
        let triple = self.cx.triple();
        let gap = match why {
            Unanswered::NoBackend if triple.text == "unknown" => {
                Gap::input(SUBJECT, "it names no target").cure("give it one with `mtriple`")
            }
            Unanswered::NoBackend => {
                let cause = format!("this LLVM has no backend for {}", triple.text);
                // Then the user has asked for the backend by name.
                if self.cx.build.confirm { Gap::failure(SUBJECT, cause) } else { Gap::input(SUBJECT, cause) }
            }
            // That is compiled in the end.
            Unanswered::NeedsWholeModule => return,
            Unanswered::BadProcessor => Gap::input(SUBJECT, "the backend cannot compile for its processor"),
            Unanswered::InvalidCopy(problem) => {
                self.suspect_module(problem);
                Gap::input("which calls the backend adds", "the code is not valid apart from its module")
            }
            Unanswered::CopyFailed(problem) => {
                Gap::failure(SUBJECT, format!("irlint could not copy it: {problem}"))
                    .cure(panics::Panic::CURE)
            }
            Unanswered::Child(termination) => termination.gap(SUBJECT),
        };
        let site =
            if let Extract::Body(function) = extract { self.cx.site_of(*function) } else { Site::default() };
        self.cx.gap(gap.at(site));
    }

    fn emit(self, child: &Child, extract: &Extract<'m>) -> Result<Verdict, Unanswered> {
        panics::inject("backend");
        isolate::abort_on_errors(child, self.cx.module);
        child.checkpoint(&Phase::InBackend);
        let machine = self.machine(child).ok_or(Unanswered::NoBackend)?;
        child.checkpoint(&Phase::Copying);
        let copy = extract.copy(child, self.cx);
        let mut module =
            copy.ok_or_else(|| Unanswered::CopyFailed("LLVM cannot read its own bitcode".to_owned()))?;
        if !extract.is_module() {
            module.strip_debug_info();
        }
        module.erase_calls(|callee| self.never_sees(callee));
        let validity = module.verify();
        if let (Err(problems), false) = (&validity, extract.is_module()) {
            return Err(Unanswered::InvalidCopy(problems.lines().next().unwrap_or_default().to_owned()));
        }
        child.checkpoint(&Phase::InBackend);
        // Probes and bodies are compiled for their symbols, which takes an object file.
        let assemble = match extract {
            Extract::Probes(_) | Extract::Assembly(_) | Extract::Body(_) => true,
            Extract::ModuleToAssembly => false,
            _ => self.cx.integrates_assembler(),
        };
        let object = machine.emit(module, validity.is_ok(), assemble).ok_or(Unanswered::NoBackend)?;
        let symbols = native::symbols(&object);
        // A target that writes no objects has no library either, and rejects a call of one.
        let is_readable = symbols.is_ok() || object.is_empty();
        let symbols = symbols.unwrap_or_default();
        Ok(Verdict::Emitted(EmittedObject {
            has_symbols: !object.is_empty() && is_readable,
            defines_probe: symbols.defined.iter().any(|symbol| symbol.starts_with("irlint_probe")),
            undefined: symbols.undefined,
            digest: rustc_hash::FxBuildHasher.hash_one(&object),
            is_readable,
            references: match extract {
                Extract::Probes(probes) if probes.len() > 1 => ProbeReferences::read(&object, probes.len()),
                _ => ProbeReferences::default(),
            },
        }))
    }
}

fn judge(failure: ChildFailure) -> Result<Verdict, Unanswered> {
    match failure.diagnostic() {
        Some(diagnostic) if failure.checkpoints().next_back() == Some(Phase::InBackend) => {
            log!("the backend rejects it: {diagnostic}");
            Ok(Verdict::Rejected(diagnostic))
        }
        Some(diagnostic) => Err(Unanswered::CopyFailed(diagnostic.to_string())),
        None => Err(Unanswered::Child(failure.termination)),
    }
}
