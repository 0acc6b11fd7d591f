//! The little control flow that matters here.

use rustc_hash::FxHashSet;

use crate::llvm::{Block, Function, Instruction, Opcode};

/// The blocks that reach instruction selection.
pub fn selected_blocks(function: Function) -> FxHashSet<Block> {
    reachable(function, None)
}

/// Whether the function cannot return without running this instruction's block.
pub fn is_unavoidable(instruction: Instruction) -> bool {
    let returns = |block: &Block| block.terminator().is_some_and(|last| last.opcode() == Opcode::LLVMRet);
    instruction
        .function()
        .is_some_and(|function| !reachable(function, instruction.block()).iter().any(returns))
}

fn reachable<'m>(function: Function<'m>, avoiding: Option<Block<'m>>) -> FxHashSet<Block<'m>> {
    let (mut pending, mut seen): (Vec<_>, _) = (function.blocks().take(1).collect(), FxHashSet::default());
    while let Some(block) = pending.pop() {
        if Some(block) != avoiding && seen.insert(block) {
            let branch = block.terminator().filter(|last| last.opcode() == Opcode::LLVMBr);
            match branch.and_then(|branch| branch.operand(0)?.as_integer()) {
                Some(condition) => pending.extend(block.successors().nth(usize::from(condition == 0))),
                None => pending.extend(block.successors()),
            }
        }
    }
    seen
}
