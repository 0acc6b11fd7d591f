//! The arithmetic that a subtarget has an instruction for, and that so needs no probe.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::ModuleContext;
use crate::backend::Backend;
use crate::llvm::{Function, Id, Instruction, Opcode, Type};

/// A function's attributes, which choose its subtarget; an opcode; and the result's type.
type Operation<'m> = (Id, u32, Type<'m>);

#[derive(Default)]
pub(super) struct NativeOperations<'m>(FxHashSet<Operation<'m>>);

impl<'m> NativeOperations<'m> {
    /// Asks about all at once, since a question may cost a process. If that fails, none is native.
    pub fn among(cx: &ModuleContext<'m>, functions: &[Function<'m>]) -> Self {
        let mut examples = FxHashMap::default();
        for &function in functions {
            function.for_each_row(|row| {
                if may_be_native(row.opcode) {
                    examples.entry(operation(function, row.instruction)).or_insert(row.instruction);
                }
            });
        }
        if examples.is_empty() {
            return Self::default();
        }
        let answers: Option<Vec<_>> = Backend::of(cx).ask_subtargets(|child, machine| {
            examples.values().map(|&at| machine.has_instruction_for(child, at)).collect()
        });
        let answered = examples.keys().zip(answers.unwrap_or_default());
        Self(answered.filter(|(_, is_native)| *is_native).map(|(operation, _)| *operation).collect())
    }

    pub fn contains(&self, function: Function<'m>, instruction: Instruction<'m>) -> bool {
        self.0.contains(&operation(function, instruction))
    }
}

fn operation<'m>(function: Function<'m>, instruction: Instruction<'m>) -> Operation<'m> {
    (function.function_attributes(), instruction.opcode() as u32, instruction.ty())
}

fn may_be_native(opcode: Opcode) -> bool {
    use Opcode::*;
    matches!(opcode, LLVMMul | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem | LLVMShl | LLVMLShr | LLVMAShr)
        || matches!(opcode, LLVMFAdd | LLVMFSub | LLVMFMul | LLVMFDiv | LLVMFNeg | LLVMGetElementPtr)
}
