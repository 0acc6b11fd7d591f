//! Observes the new pass manager. IR is lent only while a pass is running on it.
//!
//! LLVM allocates for each callback that it makes, and nearly all passes are function passes that change
//! nothing. So functions can be *skimmed*: their passes then run with no callback of ours. A pass that changes
//! one invalidates its analyses, which is noticed, and the observer is asked whether it wants that pass's end.
//! The running pass is known from the line that its manager keeps for LLVM's stack dump.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::rc::Rc;

use inkwell::llvm_sys::LLVMValue;
use smallvec::SmallVec;

use super::ffi::classes::{Observation, llvm_LazyCallGraph_SCC, llvm_PassBuilder};
use super::ffi::{self, Bytes, ObserverCallbacks, RawUnit, UnitKind, collect};
use super::{Function, MachineView, Module, host};
use crate::model::to_text;

view!(PassBuilder(llvm_PassBuilder));
view!(ObservationView(Observation));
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
    pub fn functions(self) -> SmallVec<[Function<'m>; 2]> {
        match self {
            Self::Scc(scc) => scc.functions().collect(),
            _ => self.function().into_iter().collect(),
        }
    }
}

impl<'m> Scc<'m> {
    pub fn functions(self) -> impl Iterator<Item = Function<'m>> {
        // SAFETY: the shim checks the index, and the functions are in the SCC's module.
        (0..).map_while(move |index| unsafe {
            Function::from_raw(ffi::irlint_scc_function(self.raw(), index))
        })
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
    /// This is not called for a pass on a skimmed function.
    fn before(&self, run: PassRun);
    /// This is called for a top-level pass, for one whose end is awaited, and for one that has changed the IR.
    /// On a skimmed function, such a change also needs [`Self::has_news`]. A wrapper below the level of the
    /// module has made no change of its own.
    fn after(&self, run: PassRun, changed: bool);
    /// A skimmed function has changed. The answer says whether the end of the running pass is wanted.
    fn has_news(&self, module: Module, function: Function) -> bool;
    /// The running pass, which is neither a function pass nor a wrapper, has dropped this function's body.
    fn analyses_cleared(&self, run: PassRun, function: Function);
    /// A pass starts with no module pass around it, so the other methods will not hear of it.
    fn outside_module(&self);
}

/// A pass whose start was observed.
struct RunningPass {
    /// None for a pass outside a module pass.
    run: Option<PassRun<'static>>,
    /// The innermost entry of the stack dump at its start. Any other is that of a manager inside it.
    stack_entry: *const c_void,
}

/// The state of a pipeline that is observed.
pub struct Instrumentation {
    /// None once the host has destroyed its callbacks.
    observation: Cell<Option<ObservationView<'static>>>,
    machine: Option<MachineView<'static>>,
    /// Each entry is valid from its pass's start to its end.
    running: RefCell<Vec<RunningPass>>,
    is_end_awaited: Cell<bool>,
}

impl Instrumentation {
    /// The name that a pipeline knows the pass by.
    pub fn name(&self, class: PassClass) -> String {
        let name = match self.observation.get() {
            Some(observation) => {
                to_text(query!(bytes <- irlint_pass_name(observation, class.0))).into_owned()
            }
            None => collect(|out| query!(irlint_builtin_pass_name(class.0, out))).1,
        };
        if name.is_empty() { to_text(class.0).into_owned() } else { name }
    }

    /// Lends the innermost running pass, if there is one.
    pub fn with_current<T>(&self, look: impl FnOnce(PassRun) -> T) -> Option<T> {
        let (observed, entry) =
            self.running.try_borrow().ok()?.last().and_then(|last| Some((last.run?, last.stack_entry)))?;
        let skimmed = (entry != query!(irlint_stack_entry())).then(|| self.in_stack_dump(observed)).flatten();
        Some(look(skimmed.unwrap_or_else(|| self.through_adaptor(observed))))
    }

    /// Whether to skim the functions on which no pass has run yet. For when a module pass starts.
    pub fn set_skimming(&self, skims: bool) {
        let has_stack_dump = !query!(irlint_stack_entry()).is_null();
        if let Some(observation) = self.observation.get() {
            query!(irlint_set_skimming(observation, skims && has_stack_dump));
        }
    }

    /// Makes sure that the observer hears of the running pass's end, even if that pass has changed nothing.
    pub fn await_end(&self) {
        self.is_end_awaited.set(true);
        if let Some(observation) = self.observation.get() {
            query!(irlint_await_end(observation));
        }
    }

