//! Observes a host's own code generator, from LLVM 22 on. IR is lent only while it runs.

use std::borrow::Cow;
use std::cell::RefCell;
use std::ffi::c_int;
use std::io::Write;
use std::sync::{Once, OnceLock};

use inkwell::llvm_sys::{LLVMOpaqueMetadata, LLVMValue};

pub use super::ffi::RawInterest as BackendInterest;
use super::ffi::classes::{llvm_Module, llvm_TargetMachine};
use super::ffi::{self, BackendCallbacks, Bytes, RawDiagnostic};
use super::metadata::Metadata;
use super::{Diagnostic, DiagnosticKind, Function, Global, MachineView, Module};
use crate::model::to_text;
use crate::sys::{Interception, Termination, signals};

/// What an operand of a machine instruction names.
pub enum Referent<'m> {
    Global(Global<'m>),
    /// By its name in C.
    External(Cow<'m, str>),
    /// By its name in the object file.
    Symbol(Cow<'m, str>),
}

pub enum BackendEvent<'m> {
    /// One of the backend's passes on IR has ended, and may have declared a function. Told only for
    /// [`BackendInterest::Declarers`].
    IrPassEnded(Cow<'m, str>),
    /// Told from [`BackendInterest::SelectedReferences`] on, after instruction selection. From
    /// [`BackendInterest::References`] on, it is told again once the prologue is in.
    Reference { function: Function<'m>, to: Referent<'m>, location: Option<Metadata<'m>> },
    /// The host hears of it too, unless the ending is fatal.
    Error(Diagnostic),
    /// An entry of the assembler's symbol table, once all has been emitted.
    Symbol { name: Cow<'m, str>, is_defined: bool },
}

#[derive(Clone, Copy, PartialEq)]
pub enum BackendEnding {
    /// It ran all its passes, though perhaps with errors.
    Finished,
    /// The host asked for only some of its passes.
    Stopped,
    /// A fatal error or a crash. The host goes on to its stack dump, unless the observer exits.
    Fatal,
}

/// A panic in either aborts the host.
pub trait BackendObserver {
    fn see<'m>(&mut self, module: Module<'m>, event: BackendEvent<'m>);
    fn end(self: Box<Self>, module: Module, machine: MachineView, ending: BackendEnding);
}

/// A panic in `interest` or `start` aborts the host.
pub struct BackendHooks {
    /// Asked when this thread sets a backend up.
    pub interest: fn() -> BackendInterest,
    pub start: fn(Module, MachineView) -> Box<dyn BackendObserver>,
    /// What the host would have printed before the text of a fatal error.
    pub fatal_error_prefix: &'static str,
}

/// The views hold until the backend ends.
struct Running {
    module: Module<'static>,
    machine: MachineView<'static>,
    observer: Box<dyn BackendObserver>,
    /// None if the system refused. A crash is then the host's alone.
    interception: Option<Interception>,
}

static HOOKS: OnceLock<BackendHooks> = OnceLock::new();

thread_local! {
    static RUNNING: RefCell<Option<Running>> = const { RefCell::new(None) };
}

pub const CAN_OBSERVE_BACKENDS: bool = cfg!(llvm_since = "22");

/// Only the first call counts.
pub fn observe_backends(hooks: BackendHooks) {
    static REGISTERED: Once = Once::new();
    HOOKS.get_or_init(|| hooks);
    let callbacks = BackendCallbacks {
        interest: Some(interest),
        started: Some(started),
        irPassEnded: Some(ir_pass_ended),
        referenced: Some(referenced),
        diagnosed: Some(diagnosed),
        symbol: Some(symbol),
        finished: Some(finished),
        failed: Some(failed),
    };
    // SAFETY: the callbacks need no state but `HOOKS`, which is set.
    REGISTERED.call_once(|| unsafe { ffi::irlint_observe_backends(callbacks) });
}

fn hooks() -> &'static BackendHooks {
    HOOKS.get().expect("the hooks are set before the callbacks")
}

extern "C" fn interest() -> BackendInterest {
    (hooks().interest)()
}

unsafe extern "C" fn started(module: *mut llvm_Module, machine: *mut llvm_TargetMachine) {
    // SAFETY: both outlive the backend's run, and `end` drops the views.
    let lent = unsafe { Module::from_raw(module).zip(MachineView::from_raw(machine)) };
    RUNNING.set(lent.map(|(module, machine)| Running {
        module,
        machine,
        observer: (hooks().start)(module, machine),
        interception: Interception::start(crashed),
    }));
}

/// Nothing is told while the observer itself is at work.
fn tell(event: BackendEvent) {
    RUNNING.with(|running| {
        if let Ok(Some(running)) = running.try_borrow_mut().as_deref_mut() {
            running.observer.see(running.module, event);
        }
    });
}

fn end(ending: BackendEnding) {
    let running = RUNNING.with(|running| running.try_borrow_mut().ok()?.take());
    let Some(Running { module, machine, observer, interception }) = running else { return };
    // A crash handler is running on its stack.
    let interception = interception.filter(|_| ending == BackendEnding::Fatal);
    observer.end(module, machine, ending);
    std::mem::forget(interception);
}

unsafe extern "C" fn ir_pass_ended(pass: Bytes) {
    // SAFETY: the shim lends the name for this call.
    tell(BackendEvent::IrPassEnded(to_text(unsafe { pass.get() })));
}

unsafe extern "C" fn referenced(
    function: *const LLVMValue,
    global: *const LLVMValue,
    symbol: Bytes,
    is_mangled: bool,
    location: *const LLVMOpaqueMetadata,
) {
    // SAFETY: the shim lends all of these for this call.
    let (function, global, symbol, location) = unsafe {
        (Function::from_raw(function), Global::from_raw(global), symbol.get(), Metadata::from_raw(location))
    };
    let to = match global {
        Some(global) => Referent::Global(global),
        None if is_mangled => Referent::Symbol(to_text(symbol)),
        None => Referent::External(to_text(symbol)),
    };
    if let Some(function) = function {
        tell(BackendEvent::Reference { function, to, location });
    }
}

unsafe extern "C" fn diagnosed(raw: RawDiagnostic) {
    // SAFETY: the shim lends its parts for this call.
    tell(BackendEvent::Error(unsafe { Diagnostic::from_raw(&raw) }));
}

unsafe extern "C" fn symbol(name: Bytes, is_defined: bool) {
    // SAFETY: the shim lends the name for this call.
    tell(BackendEvent::Symbol { name: to_text(unsafe { name.get() }), is_defined });
}

extern "C" fn finished(is_complete: bool) {
    end(if is_complete { BackendEnding::Finished } else { BackendEnding::Stopped });
}

unsafe extern "C" fn failed(raw: RawDiagnostic) {
    // SAFETY: the shim lends its parts for this call.
    let (text, diagnostic) = unsafe { (raw.text.get(), Diagnostic::from_raw(&raw)) };
    std::io::stderr().write_all(&[hooks().fatal_error_prefix.as_bytes(), text, b"\n"].concat()).ok();
    tell(BackendEvent::Error(diagnostic));
    end(BackendEnding::Fatal);
}

extern "C" fn crashed(signal: c_int) {
    // A crash for want of memory says nothing about the code.
    if !signals::is_out_of_memory() && Termination::small_stack(signal).is_none() {
        signals::with_alarm(600, || {
            tell(BackendEvent::Error(Diagnostic::new(
                DiagnosticKind::Crash,
                &Diagnostic::crash_text(signal),
            )));
            end(BackendEnding::Fatal);
        });
    }
    Interception::leave_to_host(signal);
}
