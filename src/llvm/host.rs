//! The process around us: its diagnostics, its crash dump and its exit.

use std::cell::RefCell;
use std::ffi::{c_int, c_void};
use std::sync::Once;

use super::ffi::{self, collect};
use super::{Function, Module};
use crate::model::Position;
use crate::sys::{panics, signals};

/// Reports an error through the host's own diagnostics.
pub fn diagnose(module: Module, function: Option<Function>, position: Option<&Position>, text: &str) {
    let nowhere = Position::default();
    let Position { directory, file, line, column } = position.unwrap_or(&nowhere);
    query!(irlint_diagnose(module, function, directory.as_str(), file.as_str(), *line, *column, text));
}

/// Ends the host with status 1, and without a crash dump.
pub fn fail() -> ! {
    exit(1)
}

/// Ends the host at once, and removes the outputs that it has not finished.
pub fn exit(status: i32) -> ! {
    query!(irlint_exit_host(status));
    unreachable!("the shim has ended the process")
}

/// As [`fail`], but clang's driver still cleans up, as it does after a fatal error of its own.
pub fn fail_to_driver() -> ! {
    // It jumps over the frames between, as each of clang's fatal errors does. What they own is leaked.
    query!(irlint_return_to_driver());
    fail()
}

/// From now on a crash ends the host as [`fail`] does. For when its cause has been reported.
pub fn fail_on_crash() {
    extern "C" fn crashed(_: c_int) -> ! {
        fail()
    }
    signals::on_crash(crashed);
}

/// Runs the handler when the host shuts LLVM down, as the last thing that it does.
pub fn on_shutdown(handler: extern "C" fn()) {
    // SAFETY: the shim only stores the function.
    unsafe { super::ffi::irlint_on_shutdown(Some(handler)) }
}

#[derive(Default)]
struct CrashHandlers {
    pipeline: Option<Box<dyn FnOnce()>>,
    backend: Option<Box<dyn FnOnce(LegacyPass)>>,
}

thread_local! {
    static ON_CRASH: RefCell<CrashHandlers> = RefCell::default();
}

/// Runs `handler` if this thread crashes, in place of the one set before.
pub fn on_crash(handler: impl FnOnce() + 'static) {
    register_with_llvm();
    ON_CRASH.with_borrow_mut(|handlers| handlers.pipeline = Some(Box::new(handler)));
}

/// Runs `handler` if this thread crashes in a pass of the backend, in place of the one set before.
pub fn on_backend_crash(handler: impl FnOnce(LegacyPass) + 'static) {
    register_with_llvm();
    ON_CRASH.with_borrow_mut(|handlers| handlers.backend = Some(Box::new(handler)));
}

fn register_with_llvm() {
    extern "C" fn crashed(_: *mut c_void) {
        signals::exit_if_out_of_memory();
        let explain = || {
            let CrashHandlers { pipeline, backend } = ON_CRASH.take();
            if let Some(handler) = pipeline {
                handler();
            }
            if let Some((handler, pass)) = backend.zip(running_legacy_pass()) {
                handler(pass);
            }
        };
        // The crash itself is reported whatever happens here.
        signals::with_alarm(90, || _ = panics::catch(explain));
    }
    static REGISTERED: Once = Once::new();
    // SAFETY: the handler ignores its argument, and lets no panic out.
    REGISTERED.call_once(|| unsafe { ffi::irlint_on_crash(Some(crashed)) });
}

/// A pass that the backend's pass manager is running.
pub struct LegacyPass {
    /// Such as `X86 DAG->DAG Instruction Selection`.
    pub description: String,
    pub function: Option<String>,
}

/// That manager has no instrumentation, so this reads the line that it keeps for a stack dump.
pub fn running_legacy_pass() -> Option<LegacyPass> {
    let line = collect(|out| query!(irlint_innermost_stack_entry(out))).1;
    let (description, unit) = line.strip_prefix("Running pass '")?.split_once("' on ")?;
    let function =
        unit.strip_prefix("function '@").map(|name| name.trim_end().trim_end_matches('\'').trim_matches('"'));
    Some(LegacyPass { description: description.to_owned(), function: function.map(str::to_owned) })
}

/// The same for the new pass manager: the running function pass as a pipeline spells it, and its function's name.
pub(super) fn running_function_pass() -> Option<(String, String)> {
    let line = collect(|out| query!(irlint_innermost_stack_entry(out))).1;
    let (pass, function) = line.strip_prefix("Running pass \"")?.split_once("\" on function \"")?;
    Some((pass.to_owned(), function.strip_suffix("\"\n")?.to_owned()))
}