    pub fn is_running(&self) -> bool {
        self.running.try_borrow().is_ok_and(|running| running.last().is_some_and(|last| last.run.is_some()))
    }

    fn innermost(&self) -> Option<PassRun<'static>> {
        self.running.try_borrow().ok()?.last()?.run
    }

    /// The last pass on a skimmed function that the host was asked whether to run.
    fn last_optional(&self) -> Option<PassClass> {
        let class = query!(bytes <- irlint_last_optional_pass(self.observation.get()?));
        (!class.is_empty()).then_some(PassClass(class))
    }

    /// An adaptor may hold one loop pass with no manager around it. On a skimmed function, only the adaptor is seen.
    #[inline]
    fn through_adaptor<'m>(&self, mut run: PassRun<'m>) -> PassRun<'m> {
        // The adaptor runs LCSSA first. If that is still the last, its own pass is a required one.
        if !run.is_wrapper
            && run.pass.is("FunctionToLoopPassAdaptor")
            && let Some(inner) = self.last_optional().filter(|inner| !inner.is("LCSSAPass"))
        {
            run.pass = inner;
        }
        run
    }

    fn in_stack_dump<'m>(&self, outer: PassRun<'m>) -> Option<PassRun<'m>> {
        let (line, function) = host::running_function_pass()?;
        let in_adaptor = line.strip_prefix("loop(").or(line.strip_prefix("loop-mssa("));
        let text =
            in_adaptor.and_then(|it| it.strip_suffix(')')).filter(|it| !it.contains(',')).unwrap_or(&line);
        // The pass's parameters or its own passes follow its name.
        let name = text.split(['<', '(']).next().filter(|name| !name.is_empty()).unwrap_or(text);
        let is_it = |&last: &PassClass| [name, text].contains(&&*self.name(last));
        // For a required pass, the name has to stand for the class.
        let pass = self
            .last_optional()
            .filter(is_it)
            .unwrap_or_else(|| PassClass(name.to_owned().leak().as_bytes()));
        let unit = outer.module.function(&function).map_or(outer.unit, IrUnit::Function);
        Some(PassRun { pass, unit, is_top_level: false, is_wrapper: false, ..outer })
    }

    /// `module` is that of a module pass. Any other has the module of the pass around it, if there is one.
    #[inline]
    fn start(
        &self,
        pass: PassClass,
        unit: IrUnit<'static>,
        module: Option<Module<'static>>,
    ) -> Option<PassRun<'static>> {
        let mut running = self.running.borrow_mut();
        let is_top_level = running.is_empty();
        let outer = running.last_mut().and_then(|outer| outer.run.as_mut()).map(|outer| {
            outer.is_wrapper = true;
            outer.module
        });
        Some(PassRun {
            pass,
            unit,
            module: module.or(outer)?,
            machine: self.machine,
            is_top_level,
            is_wrapper: false,
        })
    }
}

/// What the shim holds for as long as the callbacks live.
struct Registration<O> {
    instrumentation: Rc<Instrumentation>,
    observer: Rc<O>,
}

impl<O: Observer> Registration<O> {
    unsafe extern "C" fn before(state: *mut c_void, pass: Bytes, RawUnit { kind, pointer }: RawUnit) {
        // SAFETY: `state` is ours until `release`. A pass's name is static, and its unit outlives its run.
        let (this, pass, (unit, module)) = unsafe {
            let unit = match kind {
                UnitKind::Module => (Some(IrUnit::Module), Module::from_raw(pointer.cast())),
                UnitKind::Scc => (Scc::from_raw(pointer.cast()).map(IrUnit::Scc), None),
                UnitKind::Function => (Function::from_raw(pointer.cast()).map(IrUnit::Function), None),
                UnitKind::Unknown => (None, None),
            };
            (&*state.cast::<Self>(), PassClass(pass.get()), unit)
        };
        let run = this.instrumentation.start(pass, unit.unwrap_or(IrUnit::Unknown), module);
        match run {
            Some(run) => this.observer.before(run),
            None => this.observer.outside_module(),
        }
        let entry = RunningPass { run, stack_entry: query!(irlint_stack_entry()) };
        this.instrumentation.running.borrow_mut().push(entry);
    }

