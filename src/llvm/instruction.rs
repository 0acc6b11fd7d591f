//! Basic blocks and instructions.

use std::borrow::Cow;
use std::cell::Cell;

use std::iter::successors;

use inkwell::llvm_sys::{LLVMBasicBlock, LLVMValue};

use super::ffi::classes::llvm_ModuleSlotTracker;
use super::ffi::{self, collect};
use super::{Function, Module, Opcode, Type, Value};
use crate::model::to_text;

view!(Block(LLVMBasicBlock));
view!(Instruction(LLVMValue));
view!(SlotTracker(llvm_ModuleSlotTracker));

impl<'m> Block<'m> {
    pub fn instructions(self) -> impl Iterator<Item = Instruction<'m>> {
        let first = read!(Instruction <- LLVMGetFirstInstruction(self.raw()));
        successors(first, |at| read!(Instruction <- LLVMGetNextInstruction(at.raw())))
    }

    pub fn terminator(self) -> Option<Instruction<'m>> {
        read!(Instruction <- LLVMGetBasicBlockTerminator(self.raw()))
    }

    pub fn successors(self) -> impl Iterator<Item = Block<'m>> {
        self.terminator().into_iter().flat_map(|last| {
            (0..read!(LLVMGetNumSuccessors(last.raw())))
                .filter_map(move |index| read!(Block <- LLVMGetSuccessor(last.raw(), index)))
        })
    }

    /// The `blockaddress` constant of this block, if anything took it.
    pub fn address(self) -> Option<Value<'m>> {
        query!(Value <- irlint_block_address(self))
    }
}

/// The text and the constraints of an inline assembly call.
pub struct InlineAssembly<'m> {
    pub template: Cow<'m, str>,
    pub constraints: Cow<'m, str>,
}

impl<'m> Instruction<'m> {
    pub fn opcode(self) -> Opcode {
        read!(LLVMGetInstructionOpcode(self.raw()))
    }

    pub fn opcode_name(self) -> Cow<'static, str> {
        to_text(query!(bytes <- irlint_opcode_name(self)))
    }

    pub fn block(self) -> Option<Block<'m>> {
        read!(Block <- LLVMGetInstructionParent(self.raw()))
    }

    /// None while a pass holds the instruction outside any function.
    pub fn function(self) -> Option<Function<'m>> {
        read!(Function <- LLVMGetBasicBlockParent(self.block()?.raw()))
    }

    fn is_call(self) -> bool {
        matches!(self.opcode(), Opcode::LLVMCall | Opcode::LLVMInvoke | Opcode::LLVMCallBr)
    }

    /// What a call, an invoke or a callbr calls.
    pub fn called(self) -> Option<Value<'m>> {
        self.is_call().then(|| read!(Value <- LLVMGetCalledValue(self.raw())))?
    }

    pub fn callee(self) -> Option<Function<'m>> {
        self.called()?.as_function()
    }

    /// The function type and the calling convention of a call.
    pub fn call_signature(self) -> Option<(Type<'m>, u32)> {
        let signature = self.is_call().then(|| read!(Type <- LLVMGetCalledFunctionType(self.raw())))??;
        Some((signature, read!(LLVMGetInstructionCallConv(self.raw()))))
    }

    /// Whether this call has the function's type and convention, and the same attributes on each value.
    pub fn is_written_like(self, function: Function<'m>) -> bool {
        query!(irlint_is_written_like(self, function))
    }

    pub fn is_must_tail(self) -> bool {
        self.opcode() == Opcode::LLVMCall
            && read!(LLVMGetTailCallKind(self.raw()))
                == inkwell::llvm_sys::LLVMTailCallKind::LLVMTailCallKindMustTail
    }

    /// The arguments of a call; the operands of anything else.
    pub fn inputs(self) -> impl Iterator<Item = Value<'m>> {
        (0..query!(irlint_input_count(self))).filter_map(move |index| self.operand(index))
    }

    pub fn inline_assembly(self) -> Option<InlineAssembly<'m>> {
        let assembly = read!(Value <- LLVMIsAInlineAsm(self.called()?.raw()))?;
        Some(InlineAssembly {
            template: to_text(read!(bytes <- LLVMGetInlineAsmAsmString(assembly.raw()))),
            constraints: to_text(read!(bytes <- LLVMGetInlineAsmConstraintString(assembly.raw()))),
        })
    }

    /// Whether nothing depends on it, so that the backend drops it.
    pub fn is_unused(self) -> bool {
        !self.has_side_effects() && self.users().next().is_none()
    }

    /// True for a terminator too.
    pub fn has_side_effects(self) -> bool {
        query!(irlint_has_side_effects(self))
    }

    pub fn is_atomic(self) -> bool {
        query!(irlint_is_atomic(self))
    }

    /// Empty for the whole system, and for what is not atomic.
    pub fn sync_scope(self) -> Cow<'m, str> {
        to_text(query!(bytes <- irlint_sync_scope(self)))
    }

    /// Equal for instructions of one opcode that differ only in operands, types and attributes.
    pub fn settings(self) -> u64 {
        query!(irlint_instruction_bits(self))
    }

    /// The size in bytes of an `alloca` that is part of the fixed frame.
    pub fn frame_bytes(self) -> Option<u64> {
        let mut bytes = 0;
        // SAFETY: the opcode is checked first.
        let fixed = self.is_alloca() && unsafe { ffi::irlint_static_alloca_size(self.raw(), &mut bytes) };
        fixed.then_some(bytes)
    }
}

impl<'m> Module<'m> {
    /// The alignment that a pointer is known to have, or 1.
    pub fn known_alignment(self, value: Value<'m>) -> u64 {
        match value.ty().kind() {
            super::TypeKind::Pointer { .. } => query!(irlint_pointer_alignment(value, self)),
            _ => 1,
        }
    }
}

/// Prints instructions. Making one numbers the module's values, so it is worth keeping.
pub struct Printer<'m> {
    slots: SlotTracker<'m>,
    /// LLVM visits every global to print one instruction, so a large module gets only so many.
    prints_left: Cell<usize>,
}

impl<'m> Printer<'m> {
    pub fn new(module: Module<'m>) -> Self {
        const VISITS: usize = 20_000_000;
        Self {
            slots: query!(SlotTracker <- irlint_printer_new(module)).expect("`new` gives no null pointer"),
            prints_left: Cell::new(VISITS / module.globals().count().max(1)),
        }
    }

    pub fn print(&self, instruction: Instruction<'m>) -> String {
        let Some(left) = self.prints_left.get().checked_sub(1) else {
            let callee = instruction.callee().map(|callee| format!(" @{}", callee.name()));
            return format!("{}{} ...", instruction.opcode_name(), callee.unwrap_or_default());
        };
        self.prints_left.set(left);
        let text = collect(|out| query!(irlint_print_instruction(self.slots, instruction, out))).1;
        text.split(", !").next().unwrap_or_default().split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

impl Drop for Printer<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and nothing else frees it.
        unsafe { ffi::irlint_printer_free(self.slots.raw()) }
    }
}
