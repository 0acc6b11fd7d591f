//! Modules that irlint owns, and so may change. A host's module is never one of them.
//! Whatever takes one may abort, so a host makes one only to read what its own compile has written.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use inkwell::attributes::Attribute;
use inkwell::llvm_sys::analysis::{LLVMVerifierFailureAction, LLVMVerifyModule};
use inkwell::llvm_sys::comdat::LLVMSetComdat;
use inkwell::llvm_sys::debuginfo::LLVMStripModuleDebugInfo;
use inkwell::llvm_sys::prelude::LLVMModuleRef;
use inkwell::llvm_sys::{LLVMAttributeFunctionIndex, LLVMLinkage, core};

use super::ffi::{self, Argument, Bytes, Sink, collect, take_message};
use super::isolate::ReadPermit;
use super::{Function, Global, Linkage, Module};
use crate::model::to_text;
use crate::sys::Child;

/// In a child, its first error ends the process.
pub struct Context(inkwell::context::Context);

impl Context {
    pub fn new(permit: impl Into<ReadPermit>) -> Self {
        let context = inkwell::context::Context::create();
        if let ReadPermit::InChild(_) = permit.into() {
            // SAFETY: the context is alive and ours.
            unsafe { ffi::irlint_take_over_diagnostics(context.raw()) };
        }
        Self(context)
    }
}

/// Not inkwell's `Module`, whose `Drop` needs the execution engine, which no static host has.
pub struct OwnedModule<'c>(Module<'c>);

impl Drop for OwnedModule<'_> {
    fn drop(&mut self) {
        // SAFETY: nothing else owns the module, and every view of it borrows from `self`.
        unsafe { core::LLVMDisposeModule(self.0.raw()) }
    }
}

impl<'c> OwnedModule<'c> {
    /// # Safety
    /// Nothing else may own the module, and its context must outlive `'c`.
    pub(super) unsafe fn from_raw(module: LLVMModuleRef) -> Self {
        // SAFETY: the caller gives the module away.
        Self(unsafe { Module::from_raw(module) }.expect("the caller gives a module"))
    }

    /// Reads text or bitcode. `layout_for` maps the module's triple to its data layout.
    pub fn parse<F: FnMut(&str) -> Option<String>>(
        context: &'c Context,
        content: &[u8],
        name: &str,
        mut layout_for: F,
    ) -> Result<Self, String> {
        unsafe extern "C" fn ask<F: FnMut(&str) -> Option<String>>(
            state: *mut c_void,
            triple: Bytes,
            out: Sink,
        ) {
            // SAFETY: `state` is the closure that `parse` lends; the shim lends the triple and the sink.
            unsafe {
                if let Some((layout, receive)) = (*state.cast::<F>())(&to_text(triple.get())).zip(out.receive)
                {
                    receive(out.state, Bytes::of(&layout));
                }
            }
        }
        let terminated = [content, b"\0"].concat();
        let (content, state) = (Bytes::of(&terminated[..content.len()]), (&raw mut layout_for).cast());
        // SAFETY: the content ends in a zero byte, and it and the closure outlive the call.
        let (module, error) = collect(|error| unsafe {
            ffi::irlint_parse(
                context.0.raw(),
                content,
                Bytes::of(name),
                state,
                Some(ask::<F>),
                error.into_raw(),
            )
        });
        // SAFETY: the parser gives the module away, and made it in `context`.
        (!module.is_null()).then(|| unsafe { Self::from_raw(module) }).ok_or(error)
    }

    /// Reads bitcode, in which only the functions that `wants_body` picks get their bodies. The others still
    /// count as definitions. None if it is damaged.
    pub fn parse_in_part(
        context: &'c Context,
        content: &'c [u8],
        wants_body: impl Fn(Function) -> bool,
    ) -> Option<Self> {
        // SAFETY: the content outlives the module, which the reader gives away.
        let module = unsafe {
            let module = ffi::irlint_parse_lazily(context.0.raw(), Bytes::of(content));
            (!module.is_null()).then(|| Self::from_raw(module))?
        };
        let wanted: Vec<_> = module.0.functions().filter(|&function| wants_body(function)).collect();
        // SAFETY: the module is ours, and no view of a body is in use.
        wanted.iter().all(|function| unsafe { ffi::irlint_materialize(function.raw()) }).then_some(module)
    }

    pub fn copy_of(_: &Child, module: Module<'c>) -> Option<Self> {
        let copy = query!(irlint_copy_module(module));
        // SAFETY: the copy is new, and shares the context of a module that outlives `'c`.
        (!copy.is_null()).then(|| unsafe { Self::from_raw(copy) })
    }