    unsafe extern "C" fn after(state: *mut c_void, is_deleted: bool, changed: bool) {
        // SAFETY: `state` is ours until `release`.
        let this = unsafe { &*state.cast::<Self>() };
        let mut running = this.instrumentation.running.borrow_mut();
        let is_inner_wrapper =
            |last: &RunningPass| last.run.as_ref().is_some_and(|run| run.is_wrapper && !run.unit.is_module());
        // A shortcut: such a wrapper only repeats what the passes in it have told.
        let has_changed = changed && !running.last().is_some_and(is_inner_wrapper);
        if !has_changed && running.len() > 1 && !this.instrumentation.is_end_awaited.get() {
            running.pop();
        } else {
            drop(running);
            this.end_innermost(is_deleted, changed);
        }
    }

    #[inline(never)]
    fn end_innermost(&self, is_deleted: bool, changed: bool) {
        let Some(RunningPass { run: Some(mut run), .. }) = self.instrumentation.running.borrow_mut().pop()
        else {
            return;
        };
        // A deleted loop leaves its function.
        if is_deleted && run.unit.function().is_none() {
            run.unit = IrUnit::Deleted;
        }
        self.tell_end(run, changed);
    }

    #[inline]
    fn tell_end(&self, run: PassRun, changed: bool) {
        self.instrumentation.is_end_awaited.set(false);
        self.observer.after(self.instrumentation.through_adaptor(run), changed);
    }

    unsafe extern "C" fn has_news(state: *mut c_void, function: *const LLVMValue) -> bool {
        // SAFETY: `state` is ours until `release`, and the shim lends the function for this call.
        let (this, function) = unsafe { (&*state.cast::<Self>(), Function::from_raw(function)) };
        let module = this.instrumentation.innermost().map(|run| run.module);
        module.is_none_or(|module| function.is_some_and(|it| this.observer.has_news(module, it)))
    }

    unsafe extern "C" fn after_skimmed(
        state: *mut c_void,
        pass: Bytes,
        function: *const LLVMValue,
        changed: bool,
    ) {
        // SAFETY: `state` is ours until `release`, a pass's name is static, and the run is not kept.
        let (this, pass, function) =
            unsafe { (&*state.cast::<Self>(), PassClass(pass.get()), Function::from_raw(function)) };
        match this.instrumentation.start(pass, function.map_or(IrUnit::Unknown, IrUnit::Function), None) {
            Some(run) => this.tell_end(run, changed),
            None => this.observer.outside_module(),
        }
    }

    unsafe extern "C" fn analyses_cleared(state: *mut c_void, name: Bytes) {
        // SAFETY: `state` is ours until `release`, and the shim lends the name for this call.
        let (this, name) = unsafe { (&*state.cast::<Self>(), name.get()) };
        if let Some(run) =
            this.instrumentation.innermost().filter(|run| run.unit.function().is_none() && !run.is_wrapper)
            // Half of these are of an SCC, whose name is in parentheses.
            && !name.starts_with(b"(")
            && let Some(function) = run.module.global_named(name).and_then(|global| global.as_function())
        {
            this.observer.analyses_cleared(run, function);
        }
    }

    unsafe extern "C" fn release(state: *mut c_void) {
        // SAFETY: `state` came from `Box::into_raw`, and the shim releases it once.
        let this = unsafe { Box::from_raw(state.cast::<Self>()) };
        this.instrumentation.observation.set(None);
        this.instrumentation.running.take();
    }
}

impl PassBuilder<'_> {
    /// None if the host runs its passes without instrumentation.
    pub fn observe<O: Observer>(self, create: impl FnOnce(Rc<Instrumentation>) -> Rc<O>) -> Option<Rc<O>> {
        if !query!(irlint_is_instrumented(self)) {
            return None;
        }
        let instrumentation = Rc::new(Instrumentation {
            observation: Cell::default(),
            // It is lent only while passes run, and those need it too.
            machine: query!(MachineView <- irlint_builder_machine(self)),
            running: RefCell::default(),
            is_end_awaited: Cell::default(),
        });
        let observer = create(instrumentation.clone());
        let registration =
            Registration { instrumentation: instrumentation.clone(), observer: observer.clone() };
        let callbacks = ObserverCallbacks {
            state: Box::into_raw(Box::new(registration)).cast(),
            before: Some(Registration::<O>::before),
            after: Some(Registration::<O>::after),
            analysesCleared: Some(Registration::<O>::analyses_cleared),
            hasNews: Some(Registration::<O>::has_news),
            afterSkimmed: Some(Registration::<O>::after_skimmed),
            drop: Some(Registration::<O>::release),
        };
        // SAFETY: each callback takes the state for the `Registration<O>` that it is, and `release` drops the view.
        let observation = unsafe { ObservationView::from_raw(ffi::irlint_observe(self.raw(), callbacks)) };
        instrumentation.observation.set(observation);
        Some(observer)
    }
}
