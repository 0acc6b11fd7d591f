//! The process around us: its diagnostics, its crash dump and its exit.

use std::cell::RefCell;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use inkwell::llvm_sys::prelude::LLVMContextRef;

use super::isolate::Child;
use super::text::{Bytes, Sink, collect};
use super::{Context, Function, Id, Module};
use crate::report::Position;

unsafe extern "C" {
    fn irlint_take_over_diagnostics(context: LLVMContextRef);
    safe fn irlint_diagnose(
        module: Module,
        function: Option<Function>,
        directory: Bytes,
        file: Bytes,
        line: u32,
        column: u32,
        error: bool,
        text: Bytes,
    );
    safe fn irlint_on_crash(handler: extern "C" fn(*mut c_void));
    safe fn irlint_current_activity(out: Sink);
    safe fn irlint_fail_host() -> !;
}

impl Child {
    /// Makes the first error that LLVM reports about this module end the process.
    pub fn abort_on_errors(&self, module: Module) {
        let context = read!(LLVMGetModuleContext(module.raw()));
        // SAFETY: the context is alive, and this process is a copy that the host never sees.
        unsafe { irlint_take_over_diagnostics(context) }
    }

    /// A context that prints no warnings, and whose first error ends the process.
    pub fn context(&self) -> Context {
        let context = Context::create();
        // SAFETY: the context is alive and ours.
        unsafe { irlint_take_over_diagnostics(context.raw()) };
        context
    }

    /// A module of the parent's that may since have been freed. If so, only this child crashes.
    pub fn revive<'m>(&self, module: Id) -> Option<Module<'m>> {
        Module::new(std::ptr::with_exposed_provenance_mut(module.0))
    }
}

/// Reports through the host's own diagnostics.
pub fn diagnose(
    module: Module,
    function: Option<Function>,
    position: Option<&Position>,
    error: bool,
    text: &str,
) {
    let nowhere = Position::default();
    let Position { directory, file, line, column } = position.unwrap_or(&nowhere);
    irlint_diagnose(
        module,
        function,
        Bytes::of(directory),
        Bytes::of(file),
        *line,
        *column,
        error,
        Bytes::of(text),
    );
}

/// Ends the host with status 1, and without a crash dump.
pub fn fail() -> ! {
    irlint_fail_host()
}

/// From now on a crash ends the host as [`fail`] does. For when its cause has been reported.
pub fn fail_on_crash() {
    extern "C" fn crashed(_: libc::c_int) {
        fail()
    }
    for signal in [libc::SIGABRT, libc::SIGBUS, libc::SIGILL, libc::SIGSEGV, libc::SIGTRAP] {
        // SAFETY: the handler does no more than LLVM's own, which it replaces, and does not return.
        unsafe { libc::signal(signal, crashed as *const () as libc::sighandler_t) };
    }
}

type Handler = Box<dyn FnOnce()>;

thread_local! {
    /// For a crash in a pipeline, and for one in the backend.
    static ON_CRASH: RefCell<[Option<Handler>; 2]> = const { RefCell::new([None, None]) };
}

/// Runs `handler` if this thread crashes, in place of the one set before.
pub fn on_crash(handler: impl FnOnce() + 'static) {
    set_handler(0, Box::new(handler));
}

/// Runs `handler` if this thread crashes in a pass of the backend, in place of the one set before.
pub fn on_backend_crash(handler: impl FnOnce(Activity) + 'static) {
    set_handler(1, Box::new(|| backend_activity().map_or((), handler)));
}

fn set_handler(slot: usize, handler: Handler) {
    extern "C" fn crashed(_: *mut c_void) {
        let handlers =
            ON_CRASH.try_with(|slots| slots.try_borrow_mut().map(|mut slots| std::mem::take(&mut *slots)));
        // SAFETY: only sets a timer, which ends a handler that blocks on a lock of the crashed code.
        unsafe { libc::alarm(90) };
        for handler in handlers.into_iter().flatten().flatten().flatten() {
            catch_unwind(AssertUnwindSafe(handler)).ok();
        }
        // SAFETY: cancels that timer.
        unsafe { libc::alarm(0) };
    }
    static REGISTERED: Once = Once::new();
    ON_CRASH.with_borrow_mut(|slots| slots[slot] = Some(handler));
    REGISTERED.call_once(|| irlint_on_crash(crashed));
}

/// What the backend's pass manager is doing.
pub struct Activity {
    /// The pass's description, such as `X86 DAG->DAG Instruction Selection`.
    pub pass: String,
    pub function: Option<String>,
}

pub fn backend_activity() -> Option<Activity> {
    let line = collect(|out| irlint_current_activity(out)).1;
    let (pass, unit) = line.strip_prefix("Running pass '")?.split_once("' on ")?;
    let function =
        unit.strip_prefix("function '@").map(|name| name.trim_end().trim_end_matches('\'').trim_matches('"'));
    Some(Activity { pass: pass.to_owned(), function: function.map(str::to_owned) })
}
