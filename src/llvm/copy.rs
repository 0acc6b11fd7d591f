//! Builds a small module out of parts of a large one: whole definitions, or probes.

use inkwell::llvm_sys::LLVMValue;

use super::{Function, Global, Instruction, Module, OwnedModule, ffi};
use crate::sys::Child;

view!(CopierState(ffi::classes::Copier));

/// What a copied part refers to, and was not copied with it, becomes a declaration.
pub struct Copier<'m> {
    shim: CopierState<'m>,
    target: Option<OwnedModule<'m>>,
}

impl<'m> Copier<'m> {
    /// Starts with the definitions that are to be copied whole. They must be distinct.
    /// Copying adds to the source's context and use lists, so only a child may do it.
    pub fn new(_: &Child, source: Module<'m>, with_assembly: bool, definitions: &[Global<'m>]) -> Self {
        assert!(definitions.iter().all(|global| !global.is_declaration()));
        // SAFETY: the new module is ours, in the source's context; the slice holds definitions.
        unsafe {
            let target = OwnedModule::from_raw(ffi::irlint_module_like(source.raw(), with_assembly));
            let shim = ffi::irlint_copier_new(target.view().raw());
            ffi::irlint_copy_definitions(shim, definitions.as_ptr().cast(), definitions.len());
            let shim = CopierState::from_raw(shim).expect("`new` gives no null pointer");
            Self { shim, target: Some(target) }
        }
    }

    /// Adds a function that repeats instructions of one function on values that it loads. The
    /// operands that [`Instruction::keeps_operand`] picks stay as they are. An
    /// anonymous call goes to a stand-in, and anonymous inline assembly has no text.
    pub fn probe_operations(&mut self, operations: &[Instruction<'m>], anonymous: bool) {
        unsafe extern "C" fn keeps(instruction: *const LLVMValue, index: u32) -> bool {
            // SAFETY: the shim passes one of the operations.
            unsafe { Instruction::from_raw(instruction) }
                .is_some_and(|instruction| instruction.keeps_operand(index))
        }
        assert!(operations.first().is_some_and(|first| first.function().is_some()));
        // SAFETY: the slice is not empty, and its first instruction is in a function.
        unsafe {
            ffi::irlint_probe_operations(
                self.shim.raw(),
                operations.as_ptr().cast(),
                operations.len(),
                Some(keeps),
                anonymous,
            )
        }
    }

    /// Adds a function with the model's signature that uses each parameter.
    pub fn probe_signature(&mut self, model: Function<'m>) {
        query!(irlint_probe_signature(self.shim, model));
    }

    /// Adds a function with the model's attributes, and a buffer on its stack.
    pub fn probe_frame(&mut self, model: Function<'m>, bytes: u64) {
        query!(irlint_probe_frame(self.shim, model, bytes));
    }

    /// Adds an empty function for the model's processor and features.
    pub fn probe_subtarget(&mut self, model: Function<'m>) {
        query!(irlint_probe_subtarget(self.shim, model));
    }

    /// Adds a call of the model's type in the given calling convention.
    pub fn probe_call(&mut self, model: Function<'m>, convention: u32) {
        query!(irlint_probe_call(self.shim, model, convention));
    }

    pub fn finish(mut self) -> OwnedModule<'m> {
        self.target.take().expect("only `finish` takes the module")
    }
}

impl Drop for Copier<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and nothing else frees it.
        unsafe { ffi::irlint_copier_free(self.shim.raw()) }
    }
}

impl Instruction<'_> {
    /// Whether a probe keeps this operand: numbers and thread-locals change how an operation is
    /// lowered, metadata cannot be loaded, and assembly may ask for an address as an immediate.
    pub fn keeps_operand(self, index: u32) -> bool {
        use super::TypeKind::{Abstract, Pointer, Vector};
        self.operand(index).is_some_and(|operand| match operand.ty().kind() {
            Abstract => true,
            _ if operand.is_constant() && self.inline_assembly().is_some() => {
                operand.block_address_function().is_none()
            }
            // The backend never ends on a patch point whose target does not fit its size.
            Pointer { .. } if self.callee().is_some_and(|callee| callee.name().contains(".patchpoint.")) => {
                operand.is_constant()
            }
            Pointer { .. } => operand.as_global().is_some_and(Global::is_thread_local),
            Vector => operand.is_constant() && operand.operands().all(super::Value::is_constant_data),
            _ => operand.is_constant_data(),
        })
    }
}