    pub fn view(&self) -> Module<'_> {
        self.0
    }

    pub fn verify(&self) -> Result<(), String> {
        let (action, mut message) = (LLVMVerifierFailureAction::LLVMReturnStatusAction, null_mut());
        // SAFETY: the module is alive, and LLVM always gives a message away, if only an empty one.
        let (is_broken, message) =
            unsafe { (LLVMVerifyModule(self.0.raw(), action, &mut message) != 0, take_message(message)) };
        if is_broken { Err(String::from_utf8_lossy(&message).into_owned()) } else { Ok(()) }
    }

    pub fn text(&self) -> Vec<u8> {
        // SAFETY: the module is alive, and LLVM gives the text away.
        unsafe { take_message(core::LLVMPrintModuleToString(self.0.raw())) }
    }

    pub fn strip_debug_info(&mut self) {
        // SAFETY: the exclusive borrow shows that no view is in use.
        unsafe { LLVMStripModuleDebugInfo(self.0.raw()) };
    }

    pub fn clear_assembly(&mut self) {
        // SAFETY: no view is in use, and the text is empty.
        unsafe { core::LLVMSetModuleInlineAsm2(self.0.raw(), null(), 0) }
    }

    pub fn set_triple(&mut self, triple: &str) {
        let triple = CString::new(triple).unwrap_or_default();
        // SAFETY: no view is in use, and LLVM copies the C string.
        unsafe { core::LLVMSetTarget(self.0.raw(), triple.as_ptr()) }
    }

    pub fn set_flag(&mut self, name: &str, value: u32) {
        // SAFETY: the exclusive borrow shows that no view is in use.
        unsafe { ffi::irlint_set_flag(self.0.raw(), Bytes::of(name), value) }
    }

    /// Gives the first function with a body a new name, external linkage and no comdat or section,
    /// so that it is no library function and is emitted for its own sake.
    pub fn detach_definition(&mut self, name: &str) {
        let Some(function) = self.0.functions().find(|function| !function.is_declaration()) else { return };
        // SAFETY: the function is ours, and LLVM copies the name.
        unsafe {
            core::LLVMSetValueName2(function.raw(), name.as_ptr().cast(), name.len());
            core::LLVMSetLinkage(function.raw(), LLVMLinkage::LLVMExternalLinkage);
            core::LLVMSetSection(function.raw(), c"".as_ptr());
            LLVMSetComdat(function.raw(), null_mut());
        }
    }

    /// Gives a definition external linkage, so that it is emitted though nothing uses it.
    pub fn export(&mut self, name: &str) {
        let is_droppable = |global: &Global| global.is_local() || global.linkage() == Linkage::LinkOnce;
        if let Some(global) = self.0.global(name).filter(is_droppable) {
            // SAFETY: the global is ours, and no other view is in use.
            unsafe { core::LLVMSetLinkage(global.raw(), LLVMLinkage::LLVMExternalLinkage) }
        }
    }

    /// Takes function attributes, named as in IR text, from every function.
    pub fn remove_attributes(&mut self, names: &[&str]) {
        for function in self.0.functions() {
            let (function, index) = (function.raw(), LLVMAttributeFunctionIndex);
            for name in names {
                let (key, size) = (name.as_ptr().cast(), name.len() as u32);
                // SAFETY: the function is ours, and the size is the name's own.
                unsafe {
                    match Attribute::get_named_enum_kind_id(name) {
                        0 => core::LLVMRemoveStringAttributeAtIndex(function, index, key, size),
                        kind => core::LLVMRemoveEnumAttributeAtIndex(function, index, kind),
                    }
                }
            }
        }
    }

    /// Erases each call of the functions that `erases` picks. A result becomes a value of which nothing is known.
    pub fn erase_calls(&mut self, erases: impl Fn(Function) -> bool) {
        for callee in self.0.functions().filter(|&callee| erases(callee)) {
            // SAFETY: no other view is in use, and the functions themselves stay.
            unsafe { ffi::irlint_erase_calls(callee.raw()) }
        }
    }

    /// Turns the definitions that `drops` picks into declarations, and erases those that are unused.
    /// It is asked once for each definition, in the order of [`Module::globals`].
    pub fn drop_definitions(&mut self, mut drops: impl FnMut(Global) -> bool) {
        let module = self.view();
        let dropped: Vec<_> =
            module.globals().filter(|global| !global.is_declaration() && drops(*global)).collect();
        // SAFETY: no other view is in use, and undefining one global erases no other.
        unsafe {
            dropped.into_iter().for_each(|global| ffi::irlint_undefine(global.raw()));
            ffi::irlint_drop_unused_declarations(module.raw());
        }
    }
}
