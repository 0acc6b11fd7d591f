//! Follows a pipeline, and remembers which pass did what.
//!
//! It never rescans code: value handles tell of deleted globals, and the use lists of library
//! functions tell of new calls.

mod calls;
mod globals;
pub mod replay;
mod trail;

use std::cell::{Cell, Ref, RefCell};
use std::rc::{Rc, Weak};

use crate::llvm::passes::{Observer, PassBuilder, PassClass, PassNames, Unit};
use crate::llvm::{DeletionListener, Global, Id, Instruction, Module};
pub use calls::AddedCall;
use calls::Calls;
use globals::Globals;
pub use globals::{Dangling, Loss};

/// A pass that is running, or has just ended.
#[derive(Clone, Copy)]
pub struct Step {
    pub pass: PassClass,
    pub unit: Unit,
    /// Whether it ran other passes, as pass managers and adaptors do.
    pub is_wrapper: bool,
}

/// For those who must act while the pipeline runs.
pub trait Listener {
    /// A global has just been erased under an asserting handle. The answer says whether to take
    /// the handle off it, without which LLVM may abort.
    fn dangling(&self, _watch: &Watch, _event: &Dangling) -> bool {
        true
    }

    /// A top-level group of function, loop or call-graph passes has gone over the whole module.
    fn group_ended(&self, _module: Module) {}

    /// A pass that changed the IR has ended.
    fn changed(&self, _watch: &Watch, _step: Step) {}
}

/// A listener for when the history is all that is needed.
pub struct Afterwards;

impl Listener for Afterwards {}

pub struct Watch {
    this: Weak<Self>,
    names: PassNames,
    listener: Weak<dyn Listener>,
    module: Cell<Option<Module<'static>>>,
    running: RefCell<Vec<Step>>,
    globals: RefCell<Globals>,
    calls: RefCell<Calls>,
    changes: Cell<usize>,
    /// Whether the running pass has left a handle dangling, which is a change whatever the pass says.
    has_dangled: Cell<bool>,
    process: u32,
}

impl Watch {
    /// None if the host runs its passes without instrumentation.
    pub fn install(builder: PassBuilder, listener: Weak<dyn Listener>) -> Option<Rc<Self>> {
        let names = builder.pass_names()?;
        let watch = Rc::new_cyclic(|this| Self {
            this: this.clone(),
            names,
            listener,
            module: Cell::default(),
            running: RefCell::default(),
            globals: RefCell::default(),
            calls: RefCell::default(),
            changes: Cell::default(),
            has_dangled: Cell::default(),
            process: std::process::id(),
        });
        builder.observe(watch.clone());
        Some(watch)
    }

    pub fn name(&self, pass: PassClass) -> String {
        self.names.of(pass)
    }

    /// The module, for as long as a pass is running on it or has just ended.
    pub fn module(&self) -> Option<Module<'_>> {
        self.module.get()
    }

    /// The innermost running pass.
    pub fn current(&self) -> Option<Step> {
        self.running.try_borrow().ok()?.last().copied()
    }

    /// How many passes have changed the IR.
    pub fn changes(&self) -> usize {
        self.changes.get()
    }

    /// How a global of this name went, if one did.
    pub fn loss(&self, name: &str) -> Option<Loss> {
        self.globals.borrow().losses.get(name).cloned()
    }

    /// The pass that erased the global that this one was `!associated` with.
    pub fn remover_of_associate(&self, global: Global) -> Option<String> {
        Some(self.name(self.globals.borrow().loss_of_associate(global)?.pass))
    }

    /// The pass that made the global of this name local, if one did.
    pub fn internalizer(&self, name: &str) -> Option<PassClass> {
        self.globals.borrow().internalizers.get(name).copied()
    }

    pub fn dangling(&self) -> Ref<'_, [Dangling]> {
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

    fn account_for(&self, module: Module<'static>, step: Step) {
        let functions = match &mut *self.globals.borrow_mut() {
            globals if step.unit.is_module() => globals.scan(module, Some(step.pass), &self.this),
            globals => globals.scan_newest_functions(module, &self.this),
        };
        self.calls.borrow_mut().update(module, &functions, Some(step), &self.this);
        self.changes.set(self.changes.get() + 1);
        if let Some(listener) = self.listener.upgrade() {
            listener.changed(self, step);
        }
    }

    fn begin(&self, module: Module<'static>) {
        self.module.set(Some(module));
        let (mut globals, mut calls) = (Globals::default(), Calls::new(module));
        let functions = globals.scan(module, None, &self.this);
        calls.update(module, &functions, None, &self.this);
        self.globals.replace(globals);
        self.calls.replace(calls);
    }
}

impl Observer for Watch {
    fn before(&self, pass: PassClass, unit: Unit) {
        if let Some(module) = unit.module() {
            // A run that only reads the module need not pay for the handles.
            let only_reads = ["irlint", "VerifierPass", "PrintModulePass", "BitcodeWriterPass"]
                .iter()
                .any(|class| pass.is(class));
            if self.module.get() != Some(module) && !only_reads {
                self.begin(module);
            }
            self.calls.borrow_mut().before_module_pass(module);
        }
        let mut running = self.running.borrow_mut();
        if let Some(outer) = running.last_mut() {
            outer.is_wrapper = true;
        }
        running.push(Step { pass, unit, is_wrapper: false });
    }

    fn after(&self, changed: bool, unit_survives: bool) {
        let Some(mut step) = self.running.borrow_mut().pop() else { return };
        let Some(module) = self.module.get() else { return };
        if !unit_survives && step.unit.function().is_none() {
            step.unit = Unit::GONE;
        }
        if self.has_dangled.take() || (changed && (step.unit.is_module() || !step.is_wrapper)) {
            self.account_for(module, step);
        }
        let is_group = || {
            step.pass.is("ModuleToFunctionPassAdaptor") || step.pass.is("ModuleToPostOrderCGSCCPassAdaptor")
        };
        if step.unit.is_module()
            && self.current().is_none()
            && is_group()
            && let Some(listener) = self.listener.upgrade()
        {
            listener.group_ended(module);
        }
    }

    fn analyses_cleared(&self, name: &str) {
        if let (Some(module), Some(step)) = (self.module.get(), self.current())
            && !step.is_wrapper
            && step.unit.function().is_none()
            && let Some(function) = module.function(name)
        {
            self.globals.borrow_mut().condemn(function, step.pass);
        }
    }
}

impl DeletionListener for Watch {
    fn deleted(&self, value: Id, asserted: bool) -> bool {
        // With no pass running, the host is freeing the module, or its backend is at work.
        let Some(step) = self.current() else { return false };
        // A forked child that runs the backend judges the handles itself.
        if (asserted && std::process::id() != self.process) || self.calls.borrow_mut().deleted(value) {
            return false;
        }
        let dangling = self.globals.borrow_mut().deleted(value, step, asserted);
        dangling.is_some_and(|event| {
            self.has_dangled.set(true);
            self.listener.upgrade().is_none_or(|listener| listener.dangling(self, &event))
        })
    }
}
