//! Observes the new pass manager. IR is lent only while a pass is running on it.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::rc::Rc;

use super::ffi::classes::{llvm_LazyCallGraph_SCC, llvm_PassBuilder, llvm_PassInstrumentationCallbacks};
use super::ffi::{self, Bytes, ObserverCallbacks, UnitKind, collect};
use super::{Function, MachineView, Module};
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
    /// For speed, this is mostly skipped for a function pass or a loop pass inside another pass.
    fn before(&self, run: PassRun);
    /// For speed, this is skipped for a pass that changed nothing, unless it is a top-level one.
    fn after(&self, run: PassRun, changed: bool);
    /// Whether `after` must be called for the running pass all the same.
    fn awaits_end(&self) -> bool;
    /// The running pass has dropped the body of the function, or the loop, of this name.
    fn analyses_cleared(&self, run: PassRun, name: &str);
    /// A pass starts with no module pass around it, so the other methods will not hear of it.
    fn outside_module(&self);
}

/// The state of a pipeline that is observed.
pub struct Instrumentation {
    /// None once the host has destroyed them.
    callbacks: Cell<Option<InstrumentationCallbacks<'static>>>,
    machine: Option<MachineView<'static>>,
    /// Each entry is valid from its pass's `before` to its `after`. None for a pass outside a module pass.
    running: RefCell<Vec<Option<PassRun<'static>>>>,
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
        let current = (*self.running.try_borrow().ok()?.last()?)?;
        Some(look(current))
    }

    /// As `start`, for a pass that another is running. False if that is not so, or the stack must grow.
    fn start_nested(&self, pass: PassClass, function: Function<'static>) -> bool {
        let Ok(mut running) = self.running.try_borrow_mut() else { return false };
        let has_room = running.len() != running.capacity();
        let Some(Some(outer)) = running.last_mut().filter(|_| has_room) else { return false };
        outer.is_wrapper = true;
        let unit = IrUnit::Function(function);
        let run = PassRun { pass, unit, is_top_level: false, is_wrapper: false, ..*outer };
        running.push(Some(run));
        true
    }

    /// # Safety
    /// `pointer` must be a live unit of this kind, until the entry is popped.
    unsafe fn start(
        &self,
        pass: PassClass,
        kind: UnitKind,
        pointer: *const c_void,
    ) -> Option<PassRun<'static>> {
        let mut running = self.running.borrow_mut();
        let is_top_level = running.is_empty();
        let mut module = running.last_mut().and_then(Option::as_mut).map(|outer| {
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
    /// Nearly all runs are on a function, and change nothing. Their path here and in `after` makes no call.
    unsafe extern "C" fn before(state: *mut c_void, class: Bytes, kind: UnitKind, unit: *const c_void) {
        // SAFETY: `state` is ours until `release`. A pass's name is static, and its unit outlives its run.
        unsafe {
            if kind == UnitKind::Function
                && let Some(function) = Function::from_raw(unit.cast())
                && (*state.cast::<Self>()).instrumentation.start_nested(PassClass(class.get()), function)
            {
                return;
            }
            Self::tell_before(state, class, kind, unit);
        }
    }

    #[inline(never)]
    unsafe extern "C" fn tell_before(state: *mut c_void, class: Bytes, kind: UnitKind, unit: *const c_void) {
        // SAFETY: `state` is ours until `release`. A pass's name is static, and its unit outlives its run.
        let (this, run) = unsafe {
            let this = &*state.cast::<Self>();
            (this, this.instrumentation.start(PassClass(class.get()), kind, unit))
        };
        match run {
            Some(run) => this.observer.before(run),
            None => this.observer.outside_module(),
        }
        this.instrumentation.running.borrow_mut().push(run);
    }

    unsafe extern "C" fn after(state: *mut c_void, changed: bool, unit_survives: bool) {
        // SAFETY: `state` is ours until `release`.
        let this = unsafe { &*state.cast::<Self>() };
        if !changed
            && !this.observer.awaits_end()
            && let Ok(mut running) = this.instrumentation.running.try_borrow_mut()
            && running.len() > 1
        {
            running.pop();
            return;
        }
        this.tell_after(changed, unit_survives);
    }

    /// `extern "C"` cannot unwind, so `after` needs no landing pad for this call.
    #[inline(never)]
    extern "C" fn tell_after(&self, changed: bool, unit_survives: bool) {
        let Some(mut run) = self.instrumentation.running.borrow_mut().pop().flatten() else { return };
        // A deleted loop leaves its function.
        if !unit_survives && run.unit.function().is_none() {
            run.unit = IrUnit::Deleted;
        }
        self.observer.after(run, changed);
    }

    unsafe extern "C" fn analyses_cleared(state: *mut c_void, name: Bytes) {
        // SAFETY: `state` is ours until `release`, and the shim lends the name for this call.
        let (this, name) = unsafe { (&*state.cast::<Self>(), name.get()) };
        this.instrumentation.with_current(|run| this.observer.analyses_cleared(run, &to_text(name)));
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
        });
        let observer = create(instrumentation.clone());
        let raw = ObserverCallbacks {
            state: Box::into_raw(Box::new(Registration { instrumentation, observer: observer.clone() }))
                .cast(),
            before: Some(Registration::<O>::before),
            after: Some(Registration::<O>::after),
            analysesCleared: Some(Registration::<O>::analyses_cleared),
            drop: Some(Registration::<O>::release),
        };
        // SAFETY: each callback takes the state for the `Registration<O>` that it is.
        unsafe { ffi::irlint_observe(callbacks.raw(), raw) };
        Some(observer)
    }
}
