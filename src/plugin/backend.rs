//! Watches the host's own backend, and runs the checks that waited for it.

use std::cell::RefCell;
use std::rc::Rc;

use super::check::{has_failed, module_options, report, source};
use super::host::HostProgram;
use super::output::print_gap;
use crate::analysis::watch::Watch;
use crate::analysis::{BackendRun, Compilation, HostBackend, ModuleContext, Stage};
use crate::backend::{SUBJECT, calls_matter};
use crate::driver::{Driver, Options, Scope};
use crate::facts::record;
use crate::llvm::codegen::{
    self, BackendEnding, BackendEvent, BackendHooks, BackendInterest, BackendObserver,
};
use crate::llvm::{Id, MachineView, Module, Triple, host};
use crate::model::{Finding, Gap};
use crate::sys::{Child, log, panics};

/// What the checks before the backend leave for those after it.
pub(super) struct Handover {
    pub module: Id,
    pub options: Rc<Options>,
    /// It must be frozen before the backend starts.
    pub history: Option<Rc<Watch>>,
    pub suspicions: Vec<Finding>,
    /// How closely its checks need the backend to be watched.
    pub interest: BackendInterest,
}

thread_local! {
    static HANDOVER: RefCell<Option<Handover>> = const { RefCell::new(None) };
}

/// The next backend of this thread is to get the module.
pub(super) fn expect(handover: Handover) {
    HANDOVER.set(Some(handover));
    codegen::observe_backends(BackendHooks {
        interest,
        start,
        fatal_error_prefix: HostProgram::current().fatal_error_prefix(),
    });
}

/// Those that the module was checked with, if its backend is expected.
pub(super) fn options_of(module: Module) -> Option<Rc<Options>> {
    HANDOVER.with_borrow(|handover| {
        Some(handover.as_ref().filter(|own| own.module == module.id())?.options.clone())
    })
}

fn interest() -> BackendInterest {
    // A child runs backends of irlint's own.
    if Child::current().is_some() {
        return BackendInterest::None;
    }
    let host = HostProgram::current();
    // Rustc may optimise a module on one thread, and compile it on another.
    let wanted = HANDOVER.with_borrow(|handover| Some(handover.as_ref()?.interest));
    match wanted.filter(|_| host != HostProgram::Rustc).unwrap_or(BackendInterest::References) {
        BackendInterest::Outcome => BackendInterest::Outcome,
        _ if !host.can_rerun() => BackendInterest::Declarers,
        wanted => wanted,
    }
}

pub(super) fn interest_in(cx: &ModuleContext) -> BackendInterest {
    match calls_matter(cx) {
        false => BackendInterest::Outcome,
        // With no runtime, a prologue has nothing to call.
        true if cx.triple().lacks_runtime() => BackendInterest::SelectedReferences,
        true => BackendInterest::References,
    }
}

fn start(module: Module, machine: MachineView) -> Box<dyn BackendObserver> {
    log!("watching the backend on {}", module.identifier());
    let handover = HANDOVER.take().filter(|own| own.module == module.id()).unwrap_or_else(|| Handover {
        module: module.id(),
        options: module_options(module),
        history: None,
        suspicions: Vec::new(),
        interest: BackendInterest::References,
    });
    if handover.options.build.is_wrapped
        && let Err(panic) = panics::catch(|| leave_record(module, machine, &handover))
    {
        print_gap(&handover.options, &source(module), &panic.gap("this module together with the others"));
    }
    handover.history.iter().for_each(|history| history.release_host_code());
    let run = BackendRun::new(module, Triple::new(&machine.triple())).with_bans(&handover.options.build.bans);
    Box::new(BackendWatch { handover, run })
}

#[inline(never)]
fn leave_record(module: Module, machine: MachineView, handover: &Handover) {
    let compilation = Compilation {
        opt_level: machine.level(),
        host_machine: Some(machine),
        host_backend: HostBackend::Follows,
        history: handover.history.as_deref(),
        ..Compilation::at(Stage::Final)
    };
    record::embed(&ModuleContext::new(module, &handover.options.build, compilation));
}

struct BackendWatch {
    handover: Handover,
    run: BackendRun,
}

impl BackendObserver for BackendWatch {
    fn see<'m>(&mut self, module: Module<'m>, event: BackendEvent<'m>) {
        self.run.record(module, event);
    }

    fn end(self: Box<Self>, module: Module, machine: MachineView, ending: BackendEnding) {
        let options = &self.handover.options;
        if ending == BackendEnding::Stopped {
            print_gap(options, &source(module), &Gap::input(SUBJECT, "the host runs only a part of it"));
        }
        // Under `--confirm` all has been said already, unless the backend fails where its copy did not.
        let is_news = !options.build.confirm || (!self.run.errors.is_empty() && !has_failed());
        if is_news && let Err(panic) = panics::catch(|| self.check(module, machine)) {
            print_gap(options, &source(module), &panic.gap(SUBJECT));
        }
        if ending == BackendEnding::Fatal && has_failed() {
            host::fail_to_driver();
        }
    }
}

impl BackendWatch {
    fn check(&self, module: Module, machine: MachineView) {
        let Handover { options, history, suspicions, .. } = &self.handover;
        let compilation = Compilation {
            opt_level: machine.level(),
            host_machine: Some(machine),
            host_backend: HostBackend::Ran(&self.run),
            history: history.as_deref(),
            ..Compilation::at(Stage::Final)
        };
        let options = &super::check::with_provides(options);
        let mut driver = Driver::new(options, Scope::AfterBackend);
        driver.suspicions.clone_from(suspicions);
        let found = match self.run.errors.is_empty() {
            true => {
                driver.lint_alone(&ModuleContext::new(module, &options.build, compilation), source(module))
            }
            false => driver.lint_in_child(module, compilation, &source(module)),
        };
        report(module, options, compilation, found);
    }
}
