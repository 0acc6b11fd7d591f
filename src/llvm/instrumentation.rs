//! Observes the new pass manager. IR is lent only while a pass is running on it.
//!
//! LLVM allocates for each callback that it makes, and nearly all passes are function passes that change
//! nothing. So inside a function pass manager only the ends of passes are observed. The manager keeps a
//! line for LLVM's stack dump, which names the running pass on the rare occasions when that is wanted.
//! A loop pass has no such line, so its start is observed, unless [`Instrumentation::skim_loops`] was called.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::rc::Rc;

use super::ffi::classes::{llvm_LazyCallGraph_SCC, llvm_PassBuilder, llvm_PassInstrumentationCallbacks};
use super::ffi::{self, Bytes, ObserverCallbacks, RawPass, RawUnit, UnitKind, collect};
use super::{Function, MachineView, Module, host};
use crate::model::to_text;

view!(PassBuilder(llvm_PassBuilder));
view!(InstrumentationCallbacks(llvm_PassInstrumentationCallbacks));
view!(
    /// A strongly connected component of the call graph.
    Scc(llvm_LazyCallGraph_SCC)
);

/// A pass, by its C++ class. Looking up its pipeline name costs too much to do for each run.
#[derive(Clone, Copy)]
pub struct PassClass(&'static [u8]);

impl PassClass {
    pub fn is(self, class: &str) -> bool {
        self.0 == class.as_bytes()
    }
}

/// The IR that a pass is given.
#[derive(Clone, Copy)]
pub enum IrUnit<'m> {
    Module,
    Scc(Scc<'m>),
    /// For a loop pass too.
    Function(Function<'m>),
    /// An SCC that its pass has deleted.
    Deleted,
    /// A kind that irlint does not know, such as a machine function.
    Unknown,
}

impl<'m> IrUnit<'m> {
    pub fn is_module(self) -> bool {
        matches!(self, Self::Module)
    }

    pub fn function(self) -> Option<Function<'m>> {
        if let Self::Function(function) = self { Some(function) } else { None }
    }

    /// The functions of a unit that is smaller than the module.
    pub fn functions(self) -> Vec<Function<'m>> {
        let Self::Scc(scc) = self else { return self.function().into_iter().collect() };
        // SAFETY: the shim checks the index, and the functions are in the SCC's module.
        (0..)
            .map_while(|index| unsafe { Function::from_raw(ffi::irlint_scc_function(scc.raw(), index)) })
            .collect()
    }
}

/// A pass that is about to run, is running, or has just ended.
#[derive(Clone, Copy)]
pub struct PassRun<'m> {
    pub pass: PassClass,
    pub unit: IrUnit<'m>,
    pub module: Module<'m>,
    pub machine: Option<MachineView<'m>>,
    pub is_top_level: bool,
    /// Whether it has run other passes, as pass managers and adaptors do.
    pub is_wrapper: bool,
}

/// A panic in any of these aborts the process.
pub trait Observer: 'static {
    /// For a function pass or a loop pass inside another pass, this may come only once it has ended, or not at all.
    fn before(&self, run: PassRun);
    /// This is skipped for a nested pass that changed nothing, unless [`Instrumentation::await_end`] was called.
    fn after(&self, run: PassRun, changed: bool);
    /// The running pass, which is no function pass, has dropped the body of the function of this name.
    fn analyses_cleared(&self, run: PassRun, name: &str);
    /// A pass starts with no module pass around it, so the other methods will not hear of it.
    fn outside_module(&self);
}

/// A pass whose start was observed.
struct RunningPass {
    /// None for a pass outside a module pass.
    run: Option<PassRun<'static>>,
    is_function_manager: bool,
}

/// The state of a pipeline that is observed.
pub struct Instrumentation {
    /// None once the host has destroyed them.
    callbacks: Cell<Option<InstrumentationCallbacks<'static>>>,
    machine: Option<MachineView<'static>>,
    /// Each entry is valid from its pass's start to its end.
    running: RefCell<Vec<RunningPass>>,
    /// What the shim needs to stop observing the starts of passes. None while it does not observe them.
    starts: Cell<Option<usize>>,
    skims_loops: Cell<bool>,
    /// While a manager runs whose loops are skimmed: its entry in the stack dump, and its function.
    skimmed: Cell<Option<(*const c_void, Function<'static>)>>,
    is_end_awaited: Cell<bool>,
    /// The shim reads this, to skip the end of a pass that has changed nothing.
    wants_only_changes: Cell<bool>,
}

impl Instrumentation {
    /// The name that a pipeline knows the pass by.
    pub fn name(&self, class: PassClass) -> String {
        let name = match self.callbacks.get() {
            Some(callbacks) => to_text(query!(bytes <- irlint_pass_name(callbacks, class.0))).into_owned(),
            None => collect(|out| query!(irlint_builtin_pass_name(class.0, out))).1,
        };
        if name.is_empty() { to_text(class.0).into_owned() } else { name }
    }

