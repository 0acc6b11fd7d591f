//! Value handles, which tell of a value's deletion.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Weak;

use super::{Id, Value};

pub trait DeletionListener {
    /// `asserted` says that an asserting handle outlives the value. The answer says whether to
    /// take such handles off it, without which LLVM aborts. The listener may drop its handle here.
    fn deleted(&self, value: Id, asserted: bool) -> bool;
}

type Notify = extern "C" fn(*const c_void, Id, bool) -> bool;

unsafe extern "C" {
    fn irlint_handle_new(value: Value, state: *const c_void, notify: Notify) -> *mut c_void;
    fn irlint_handle_value<'m>(handle: *mut c_void) -> Option<Value<'m>>;
    fn irlint_handle_free(handle: *mut c_void);
}

/// Calls its listener when its value is deleted, after every other handle has had its turn.
pub struct DeletionHandle<L> {
    handle: *mut c_void,
    /// Keeps the address that the shim holds from being reused.
    _listener: Weak<L>,
}

impl<L: DeletionListener> DeletionHandle<L> {
    pub fn new(value: Value, listener: &Weak<L>) -> Self {
        extern "C" fn notify<L: DeletionListener>(state: *const c_void, value: Id, asserted: bool) -> bool {
            // SAFETY: `state` comes from the `Weak` in the handle that is being notified.
            let listener = std::mem::ManuallyDrop::new(unsafe { Weak::from_raw(state.cast::<L>()) });
            listener.upgrade().is_some_and(|listener| {
                catch_unwind(AssertUnwindSafe(|| listener.deleted(value, asserted))).unwrap_or(false)
            })
        }
        // SAFETY: the handle is freed before the `Weak` whose address it holds.
        let handle = unsafe { irlint_handle_new(value, listener.as_ptr().cast(), notify::<L>) };
        Self { handle, _listener: listener.clone() }
    }
}

impl<L> DeletionHandle<L> {
    /// The value, unless it has been deleted.
    pub fn get<'m>(&self, _module: super::Module<'m>) -> Option<Value<'m>> {
        // SAFETY: the handle is alive, and LLVM clears it when the value dies.
        unsafe { irlint_handle_value(self.handle) }
    }
}

impl<L> Drop for DeletionHandle<L> {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and nothing else frees it.
        unsafe { irlint_handle_free(self.handle) }
    }
}
