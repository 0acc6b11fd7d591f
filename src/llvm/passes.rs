//! The new pass manager: observing a pipeline, and running one.

use std::borrow::Cow;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::rc::Rc;

use super::text::{Bytes, Sink, collect};
use super::{Function, MachineView, Module, OwnedModule};

view!(PassBuilder(c_void));
view!(Callbacks(c_void));

#[repr(u8)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "the shim makes them")]
enum UnitKind {
    Unknown,
    Module,
    Component,
    Function,
}

#[repr(C)]
struct RawObserver {
    state: *const c_void,
    before: extern "C" fn(*const c_void, Bytes<'static>, UnitKind, *mut c_void),
    after: extern "C" fn(*const c_void, bool, bool),
    analyses_cleared: extern "C" fn(*const c_void, Bytes),
    drop: extern "C" fn(*const c_void),
}

unsafe extern "C" {
    safe fn irlint_instrumentation(builder: PassBuilder) -> Option<Callbacks<'static>>;
    safe fn irlint_builder_machine(builder: PassBuilder) -> Option<MachineView<'static>>;
    safe fn irlint_pass_name(callbacks: Callbacks, class: Bytes) -> Bytes<'static>;
    fn irlint_observe(callbacks: Callbacks, observer: RawObserver);
    fn irlint_component_function<'m>(component: *mut c_void, index: usize) -> Option<Function<'m>>;
    fn irlint_run_pipeline(
        module: Module,
        machine: Option<MachineView>,
        pipeline: Bytes,
        plugins: *const Bytes,
        plugin_count: usize,
        hook: extern "C" fn(*mut c_void, Option<PassBuilder>),
        state: *mut c_void,
        error: Sink,
    );
}

/// A pass, by its C++ class. Looking up its pipeline name costs too much to do for each run.
#[derive(Clone, Copy)]
pub struct PassClass(Bytes<'static>);

impl PassClass {
    pub fn is(self, class: &str) -> bool {
        self.0.get() == class.as_bytes()
    }
}

/// Turns classes into pipeline names. It must not outlive the pipeline that it came from.
#[derive(Clone, Copy)]
pub struct PassNames(Callbacks<'static>);

impl PassNames {
    pub fn of(self, class: PassClass) -> String {
        let name = irlint_pass_name(self.0, class.0).text();
        let name: Cow<str> = if name.is_empty() { class.0.text() } else { name };
        name.into_owned()
    }
}

/// The IR that a running pass was given. It must not be used after that pass's `after`.
#[derive(Clone, Copy)]
pub struct Unit {
    kind: UnitKind,
    pointer: *mut c_void,
}

impl Unit {
    pub const GONE: Self = Self { kind: UnitKind::Unknown, pointer: std::ptr::null_mut() };

    pub fn is_module(self) -> bool {
        self.kind == UnitKind::Module
    }

    pub fn module<'m>(self) -> Option<Module<'m>> {
        self.is_module().then(|| Module::new(self.pointer.cast()))?
    }

    /// The one function of a function pass or a loop pass.
    pub fn function<'m>(self) -> Option<Function<'m>> {
        (self.kind == UnitKind::Function).then(|| Function::new(self.pointer.cast()))?
    }

    /// The functions of a unit that is smaller than the module.
    pub fn functions<'m>(self) -> Vec<Function<'m>> {
        if self.kind != UnitKind::Component {
            return self.function().into_iter().collect();
        }
        // SAFETY: the pointer is a live component, and the shim checks the index.
        (0..).map_while(|index| unsafe { irlint_component_function(self.pointer, index) }).collect()
    }
}

pub trait Observer: 'static {
    fn before(&self, pass: PassClass, unit: Unit);
    /// Ends the innermost running pass. A unit that does not survive has been deleted.
    fn after(&self, changed: bool, unit_survives: bool);
    /// The running pass has dropped the body of the function, or the loop, of this name.
    fn analyses_cleared(&self, name: &str);
}

/// Calls into `T` from C++, where no panic may go.
pub(super) fn enter<T, R: Default>(state: *const c_void, call: impl FnOnce(&T) -> R) -> R {
    // SAFETY: `state` came from `Rc::<T>::into_raw`, and `release` has not yet run.
    catch_unwind(AssertUnwindSafe(|| call(unsafe { &*state.cast() }))).unwrap_or_default()
}

pub(super) extern "C" fn release<T>(state: *const c_void) {
    // SAFETY: `state` came from `Rc::<T>::into_raw`, and the shim releases it once.
    drop(unsafe { Rc::from_raw(state.cast::<T>()) });
}

impl PassBuilder<'_> {
    /// None if the host runs its passes without instrumentation.
    pub fn pass_names(self) -> Option<PassNames> {
        irlint_instrumentation(self).map(PassNames)
    }

    /// The host keeps it for as long as the pipeline.
    pub fn machine(self) -> Option<MachineView<'static>> {
        irlint_builder_machine(self)
    }