    /// Lends the innermost running pass, if there is one.
    pub fn with_current<T>(&self, look: impl FnOnce(PassRun) -> T) -> Option<T> {
        let current = self.innermost()?;
        let unobserved = self.starts.get().is_none().then(|| Self::from_stack_dump(current)).flatten();
        Some(look(unobserved.unwrap_or(current)))
    }

    /// From now on a loop pass that is still running is known only as its adaptor, such as `loop-mssa`.
    pub fn skim_loops(&self) {
        self.skims_loops.set(true);
    }

    /// Makes sure that the observer hears of the next pass to end, even if that pass has changed nothing.
    pub fn await_end(&self) {
        self.is_end_awaited.set(true);
        self.wants_only_changes.set(false);
    }

    pub fn is_running(&self) -> bool {
        self.innermost().is_some()
    }

    /// The pass's name has to stand for its class.
    fn from_stack_dump(outer: PassRun) -> Option<PassRun> {
        let (name, function) = host::running_function_pass()?;
        let unit = outer.module.function(&function).map_or(outer.unit, IrUnit::Function);
        let pass = PassClass(name.leak().as_bytes());
        Some(PassRun { pass, unit, is_top_level: false, is_wrapper: false, ..outer })
    }

    fn innermost(&self) -> Option<PassRun<'static>> {
        self.running.try_borrow().ok()?.last()?.run
    }

    /// For when a function pass manager is about to run another of its passes. False if that is not possible.
    fn ignore_starts(&self) -> bool {
        if let (Some(callbacks), Some(count)) = (self.callbacks.get(), self.starts.get())
            && query!(irlint_ignore_starts(callbacks, count))
        {
            self.starts.set(None);
        }
        self.starts.get().is_none()
    }

    /// Takes the pass off the stack, if its start was observed.
    fn pop(&self, pass: PassClass) -> Option<RunningPass> {
        self.starts.get()?;
        let is_it = |last: &mut RunningPass| last.run.is_none_or(|run| run.pass.0 == pass.0);
        self.running.borrow_mut().pop_if(is_it)
    }

    /// For when a pass has ended. If a function pass manager ran it, the starts of the others go unobserved.
    fn skim_rest_of_manager(&self) {
        let mut running = self.running.borrow_mut();
        if !running.last().is_some_and(|outer| outer.is_function_manager) {
            return;
        }
        let entry = query!(irlint_stack_entry());
        if !entry.is_null() && self.ignore_starts() {
            // The manager leaves the stack, since its class would not tell its end from that of another inside it.
            let function = running.pop().and_then(|manager| manager.run?.unit.function());
            self.skimmed.set(function.filter(|_| self.skims_loops.get()).map(|function| (entry, function)));
        }
    }

    /// For when a function pass manager has ended: whether it was inside one whose loops are skimmed.
    fn goes_on_skimming(&self) -> bool {
        self.skimmed.update(|skimmed| skimmed.filter(|&(entry, _)| entry == query!(irlint_stack_entry())));
        self.skimmed.get().is_some()
    }

    /// # Safety
    /// The unit must be live until the entry is popped.
    unsafe fn start(&self, pass: PassClass, RawUnit { kind, pointer }: RawUnit) -> Option<PassRun<'static>> {
        let mut running = self.running.borrow_mut();
        let is_top_level = running.is_empty();
        let mut module = running.last_mut().and_then(|outer| outer.run.as_mut()).map(|outer| {
            outer.is_wrapper = true;
            outer.module
        });
        // SAFETY: the caller promises it.
        let unit = unsafe {
            match kind {
                UnitKind::Module => {
                    module = Module::from_raw(pointer.cast());
                    IrUnit::Module
                }
                UnitKind::Scc => IrUnit::Scc(Scc::from_raw(pointer.cast())?),
                UnitKind::Function => IrUnit::Function(Function::from_raw(pointer.cast())?),
                UnitKind::Deleted => self.skimmed.get().map_or(IrUnit::Deleted, |it| IrUnit::Function(it.1)),
                UnitKind::Unknown => IrUnit::Unknown,
            }
        };
        Some(PassRun { pass, unit, module: module?, machine: self.machine, is_top_level, is_wrapper: false })
    }
}

/// What the shim holds for as long as the callbacks live.
struct Registration<O> {
    instrumentation: Rc<Instrumentation>,
    observer: Rc<O>,
}

impl<O: Observer> Registration<O> {
    fn observe_starts(&self) {
        let Instrumentation { callbacks, starts, .. } = &*self.instrumentation;
        if let (Some(callbacks), None) = (callbacks.get(), starts.get()) {
            let state = std::ptr::from_ref(self).cast_mut().cast();
            // SAFETY: `before` takes the state for what it is, and that lives as long as the callbacks do.
            let count = unsafe { ffi::irlint_observe_starts(callbacks.raw(), state, Some(Self::before)) };
            starts.set(Some(count));
        }
    }

