//! Runs LLVM in child processes, because it answers bad input by aborting.

use std::cell::RefCell;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::ffi::{self, ChildHandlers, RawDiagnostic};
use super::{Diagnostic, DiagnosticKind, Module, assertion};
use crate::model::Gap;
use crate::sys::{self, Child, ChildFailure, Task, Termination, log};

thread_local! {
    static WARNINGS: RefCell<Vec<Diagnostic>> = const { RefCell::new(Vec::new()) };
}

/// Why LLVM may read some input, although damage in it can make LLVM abort.
#[derive(Clone, Copy)]
pub enum ReadPermit {
    InChild(#[expect(dead_code, reason = "it is only a proof")] Child),
    /// An earlier job of the compile that is running has written it, so it has no damage.
    FreshInput,
}

impl From<&Child> for ReadPermit {
    fn from(child: &Child) -> Self {
        Self::InChild(*child)
    }
}

pub fn run<T: Serialize + DeserializeOwned>(
    task: Task,
    mut work: impl FnMut(&Child) -> T,
) -> Result<T, ChildFailure> {
    map(task, &[()], |child, ()| work(child), |_| ()).remove(0)
}

/// For a quick question that may abort. The command's workers are children already, and need no other.
pub fn away_from_host<T: Serialize + DeserializeOwned>(
    task: Task,
    work: impl Fn(&Child) -> T,
) -> Result<T, ChildFailure> {
    match Child::current() {
        Some(child) => Ok(work(&child)),
        None => run(task, work),
    }
}

/// As [`sys::map`], with LLVM's errors sent to the parent.
pub fn map<I, T: Serialize + DeserializeOwned>(
    task: Task,
    items: &[I],
    mut work: impl FnMut(&Child, &I) -> T,
    progress: impl FnMut(usize),
) -> Vec<Result<T, ChildFailure>> {
    let handlers = ChildHandlers { diagnosed: Some(diagnosed), outOfMemory: Some(out_of_memory) };
    let with_handlers = |child: &Child, item: &I| {
        // SAFETY: this process is a child, so the host keeps its own handlers.
        unsafe { ffi::irlint_take_over_fatal_errors(handlers) };
        WARNINGS.take();
        work(child, item)
    };
    sys::map(task, items, with_handlers, progress)
}

/// Makes the first error that LLVM reports about a host's module end the child.
pub fn abort_on_errors(_: &Child, module: Module) {
    let context = read!(LLVMGetModuleContext(module.raw()));
    // SAFETY: the context is alive, and this process is a copy that the host never sees.
    unsafe { ffi::irlint_take_over_diagnostics(context) }
}

/// The warnings that LLVM has given during this item, since the last call.
pub fn take_warnings(_: &Child) -> Vec<Diagnostic> {
    WARNINGS.take()
}

unsafe extern "C" fn diagnosed(raw: RawDiagnostic) {
    // SAFETY: the shim lends its parts for this call.
    let diagnostic = unsafe { Diagnostic::from_raw(&raw) };
    if !raw.isError {
        log!("LLVM warns: {diagnostic}");
        WARNINGS.with_borrow_mut(|warnings| warnings.push(diagnostic));
    } else if let Some(child) = Child::current() {
        child.report_error(&diagnostic);
    }
}

extern "C" fn out_of_memory() {
    if let Some(child) = Child::current() {
        child.exit_out_of_memory();
    }
}

impl ChildFailure {
    /// Why LLVM gave up. None if the cause was the system or irlint, and so says nothing of the input.
    pub fn diagnostic(&self) -> Option<Diagnostic> {
        if !self.termination.is_crash() {
            return None;
        }
        let asserted =
            || Some(Diagnostic::from_text(DiagnosticKind::Assertion, &assertion::find(&self.output)?));
        let last_words = self.output.lines().rfind(|line| !line.trim().is_empty());
        let crashed = || {
            let text = match (&self.termination, last_words) {
                (Termination::Crashed(libc::SIGABRT) | Termination::Exited(_), Some(words)) => {
                    words.to_owned()
                }
                (Termination::Crashed(signal), _) => Diagnostic::crash_text(*signal),
                (other, _) => other.to_string(),
            };
            Diagnostic::from_text(DiagnosticKind::Crash, &text)
        };
        Some(self.error().or_else(asserted).unwrap_or_else(crashed))
    }

    /// For a child that was expected to succeed.
    pub fn gap(&self, what: impl Into<String>) -> Gap {
        match self.diagnostic() {
            Some(diagnostic) => Gap::failure(what, format!("LLVM failed: {diagnostic}")),
            None => self.termination.gap(what),
        }
    }
}
