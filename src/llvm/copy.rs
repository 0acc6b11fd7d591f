//! Builds a small module out of parts of a large one: whole definitions, or probes.

use std::ffi::c_void;

use inkwell::llvm_sys::prelude::LLVMModuleRef;

use super::{Function, Global, Instruction, Module, OwnedModule};

view!(Shim(c_void));

type Keeps = extern "C" fn(Instruction, u32) -> bool;

unsafe extern "C" {
    safe fn irlint_module_like(source: Module, with_assembly: bool) -> LLVMModuleRef;
    safe fn irlint_copier_new(target: Module) -> Shim<'static>;
    fn irlint_copier_free(copier: Shim);
    fn irlint_copy_definitions(copier: Shim, first: *const Global, count: usize);
    fn irlint_probe_operations(
        copier: Shim,
        first: *const Instruction,
        count: usize,
        keeps: Keeps,
        anonymous: bool,
    );
    safe fn irlint_probe_signature(copier: Shim, model: Function);
    safe fn irlint_probe_frame(copier: Shim, model: Function, bytes: u64);
    safe fn irlint_probe_call(copier: Shim, model: Function, convention: u32);
}

/// What a copied part refers to, and was not copied with it, becomes a declaration.
pub struct Copier<'m> {
    shim: Shim<'static>,
    target: Option<OwnedModule<'m>>,
}

impl<'m> Copier<'m> {
    /// Starts with the definitions that are to be copied whole. They must be distinct.
    pub fn new(source: Module<'m>, with_assembly: bool, definitions: &[Global<'m>]) -> Self {
        assert!(definitions.iter().all(|global| !global.is_declaration()));
        // SAFETY: the new module is ours, in the source's context; the slice holds definitions.
        unsafe {
            let target = OwnedModule::from_raw(irlint_module_like(source, with_assembly));
            let shim = irlint_copier_new(target.view());
            irlint_copy_definitions(shim, definitions.as_ptr(), definitions.len());
            Self { shim, target: Some(target) }
        }
    }

    /// Adds a function that repeats instructions of one function on values that it loads. The
    /// operands that [`Instruction::keeps_operand`] picks stay as they are. An
    /// anonymous call goes to a stand-in, and anonymous inline assembly has no text.
    pub fn probe_operations(&mut self, operations: &[Instruction<'m>], anonymous: bool) {
        extern "C" fn keeps(instruction: Instruction, index: u32) -> bool {
            instruction.keeps_operand(index)
        }
        assert!(operations.first().is_some_and(|first| first.function().is_some()));
        // SAFETY: the slice is not empty, and its first instruction is in a function.
        unsafe { irlint_probe_operations(self.shim, operations.as_ptr(), operations.len(), keeps, anonymous) }
    }

    /// Adds a function with the model's signature that uses each parameter.
    pub fn probe_signature(&mut self, model: Function<'m>) {
        irlint_probe_signature(self.shim, model);
    }

    /// Adds a function with the model's attributes, and a buffer on its stack.
    pub fn probe_frame(&mut self, model: Function<'m>, bytes: u64) {
        irlint_probe_frame(self.shim, model, bytes);
    }

    /// Adds a call of the model's type in the given calling convention.
    pub fn probe_call(&mut self, model: Function<'m>, convention: u32) {
        irlint_probe_call(self.shim, model, convention);
    }

    pub fn finish(mut self) -> OwnedModule<'m> {
        self.target.take().expect("only `finish` takes the module")
    }
}

impl Drop for Copier<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and nothing else frees it.
        unsafe { irlint_copier_free(self.shim) }
    }
}

impl Instruction<'_> {
    /// Whether a probe keeps this operand: numbers and thread-locals change how an operation is
    /// lowered, and metadata cannot be loaded.
    pub fn keeps_operand(self, index: u32) -> bool {
        use super::TypeKind::{Abstract, Pointer, Vector};
        self.operand(index).is_some_and(|operand| match operand.ty().kind() {
            Abstract => true,
            Pointer { .. } => operand.as_global().is_some_and(Global::is_thread_local),
            Vector => operand.is_constant() && operand.operands().all(super::Value::is_plain_data),
            _ => operand.is_plain_data(),
        })
    }
}
