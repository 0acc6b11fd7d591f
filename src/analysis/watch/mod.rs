//! Follows a pipeline, and remembers which pass did what.
//!
//! It never rescans code: value handles tell of deleted globals and of undefined code, and the use
//! lists of library functions tell of new calls.

mod calls;
mod faults;
mod globals;

use std::cell::{Cell, Ref, RefCell};
use std::rc::{Rc, Weak};

use super::ModuleContext;
use super::abi::Interface;
use super::host_code::HostCode;
use super::ub::{Fault, FaultKind, UbScope};
use crate::llvm::{
    DeletionListener, Function, Global, Id, Instruction, Instrumentation, IrUnit, Module, Observer,
    PassBuilder, PassClass, PassRun,
};
use crate::model::Gap;
use crate::sys::panics;
pub use calls::AddedCall;
use calls::CallHistory;
use faults::FaultHistory;
use globals::GlobalHistory;
pub use globals::{DanglingHandle, Removal};

/// For those who must act while the pipeline runs.
pub trait Listener {
    /// A global has just been erased under an asserting handle. The answer says whether to take
    /// the handle off it, without which LLVM may abort.
    fn dangling(&self, _watch: &Watch, _run: PassRun, _event: &DanglingHandle) -> bool {
        true
    }

    /// Whether to look for the calls that disagree with their callees, before the first pass.
    fn wants_mismatched_calls(&self) -> bool {
        true
    }

    /// What undefined behaviour to look for in this module, before the first pass.
    fn ub_scope(&self, _module: Module) -> UbScope {
        UbScope::Nothing
    }

    /// Whether to keep the host side of offload code as it is before the first pass.
    fn wants_host_code(&self, _module: Module) -> bool {
        true
    }

    /// The first pass that may change a module is about to run.
    fn started(&self, _run: PassRun) {}

    /// Whether to call `changed` for nested passes too. It is always called for a top-level pass, and for
    /// one that has left a handle dangling.
    fn wants_every_change(&self) -> bool {
        true
    }

    /// A pass that changed the IR has ended.
    fn changed(&self, _watch: &Watch, _run: PassRun) {}

    /// A pass that no other was running has ended. This is told even if the watch has failed.
    fn top_level_ended(&self, _run: PassRun) {}

    /// The watch has missed something. It also keeps the gap.
    fn missed(&self, _gap: &Gap) {}
}

/// A listener for when the history is all that is needed.
pub struct HistoryOnly(pub UbScope);

impl Listener for HistoryOnly {
    fn ub_scope(&self, _: Module) -> UbScope {
        self.0
    }
}

pub struct Watch {
    this: Weak<Self>,
    instrumentation: Rc<Instrumentation>,
    listener: Weak<dyn Listener>,
    /// The module that the history is of. None once the host has deleted anything between two
    /// passes: it may have freed the module, and the next may get its address.
    module: Cell<Option<Id>>,
    globals: RefCell<GlobalHistory>,
    calls: RefCell<CallHistory>,
    /// The calls that disagreed with their callees before the first pass. Passes delete or mend such calls.
    mismatched_calls: RefCell<Interface>,
    /// None unless the module was scanned before the first pass.
    faults: RefCell<Option<FaultHistory>>,
    /// Passes fold the host's copy of a kernel into its caller, and delete what has no effect on the host.
    host_code: RefCell<Option<HostCode>>,
    changes: Cell<usize>,
    module_changes: Cell<usize>,
    /// From [`Listener::wants_every_change`], which costs too much to call after each pass.
    tells_every_change: Cell<bool>,
    /// Whether most changes below the level of the module need only be counted.
    skims: Cell<bool>,
    /// Whether the running pass has left a handle dangling, which is a change whatever the pass says.
    has_dangled: Cell<bool>,
    gaps: RefCell<Vec<Gap>>,
    /// After a panic the history may be wrong, so the watch stops.
    has_failed: Cell<bool>,
    process: u32,
}

impl Watch {
    /// What is lost where there is no watch.
    pub const SUBJECT: &str = "what the passes did";