    pub fn observe<O: Observer>(self, observer: Rc<O>) {
        extern "C" fn before<O: Observer>(
            state: *const c_void,
            class: Bytes<'static>,
            kind: UnitKind,
            pointer: *mut c_void,
        ) {
            enter(state, |observer: &O| observer.before(PassClass(class), Unit { kind, pointer }));
        }
        extern "C" fn after<O: Observer>(state: *const c_void, changed: bool, unit_survives: bool) {
            enter(state, |observer: &O| observer.after(changed, unit_survives));
        }
        extern "C" fn cleared<O: Observer>(state: *const c_void, name: Bytes) {
            enter(state, |observer: &O| observer.analyses_cleared(&name.text()));
        }
        let Some(callbacks) = irlint_instrumentation(self) else { return };
        let raw = RawObserver {
            state: Rc::into_raw(observer).cast(),
            before: before::<O>,
            after: after::<O>,
            analyses_cleared: cleared::<O>,
            drop: release::<O>,
        };
        // SAFETY: each callback takes the state for the `O` that it is.
        unsafe { irlint_observe(callbacks, raw) }
    }
}

/// A pipeline in opt's syntax, and the plugins that its passes come from.
#[derive(Clone, Copy)]
pub struct Pipeline<'a> {
    pub text: &'a str,
    pub plugins: &'a [PathBuf],
}

impl Pipeline<'_> {
    /// `prepare` may add observers. `finish` gets what it returned, while passes still have names.
    /// A pass can crash: call this in a child process.
    pub fn run<P, T>(
        self,
        module: &mut OwnedModule,
        machine: Option<MachineView>,
        mut prepare: impl FnMut(PassBuilder) -> P,
        finish: impl FnOnce(Module, P) -> T,
    ) -> Result<T, String> {
        extern "C" fn call(state: *mut c_void, builder: Option<PassBuilder>) {
            // SAFETY: `state` is the closure that `run` lends for the call.
            let hook = unsafe { &mut *state.cast::<&mut dyn FnMut(Option<PassBuilder>)>() };
            hook(builder);
        }
        let (module, mut finish, mut prepared, mut result) = (module.view(), Some(finish), None, None);
        let mut hook: &mut dyn FnMut(Option<PassBuilder>) = &mut |builder| match builder {
            Some(builder) => prepared = Some(prepare(builder)),
            None => {
                result = finish.take().zip(prepared.take()).map(|(finish, prepared)| finish(module, prepared))
            }
        };
        let plugins: Vec<_> =
            self.plugins.iter().map(|path| Bytes::of(path.as_os_str().as_encoded_bytes())).collect();
        let (text, state) = (Bytes::of(self.text), (&raw mut hook).cast());
        // SAFETY: the module is borrowed exclusively; the paths and the closure outlive the call.
        let ((), error) = collect(|error| unsafe {
            irlint_run_pipeline(module, machine, text, plugins.as_ptr(), plugins.len(), call, state, error);
        });
        result.ok_or(error)
    }
}
