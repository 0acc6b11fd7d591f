//! The one walk over a function's code. The lints and the backend's survey all read its result.

use super::{FunctionAnalysis, ModuleContext};
use crate::llvm::{Function, Instruction, Opcode};

/// A function's instructions in order, each with its opcode.
pub struct Instructions;

impl FunctionAnalysis for Instructions {
    type Output<'m> = Box<[(Opcode, Instruction<'m>)]>;

    fn run<'m>(_: &ModuleContext<'m>, function: Function<'m>) -> Self::Output<'m> {
        function.instructions().map(|instruction| (instruction.opcode(), instruction)).collect()
    }
}

impl<'m> ModuleContext<'m> {
    /// The instructions of all functions that have a body in the object file.
    pub fn emitted_instructions(&self) -> impl Iterator<Item = (Opcode, Instruction<'m>)> {
        let emitted = self.module.functions().filter(|function| function.is_emitted());
        emitted.flat_map(|function| self.get_for::<Instructions>(function).iter().copied())
    }
}