    /// None if the host runs its passes without instrumentation.
    pub fn install(builder: PassBuilder, listener: Weak<dyn Listener>) -> Option<Rc<Self>> {
        builder.observe(|instrumentation| {
            Rc::new_cyclic(|this| Self {
                this: this.clone(),
                instrumentation,
                listener,
                module: Cell::default(),
                globals: RefCell::default(),
                calls: RefCell::default(),
                mismatched_calls: RefCell::default(),
                faults: RefCell::default(),
                host_code: RefCell::default(),
                changes: Cell::default(),
                module_changes: Cell::default(),
                tells_every_change: Cell::default(),
                skims: Cell::default(),
                has_dangled: Cell::default(),
                gaps: RefCell::default(),
                has_failed: Cell::default(),
                process: std::process::id(),
            })
        })
    }

    pub fn name(&self, pass: PassClass) -> String {
        self.instrumentation.name(pass)
    }

    /// Lends the innermost running pass, if there is one.
    pub fn with_current<T>(&self, look: impl FnOnce(PassRun) -> T) -> Option<T> {
        self.instrumentation.with_current(look)
    }

    pub fn gaps(&self) -> Vec<Gap> {
        self.gaps.borrow().clone()
    }

    /// How many passes have changed the IR. If functions were skimmed, this is somewhat too high.
    pub fn changes(&self) -> usize {
        self.changes.get()
    }

    /// How many of those were module passes, which is the same in every run of a pipeline.
    pub fn module_changes(&self) -> usize {
        self.module_changes.get()
    }

    /// How a global of this name went, if one did.
    pub fn removal(&self, name: &str) -> Option<Removal> {
        self.globals.borrow().removals.get(name).cloned()
    }

    pub fn has_removed_local(&self) -> bool {
        self.globals.borrow().removals.values().any(|removal| removal.was_local)
    }

    /// The names that start so, of the globals that have gone.
    pub fn removed_names(&self, prefix: &str) -> Vec<String> {
        self.globals.borrow().removals.keys().filter(|name| name.starts_with(prefix)).cloned().collect()
    }

    /// The pass that erased the global that this one was `!associated` with.
    pub fn remover_of_associate(&self, global: Global) -> Option<String> {
        Some(self.name(self.globals.borrow().removal_of_associate(global)?.pass))
    }

    /// The pass that made the global of this name local, if one did.
    pub fn internalizer(&self, name: &str) -> Option<PassClass> {
        self.globals.borrow().internalizers.get(name).copied()
    }

