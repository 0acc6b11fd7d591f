//! Compiles extracts. Each gets a verdict, or else a gap that says why it has none.

use std::hash::BuildHasher;

use serde::{Deserialize, Serialize};

use super::probe_references::ProbeReferences;
use super::{Backend, Extract};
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

/// The verdict on the module as it is. It takes a whole run of the backend.
pub struct WholeModule;

impl Analysis for WholeModule {
    type Output<'m> = Option<Verdict>;

    fn run(cx: &ModuleContext) -> Option<Verdict> {
        Backend::of(cx).compile_one(Extract::Module)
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
        if !is_expected(&diagnostic) {
            self.suspect_module(diagnostic);
            return None;
        }
        Some(diagnostic)
    }

    /// The caller must get an answer in another way, or call [`Self::record_gap`].
    pub(super) fn try_compile(self, extracts: &[Extract<'m>]) -> Vec<Result<Verdict, Unanswered>> {
        let Some(first) = extracts.first() else { return Vec::new() };
        if !self.exists() || !(self.takes_extracts() || first.is_module()) {
            let why = if self.exists() { Unanswered::NeedsWholeModule } else { Unanswered::NoBackend };
            return vec![Err(why); extracts.len()];
        }
        let results = isolate::map(
            Task::new(first.purpose(), 30),
            extracts,
            |child, extract| self.emit(child, extract),
            |_| (),
        );
        let answers: Vec<_> = results.into_iter().map(|result| result.unwrap_or_else(judge)).collect();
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
            Unanswered::NeedsWholeModule if self.cx.build.confirm => return,
            Unanswered::NeedsWholeModule => {
                Gap::input(SUBJECT, format!("the backend for {} takes only whole modules", triple.text))
                    .cure("`--confirm` gives it one")
            }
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
        child.set_time_limit(extract.time_limit(self.cx));
        isolate::abort_on_errors(child, self.cx.module);
        child.checkpoint(&Phase::InBackend);
        let machine = self.machine(child).ok_or(Unanswered::NoBackend)?;
        child.checkpoint(&Phase::Copying);
        let copy = extract.copy(child, self.cx);
        let mut module =
            copy.ok_or_else(|| Unanswered::CopyFailed("LLVM cannot read its own bitcode".to_owned()))?;
        module.strip_debug_info();
        module.erase_calls(|callee| self.never_sees(callee));
        let validity = module.verify();
        if let (Err(problems), false) = (&validity, extract.is_module()) {
            return Err(Unanswered::InvalidCopy(problems.lines().next().unwrap_or_default().to_owned()));
        }
        child.checkpoint(&Phase::InBackend);
        let object = machine.emit(module, validity.is_ok()).ok_or(Unanswered::NoBackend)?;
        let symbols = native::symbols(&object);
        // A target that writes no objects has no library either, and rejects a call of one.
        let is_readable = symbols.is_ok() || object.is_empty();
        let symbols = symbols.unwrap_or_default();
        Ok(Verdict::Emitted(EmittedObject {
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
