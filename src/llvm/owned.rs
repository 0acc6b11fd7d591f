//! Modules that irlint owns, and so may change. A host's module is never one of them.

use std::ffi::c_void;

use inkwell::attributes::AttributeLoc;
use inkwell::llvm_sys::prelude::{LLVMContextRef, LLVMModuleRef};
use inkwell::values::AsValueRef;

use super::text::{Bytes, Sink, collect};
use super::{Context, Global, Module};

type LayoutFor = extern "C" fn(*mut c_void, Bytes, Sink);

unsafe extern "C" {
    fn irlint_parse(
        context: LLVMContextRef,
        content: Bytes,
        name: Bytes,
        state: *mut c_void,
        layout_for: LayoutFor,
        error: Sink,
    ) -> LLVMModuleRef;
    safe fn irlint_copy_module(source: Module) -> LLVMModuleRef;
    fn irlint_undefine(global: Global);
    fn irlint_drop_unused_declarations(module: Module);
    fn irlint_set_flag(module: Module, name: Bytes, value: u32);
}

pub struct OwnedModule<'c>(inkwell::module::Module<'c>);

impl<'c> OwnedModule<'c> {
    /// # Safety
    /// Nothing else may own the module, and its context must outlive `'c`.
    pub(super) unsafe fn from_raw(module: LLVMModuleRef) -> Self {
        // SAFETY: the caller gives the module away.
        Self(unsafe { inkwell::module::Module::new(module) })
    }

    /// Reads text or bitcode. `layout_for` maps the module's triple to its data layout.
    /// LLVM can crash on bad input: call this in a child process.
    pub fn parse<F: FnMut(&str) -> Option<String>>(
        context: &'c Context,
        content: &[u8],
        name: &str,
        mut layout_for: F,
    ) -> Result<Self, String> {
        extern "C" fn ask<F: FnMut(&str) -> Option<String>>(state: *mut c_void, triple: Bytes, out: Sink) {
            // SAFETY: `state` is the closure that `parse` lends for the call.
            if let Some(layout) = unsafe { &mut *state.cast::<F>() }(&triple.text()) {
                out.send(layout.as_bytes());
            }
        }
        let terminated = [content, b"\0"].concat();
        let (content, state) = (Bytes::of(&terminated[..content.len()]), (&raw mut layout_for).cast());
        // SAFETY: the content ends in a zero byte, and it and the closure outlive the call.
        let (module, error) = collect(|error| unsafe {
            irlint_parse(context.raw(), content, Bytes::of(name), state, ask::<F>, error)
        });
        // SAFETY: the parser gives the module away, and made it in `context`.
        (!module.is_null()).then(|| unsafe { Self::from_raw(module) }).ok_or(error)
    }

    pub fn copy_of(module: Module<'c>) -> Option<Self> {
        let copy = irlint_copy_module(module);
        // SAFETY: the copy is new, and shares the context of a module that outlives `'c`.
        (!copy.is_null()).then(|| unsafe { Self::from_raw(copy) })
    }

    pub fn view(&self) -> Module<'_> {
        Module::new(self.0.as_mut_ptr()).expect("inkwell holds no null module")
    }

    pub fn verify(&self) -> Result<(), String> {
        self.0.verify().map_err(|message| message.to_string_lossy().into_owned())
    }

    pub fn text(&self) -> Vec<u8> {
        self.0.print_to_string().to_bytes().to_vec()
    }

    pub fn strip_debug_info(&mut self) {
        self.0.strip_debug_info();
    }

    pub fn clear_assembly(&mut self) {
        self.0.set_inline_assembly("");
    }

    pub fn set_triple(&mut self, triple: &str) {
        self.0.set_triple(&inkwell::targets::TargetTriple::create(triple));
    }

    pub fn set_flag(&mut self, name: &str, value: u32) {
        // SAFETY: the exclusive borrow shows that no view is in use.
        unsafe { irlint_set_flag(self.view(), Bytes::of(name), value) }
    }

    /// Gives the first function with a body a new name, external linkage and no comdat or section,
    /// so that it is no library function and is emitted for its own sake.
    pub fn detach_definition(&mut self, name: &str) {
        if let Some(function) = self.0.get_functions().find(|function| function.count_basic_blocks() > 0) {
            let global = function.as_global_value();
            global.set_name(name);
            global.set_linkage(inkwell::module::Linkage::External);
            global.set_section(None);
            // SAFETY: the function is ours, and may have no comdat.
            unsafe { inkwell::llvm_sys::comdat::LLVMSetComdat(global.as_value_ref(), std::ptr::null_mut()) };
        }
    }

    /// Takes function attributes, named as in IR text, from every function.
    pub fn remove_attributes(&mut self, names: &[&str]) {
        for function in self.0.get_functions() {
            for name in names {
                match inkwell::attributes::Attribute::get_named_enum_kind_id(name) {
                    0 => function.remove_string_attribute(AttributeLoc::Function, name),
                    kind => function.remove_enum_attribute(AttributeLoc::Function, kind),
                }
            }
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
            dropped.into_iter().for_each(|global| irlint_undefine(global));
            irlint_drop_unused_declarations(module);
        }
    }
}