    unsafe extern "C" fn before(state: *mut c_void, pass: *const RawPass, unit: RawUnit) {
        // SAFETY: `state` is ours until `release`. A pass's name is static, and its unit outlives its run.
        let (this, pass, run) = unsafe {
            let (this, pass) = (&*state.cast::<Self>(), &*pass);
            (this, pass, this.instrumentation.start(PassClass(pass.passClass.get()), unit))
        };
        match run {
            Some(run) => this.observer.before(run),
            None => this.observer.outside_module(),
        }
        let entry = RunningPass { run, is_function_manager: pass.isFunctionManager };
        this.instrumentation.running.borrow_mut().push(entry);
    }

    unsafe extern "C" fn after(state: *mut c_void, raw: *const RawPass, unit: *const c_void, changed: bool) {
        // SAFETY: `state` is ours until `release`, the shim lends the pass for this call, and its name is static.
        let (this, pass, is_manager) =
            unsafe { (&*state.cast::<Self>(), PassClass((*raw).passClass.get()), (*raw).isFunctionManager) };
        let pipeline = &*this.instrumentation;
        let (is_news, observed) = (pipeline.is_end_awaited.take() || changed, pipeline.pop(pass));
        let run = match observed {
            Some(RunningPass { run, .. }) => run.filter(|run| is_news || run.is_top_level),
            None if is_news => {
                let is_wrapper = pass.0.starts_with(b"PassManager<") || pass.is("FunctionToLoopPassAdaptor");
                // SAFETY: the unit outlives this call, and the run is not kept.
                let run = unsafe { pipeline.start(pass, ffi::irlint_unit_of(unit)) };
                run.map(|run| PassRun { is_wrapper, ..run }).inspect(|&run| this.observer.before(run))
            }
            None => None,
        };
        if let Some(mut run) = run {
            // A deleted loop leaves its function.
            if unit.is_null() && run.unit.function().is_none() {
                run.unit = IrUnit::Deleted;
            }
            this.observer.after(run, changed);
        }
        match observed {
            // Any kind of pass may follow, such as those of a loop.
            _ if is_manager && !pipeline.goes_on_skimming() => this.observe_starts(),
            Some(_) => pipeline.skim_rest_of_manager(),
            None => _ = pipeline.ignore_starts(),
        }
        pipeline.wants_only_changes.set(pipeline.starts.get().is_none());
    }

    unsafe extern "C" fn analyses_cleared(state: *mut c_void, name: Bytes) {
        // SAFETY: `state` is ours until `release`, and the shim lends the name for this call.
        let (this, name) = unsafe { (&*state.cast::<Self>(), name.get()) };
        let current = this.instrumentation.starts.get().and_then(|_| this.instrumentation.innermost());
        if let Some(run) = current.filter(|run| run.unit.function().is_none()) {
            this.observer.analyses_cleared(run, &to_text(name));
        }
    }

    unsafe extern "C" fn release(state: *mut c_void) {
        // SAFETY: `state` came from `Box::into_raw`, and the shim releases it once.
        let this = unsafe { Box::from_raw(state.cast::<Self>()) };
        this.instrumentation.callbacks.set(None);
        this.instrumentation.running.take();
    }
}

impl PassBuilder<'_> {
    /// None if the host runs its passes without instrumentation.
    pub fn observe<O: Observer>(self, create: impl FnOnce(Rc<Instrumentation>) -> Rc<O>) -> Option<Rc<O>> {
        let callbacks = query!(InstrumentationCallbacks <- irlint_instrumentation(self))?;
        let instrumentation = Rc::new(Instrumentation {
            callbacks: Cell::new(Some(callbacks)),
            // It is lent only while passes run, and those need it too.
            machine: query!(MachineView <- irlint_builder_machine(self)),
            running: RefCell::default(),
            starts: Cell::default(),
            skims_loops: Cell::default(),
            skimmed: Cell::default(),
            is_end_awaited: Cell::default(),
            wants_only_changes: Cell::default(),
        });
        let observer = create(instrumentation.clone());
        let wants_only_changes = instrumentation.wants_only_changes.as_ptr();
        let registration =
            Box::into_raw(Box::new(Registration { instrumentation, observer: observer.clone() }));
        let raw = ObserverCallbacks {
            state: registration.cast(),
            wantsOnlyChanges: wants_only_changes,
            after: Some(Registration::<O>::after),
            analysesCleared: Some(Registration::<O>::analyses_cleared),
            drop: Some(Registration::<O>::release),
        };
        // SAFETY: each callback takes the state for the `Registration<O>` that it is, which keeps the flag alive.
        unsafe {
            ffi::irlint_observe(callbacks.raw(), raw);
            (*registration).observe_starts();
        }
        Some(observer)
    }
}
