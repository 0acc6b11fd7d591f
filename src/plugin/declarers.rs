//! A second run that tells which of the backend's passes declared which function.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use crate::analysis::BackendRun;
use crate::llvm::codegen::{
    self, BackendEnding, BackendEvent, BackendHooks, BackendInterest, BackendObserver,
};
use crate::llvm::{MachineView, Module, Triple, host};
use crate::sys::rerun::Rerun;

/// The pass, by the function's name.
pub(super) type Declarers = FxHashMap<String, String>;

/// Who asks, and about which module. A linker may run its backend on any thread.
static ASKED: OnceLock<(Rerun, String)> = OnceLock::new();

/// Ends the host once its backend is through with this module.
pub(super) fn answer_after_backend(rerun: Rerun, module: String) {
    ASKED.get_or_init(|| (rerun, module));
    codegen::observe_backends(BackendHooks {
        interest: || BackendInterest::Declarers,
        start: |module, machine| Box::new(Follower(BackendRun::new(module, Triple::new(&machine.triple())))),
        fatal_error_prefix: "",
    });
}

struct Follower(BackendRun);

impl BackendObserver for Follower {
    fn see<'m>(&mut self, module: Module<'m>, event: BackendEvent<'m>) {
        self.0.record(module, event);
    }

    fn end(self: Box<Self>, module: Module, _: MachineView, _: BackendEnding) {
        if let Some((rerun, _)) = ASKED.get().filter(|(_, name)| module.identifier() == *name) {
            rerun.answer(&self.0.declarers);
            host::exit(0);
        }
    }
}
