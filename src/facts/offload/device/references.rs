//! Which globals the code or the initializer of a device global uses.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Certainty, Reference};
use crate::analysis::{Cfg, CfgNode, DominatorTree, globals_in};
use crate::facts::offload::names::POINTER_SUFFIX;
use crate::llvm::{Block, Function, Global, Instruction, Opcode, Value};

pub fn of<'m>(global: Global<'m>, indices: &FxHashMap<Global<'m>, usize>) -> Vec<Reference> {
    let mut references: Vec<Reference> = Vec::new();
    let mut places = FxHashMap::default();
    let mut add = |used: Global<'m>, certainty, user: Option<Instruction>| {
        let Some(&to) = indices.get(&used) else { return };
        let place = *places.entry(to).or_insert_with(|| {
            let is_reportable = used.is_declaration() || (used.is_variable() && !used.is_read_only());
            references.push(Reference {
                to,
                certainty,
                position: user.filter(|_| is_reportable).and_then(|user| user.position()),
            });
            references.len() - 1
        });
        references[place].certainty = references[place].certainty.max(certainty);
    };
    let Some(function) = global.as_function() else {
        let certainty = if global.is_alias() { Certainty::Direct } else { Certainty::Possible };
        globals_in(global.operands()).for_each(|used| add(used, certainty, None));
        return references;
    };
    let calls_pointers = LazyCell::new(|| function.has_indirect_call());
    let unconditional = LazyCell::new(|| unconditional_blocks(function));
    for instruction in function.users_of_globals() {
        for used in globals_in(instruction.operands()) {
            let is_code = used.object().is_some_and(|object| object.as_function().is_some());
            let certainty = if used.is_variable() && used.name_ends_with(POINTER_SUFFIX) {
                let is_sure =
                    instruction.block().is_some_and(|block| unconditional.contains(&CfgNode::Block(block)))
                        && !is_one_choice(instruction);
                if is_sure { Certainty::Direct } else { Certainty::Possible }
            } else if is_code && instruction.called().is_some() {
                // A function that is handed to another, such as the body of a parallel region, is run by it.
                Certainty::Direct
            } else if *calls_pointers {
                Certainty::Possible
            } else {
                Certainty::AddressOnly
            };
            add(used, certainty, Some(instruction));
        }
    }
    references
}

/// Whether the optimiser has turned a branch around this instruction into a choice of values.
fn is_one_choice(instruction: Instruction) -> bool {
    let chooses = |value: Value| {
        value
            .as_instruction()
            .is_some_and(|user| matches!(user.opcode(), Opcode::LLVMSelect | Opcode::LLVMPHI))
    };
    chooses(*instruction) || instruction.users().all(chooses)
}

/// The blocks that every call of the function runs, or every round of a loop that it always comes to.
fn unconditional_blocks(function: Function<'_>) -> FxHashSet<CfgNode<'_>> {
    let Some(entry) = function.entry_block().map(CfgNode::Block) else { return FxHashSet::default() };
    // A GPU kernel starts by sending its idle threads away, by the second successor.
    let starts_kernel = |block: Block| {
        block
            .instructions()
            .any(|call| call.callee().is_some_and(|callee| callee.is_named("__kmpc_target_init")))
    };
    let tree = DominatorTree::new(&Cfg::new(function, |block| starts_kernel(block).then_some(0)));
    let mut unconditional = FxHashSet::from_iter([entry]);
    for &(last, first) in [(CfgNode::Exit, entry)].iter().chain(&tree.back_edges) {
        if unconditional.contains(&first) {
            unconditional.extend(tree.dominators(last).take_while(|&node| tree.is_after(node, first)));
        }
    }
    unconditional
}