    pub fn dangling(&self) -> Ref<'_, [DanglingHandle]> {
        Ref::map(self.globals.borrow(), |globals| globals.dangling.as_slice())
    }

    /// The pass that added this library call, or the call that it is a copy of.
    pub fn author(&self, call: Instruction) -> Option<String> {
        self.calls.borrow().author(call).map(|pass| self.name(pass))
    }

    /// Every call of a library function that passes added or copied, even if it has gone since.
    pub fn added_calls(&self) -> Ref<'_, [AddedCall]> {
        Ref::map(self.calls.borrow(), |calls| calls.added.as_slice())
    }

    pub fn mismatched_calls(&self) -> Interface {
        self.mismatched_calls.borrow().clone()
    }

    /// None if it was not kept before the first pass.
    pub fn host_code(&self) -> Option<HostCode> {
        self.host_code.borrow().clone()
    }

    /// A backend can then use its memory, which is cheaper than fresh pages.
    pub fn release_host_code(&self) {
        self.host_code.take();
    }

    /// The undefined behaviour of the module before its first pass. None if that was not looked for.
    pub fn faults(&self, cx: &ModuleContext) -> Option<Vec<Fault>> {
        let mut faults = self.faults.borrow().as_ref()?.conclude(cx, |pass| self.name(pass));
        let has_other_cause = |function: &str| self.has_fatal_call(function);
        faults.retain(|it| {
            it.kind != FaultKind::Emptied || !it.site.function.as_deref().is_some_and(has_other_cause)
        });
        Some(faults)
    }

    /// Whether the function had a call that disagrees with its callee, or was made to call itself.
    /// Passes empty a function for either, and other lints tell of both.
    fn has_fatal_call(&self, function: &str) -> bool {
        let interface = self.mismatched_calls.borrow();
        let is_recursive =
            |call: &AddedCall| call.caller == function && (call.callee == function || call.path.is_some());
        interface.calls.iter().any(|call| interface.site(call.spot).function.as_deref() == Some(function))
            || self.added_calls().iter().any(is_recursive)
    }

    /// Keeps what is known, by names, and lets go of the IR, which the host may pass to another thread.
    pub fn freeze(&self, module: Option<Module>) {
        self.globals.borrow_mut().freeze();
        self.calls.borrow_mut().freeze(module);
        self.faults.borrow_mut().iter_mut().for_each(FaultHistory::freeze);
    }

    fn miss(&self, gap: Gap) {
        if self.gaps.borrow().iter().all(|known| known.cause != gap.cause) {
            self.gaps.borrow_mut().push(gap.clone());
            self.tell(|listener| listener.missed(&gap));
        }
    }

    fn tell<T>(&self, tell: impl FnOnce(&dyn Listener) -> T) -> Option<T> {
        Some(tell(&*self.listener.upgrade()?))
    }

    /// LLVM calls the watch, and no panic may go there. Inlining this would slow the callers' short paths.
    #[inline(never)]
    fn guarded<T: Default>(&self, work: impl FnOnce() -> T) -> T {
        if self.has_failed.get() {
            return T::default();
        }
        panics::catch(work).unwrap_or_else(|panic| {
            self.has_failed.set(true);
            self.miss(panic.gap(Self::SUBJECT));
            T::default()
        })
    }

    /// Takes in what the host did since the last pass, and blames no pass for it.
    fn catch_up(&self, run: PassRun) {
        let (mut globals, mut calls) = (self.globals.borrow_mut(), self.calls.borrow_mut());
        let functions = if self.module.get() == Some(run.module.id()) {
            globals.scan_newest_functions(run.module, &self.this)
        } else {
            (*globals, *calls) = Default::default();
            self.mismatched_calls.take();
            self.faults.take();
            self.host_code.take();
            self.module.set(None);
            // A run that only reads the module need not pay for the handles.
            if ["irlint", "VerifierPass", "PrintModulePass", "BitcodeWriterPass"]
                .iter()
                .any(|class| run.pass.is(class))
            {
                return;
            }
            self.module.set(Some(run.module.id()));
            *calls = CallHistory::new(run.module);
            if self.tell(|listener| listener.wants_mismatched_calls()).unwrap_or(true) {
                self.mismatched_calls.replace(Interface::of_input(run.module));
            }
            if HostCode::is_in(run.module)
                && self.tell(|listener| listener.wants_host_code(run.module)).unwrap_or(true)
            {
                self.host_code.replace(Some(HostCode::of(run.module)));
            }
            self.scan_for_faults(run.module);
            self.tells_every_change.set(self.tell(|listener| listener.wants_every_change()) == Some(true));
            // The fate of undefined code is told pass by pass.
            let has_witnesses = self.faults.borrow().as_ref().is_some_and(FaultHistory::has_witnesses);
            self.skims.set(!self.tells_every_change.get() && !has_witnesses);
            self.instrumentation.set_skimming(self.skims.get());
            self.tell(|listener| listener.started(run));
            globals.scan(run.module, None, &self.this)
        };
        calls.update(run.module, &functions, None, &self.this);
    }

    fn scan_for_faults(&self, module: Module) {
        let scope = self.tell(|listener| listener.ub_scope(module));
        if let Some(scope) = scope.filter(|&scope| scope > UbScope::Nothing) {
            let (history, gaps) = FaultHistory::new(module, scope);
            self.faults.replace(Some(history));
            gaps.into_iter().for_each(|gap| self.miss(gap));
        }
    }

    /// Whether a pass has changed nothing that a skimmed function's pass would be asked about.
    #[inline]
    fn can_skim(&self, run: PassRun) -> bool {
        self.skims.get()
            && !self.has_dangled.get()
            && match run.unit {
                IrUnit::Function(function) => !self.has_news(run.module, function),
                IrUnit::Scc(scc) => !scc.functions().any(|function| self.has_news(run.module, function)),
                _ => false,
            }
    }

    fn account_for(&self, run: PassRun) {
        panics::inject("watch");
        let functions = match &mut *self.globals.borrow_mut() {
            globals if run.unit.is_module() => globals.scan(run.module, Some(run.pass), &self.this),
            globals => globals.scan_newest_functions(run.module, &self.this),
        };
        self.calls.borrow_mut().update(run.module, &functions, Some(run), &self.this);
        let unattributed = std::mem::take(&mut self.calls.borrow_mut().unattributed);
        for callee in unattributed {
            let cause = format!(
                "`{callee}` has an alias or its address is taken, so a new call may be the programmer's"
            );
            self.miss(Gap::input("whether a pass added a forbidden call", cause));
        }
        self.faults.borrow_mut().iter_mut().for_each(|faults| faults.update(run));
        self.changes.update(|count| count + 1);
        self.module_changes.update(|count| count + usize::from(run.unit.is_module()));
        if self.tells_every_change.get() || run.is_top_level || self.has_dangled.get() {
            self.tell(|listener| listener.changed(self, run));
        }
    }
}

