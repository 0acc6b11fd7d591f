//! Value handles: the only way to keep hold of IR while passes change it.

use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::rc::Weak;

use inkwell::llvm_sys::LLVMValue;

use super::{Id, Instruction, Module, Value, ffi};

view!(HandleBase(ffi::classes::llvm_ValueHandleBase));

impl HandleBase<'static> {
    fn get<'m>(self, module: Module<'m>) -> Option<Value<'m>> {
        let is_in_module = query!(irlint_handle_module(self)) == module.raw();
        is_in_module.then(|| query!(Value <- irlint_handle_value(self)))?
    }
}

/// LLVM's `WeakVH`, on a global or an instruction.
#[repr(transparent)]
pub struct WeakHandle(HandleBase<'static>);

impl WeakHandle {
    pub fn new(value: Value) -> Self {
        Self(query!(HandleBase <- irlint_weak_handle_new(value)).expect("`new` gives no null pointer"))
    }

    /// The value, if it is still in this module.
    pub fn get<'m>(&self, module: Module<'m>) -> Option<Value<'m>> {
        self.0.get(module)
    }
}

/// Tells when a value has got a use, since new uses go to the front of its list.
#[repr(C)]
pub struct UseListHead {
    pub handle: WeakHandle,
    first_use: Id,
}

impl UseListHead {
    /// Any use that the value has now counts as new.
    pub fn new(value: Value) -> Self {
        Self { handle: WeakHandle::new(value), first_use: Id::default() }
    }

    pub fn forget(&mut self) {
        self.first_use = Id::default();
    }

    /// Whether the head has changed since the last call.
    pub fn take_change(&mut self) -> bool {
        let now = Id(query!(irlint_handle_first_use(self.handle.0)).addr());
        std::mem::replace(&mut self.first_use, now) != now
    }

    /// This is asked after every change to a function, so one call of the shim answers for all.
    pub fn has_any_changed(heads: &[Self]) -> bool {
        // SAFETY: each has the layout of a `RawUseHead`, whose handle is alive.
        unsafe { ffi::irlint_has_other_first_use(heads.as_ptr().cast(), heads.len()) }
    }
}

impl Drop for WeakHandle {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and nothing else frees it.
        unsafe { ffi::irlint_weak_handle_free(self.0.raw()) }
    }
}

/// LLVM's `WeakTrackingVH`, on an instruction. It follows the value that replaces that.
pub struct TrackingHandle(HandleBase<'static>);

/// What has become of an instruction.
pub enum Tracked<'m> {
    Instruction(Instruction<'m>),
    Constant,
    Erased,
}

impl TrackingHandle {
    pub fn new(instruction: Instruction) -> Self {
        let handle = query!(HandleBase <- irlint_tracking_handle_new(instruction));
        Self(handle.expect("`new` gives no null pointer"))
    }

    pub fn get<'m>(&self, module: Module<'m>) -> Tracked<'m> {
        match self.0.get(module).and_then(Value::as_instruction) {
            Some(instruction) => Tracked::Instruction(instruction),
            None if query!(irlint_handle_has_constant(self.0)) => Tracked::Constant,
            None => Tracked::Erased,
        }
    }
}

impl Drop for TrackingHandle {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and nothing else frees it.
        unsafe { ffi::irlint_tracking_handle_free(self.0.raw()) }
    }
}

/// Knows a module by one of its globals. An address would not do: the next module may get it too.
///
/// Its handle is never freed. That would write to the module's context, which the host may by then
/// have passed to another thread, as rustc does.
#[derive(Clone, Copy)]
pub struct ModuleHandle {
    module: Id,
    global: HandleBase<'static>,
}

impl ModuleHandle {
    /// None for a module that has no global.
    pub fn new(module: Module) -> Option<Self> {
        // Passes seldom erase a definition that other modules can see.
        let lasting = module
            .globals()
            .find(|global| global.is_emitted() && global.linkage() == super::Linkage::External);
        let global = lasting.or_else(|| module.globals().next())?;
        Some(Self { module: module.id(), global: ManuallyDrop::new(WeakHandle::new(*global)).0 })
    }

    pub fn is(self, module: Module) -> bool {
        self.module == module.id() && self.global.get(module).is_some()
    }

    /// None if the module has been freed, or has lost that global.
    pub fn with<T>(self, look: impl FnOnce(Module) -> T) -> Option<T> {
        query!(Module <- irlint_handle_module(self.global)).map(look)
    }
}

pub trait DeletionListener {
    /// `asserted` says that an asserting handle outlives the value. The answer says whether to
    /// take such handles off it, without which LLVM aborts. The listener may drop its handle here.
    /// A panic aborts the process.
    fn deleted(&self, value: Id, asserted: bool) -> bool;
}

/// Calls its listener when its value is deleted, after every other handle has had its turn.
pub struct DeletionHandle<L> {
    handle: HandleBase<'static>,
    /// Keeps the address that the shim holds from being reused.
    _listener: Weak<L>,
}

impl<L: DeletionListener> DeletionHandle<L> {
    pub fn new(value: Value, listener: &Weak<L>) -> Self {
        unsafe extern "C" fn notify<L: DeletionListener>(
            state: *mut c_void,
            value: *mut LLVMValue,
            asserted: bool,
        ) -> bool {
            // SAFETY: `state` comes from the `Weak` in the handle that is being notified.
            let listener = ManuallyDrop::new(unsafe { Weak::from_raw(state.cast::<L>()) });
            listener.upgrade().is_some_and(|listener| listener.deleted(Id(value.addr()), asserted))
        }
        let state = listener.as_ptr().cast_mut().cast();
        // SAFETY: the handle is ours until `drop`, which frees it before the `Weak` whose address it holds.
        let handle = unsafe {
            HandleBase::from_raw(ffi::irlint_deletion_handle_new(value.raw(), state, Some(notify::<L>)))
        };
        Self { handle: handle.expect("`new` gives no null pointer"), _listener: listener.clone() }
    }
}

impl<L> DeletionHandle<L> {
    /// The value, if it is still in this module.
    pub fn get<'m>(&self, module: Module<'m>) -> Option<Value<'m>> {
        self.handle.get(module)
    }
}

impl<L> Drop for DeletionHandle<L> {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and nothing else frees it.
        unsafe { ffi::irlint_deletion_handle_free(self.handle.raw()) }
    }
}
