//! The steps of LTO that come before its pipeline: joining modules, and making their symbols local.

use std::ffi::c_void;
use std::mem::ManuallyDrop;

use inkwell::llvm_sys::LLVMValue;

use super::ffi::{self, Bytes, Receiver, collect};
use super::{Global, Linkage, OwnedModule};
use crate::model::to_text;
use crate::sys::Child;

/// Whether the bitcode has the summary that makes a linker compile it apart from the others.
pub fn is_thin_lto(_: &Child, bitcode: &[u8]) -> bool {
    query!(irlint_is_thin_lto(bitcode))
}

impl OwnedModule<'_> {
    /// The symbols that LTO keeps whatever the linker says: those marked `used`, those that module
    /// assembly leaves undefined, and the target's runtime functions. The names are the object file's.
    pub fn lto_roots(&self) -> Result<Vec<String>, String> {
        let mut roots = Vec::new();
        let mut add = |name: &[u8]| roots.push(to_text(name).into_owned());
        let ((), error) = collect(|error| query!(irlint_lto_roots(self.view(), Receiver(&mut add), error)));
        if error.is_empty() { Ok(roots) } else { Err(error) }
    }

    /// Runs LLVM's IR linker, whose first error ends the child. All modules must be of one context.
    pub fn link_in(&mut self, others: Vec<Self>) {
        let context = |module: &Self| read!(LLVMGetModuleContext(module.view().raw()));
        assert!(others.iter().all(|other| context(other) == context(self)));
        let others: Vec<_> = others.into_iter().map(|other| ManuallyDrop::new(other).view().raw()).collect();
        // SAFETY: no view is in use, and the shim takes over the modules, which Rust no longer drops.
        unsafe { ffi::irlint_link_modules(self.view().raw(), others.as_ptr(), others.len()) }
    }

    /// Turns the `linkonce` definitions that `keeps` picks into weak ones, which outlive their uses.
    pub fn make_weak(&mut self, keeps: impl Fn(Global) -> bool) {
        for global in self.view().globals().filter(|&it| it.linkage() == Linkage::LinkOnce && keeps(it)) {
            // SAFETY: the module is borrowed exclusively, and the global stays where it is.
            unsafe { ffi::irlint_make_weak(global.raw()) }
        }
    }

    /// Gives internal linkage to each definition but those that `keeps` picks.
    pub fn internalize<F: FnMut(Global) -> bool>(&mut self, mut keeps: F) {
        unsafe extern "C" fn ask<F: FnMut(Global) -> bool>(
            state: *mut c_void,
            global: *const LLVMValue,
        ) -> bool {
            // SAFETY: `state` is the closure that `internalize` lends, and the shim lends the global.
            unsafe { Global::from_raw(global).is_none_or(&mut *state.cast::<F>()) }
        }
        // SAFETY: the module is borrowed exclusively, and the closure outlives the call.
        unsafe { ffi::irlint_internalize(self.view().raw(), (&raw mut keeps).cast(), Some(ask::<F>)) }
    }

    pub fn prepend_assembly(&mut self, text: &str) {
        // SAFETY: no view is in use, and LLVM copies the text.
        unsafe { ffi::irlint_prepend_assembly(self.view().raw(), Bytes::of(text)) }
    }

    /// Adds a node of strings to the named metadata.
    pub fn add_named_strings(&mut self, name: &str, strings: &[&str]) {
        let strings: Vec<_> = strings.iter().map(Bytes::of).collect();
        // SAFETY: no view is in use, and LLVM copies the strings.
        unsafe {
            ffi::irlint_add_named_strings(self.view().raw(), Bytes::of(name), strings.as_ptr(), strings.len())
        }
    }

    pub fn bitcode(&self) -> Vec<u8> {
        let mut bitcode = Vec::new();
        query!(irlint_write_bitcode(
            self.view(),
            Receiver(&mut |bytes: &[u8]| bitcode.extend_from_slice(bytes))
        ));
        bitcode
    }
}