impl Observer for Watch {
    #[inline]
    fn before(&self, run: PassRun) {
        if !run.is_top_level && matches!(run.unit, IrUnit::Function(_) | IrUnit::Scc(_)) {
            return;
        }
        self.guarded(move || {
            if run.is_top_level {
                self.catch_up(run);
            }
            match run.unit {
                IrUnit::Module => self.calls.borrow_mut().before_module_pass(run.module),
                IrUnit::Unknown => self
                    .miss(Gap::input(Self::SUBJECT, "some work on a kind of IR that irlint does not know")),
                _ => {}
            }
        });
    }

    #[inline]
    fn after(&self, run: PassRun, changed: bool) {
        let is_news = self.has_dangled.get() || (changed && (run.unit.is_module() || !run.is_wrapper));
        if is_news && self.module.get() == Some(run.module.id()) && !self.can_skim(run) {
            self.guarded(move || self.account_for(run));
        }
        self.has_dangled.set(false);
        if run.is_top_level {
            self.tell(move |listener| listener.top_level_ended(run));
        }
    }

    #[inline(always)]
    fn has_news(&self, module: Module, function: Function) -> bool {
        self.changes.update(|count| count + 1);
        self.globals.borrow().has_new_function(module)
            || self.calls.borrow().has_news()
            // Few functions end at once, and asking that first spares the others the history.
            || (function.ends_at_once()
                && self.faults.borrow().as_ref().is_some_and(|faults| faults.is_newly_emptied(function)))
    }

    fn analyses_cleared(&self, run: PassRun, function: Function) {
        self.guarded(|| self.globals.borrow_mut().mark_dead(function, run.pass));
    }

    fn outside_module(&self) {
        self.module.set(None);
        self.miss(Gap::input(
            Self::SUBJECT,
            "the host runs them on single functions, with no module pass around them",
        ));
    }
}

impl DeletionListener for Watch {
    fn deleted(&self, value: Id, asserted: bool) -> bool {
        if !self.instrumentation.is_running() {
            self.module.set(None);
            return false;
        }
        let of_global = |run: PassRun| {
            let dangling = self.globals.borrow_mut().deleted(value, run, asserted);
            dangling.is_some_and(|event| {
                self.has_dangled.set(true);
                self.instrumentation.await_end();
                self.tell(|listener| listener.dangling(self, run, &event)).unwrap_or(true)
            })
        };
        self.guarded(|| {
            // A forked child that runs the backend judges the handles itself.
            let is_childs = asserted && std::process::id() != self.process;
            !is_childs
                && !self.calls.borrow_mut().deleted(value)
                && self.with_current(of_global) == Some(true)
        })
    }
}
