//! Which globals the code or the initializer of a device global uses.

use std::cell::LazyCell;
use std::cmp::Reverse;

use petgraph::algo::dominators;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Certainty, Reference};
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
        globals_in(global.operands()).into_iter().for_each(|used| add(used, certainty, None));
        return references;
    };
    let is_indirect = |call: Instruction| {
        call.called().is_some_and(|callee| !callee.is_constant()) && call.inline_assembly().is_none()
    };
    let calls_pointers = LazyCell::new(|| function.instructions().any(is_indirect));
    let unconditional = LazyCell::new(|| unconditional_blocks(function));
    for instruction in function.instructions() {
        for used in globals_in(instruction.operands()) {
            let is_code = used.object().is_some_and(|object| object.as_function().is_some());
            let certainty = if used.is_variable() && used.name().ends_with(POINTER_SUFFIX) {
                let is_sure = instruction.block().is_some_and(|block| unconditional.contains(&block))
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

/// The globals among these values, and inside those that are constants.
fn globals_in<'m>(values: impl Iterator<Item = Value<'m>>) -> Vec<Global<'m>> {
    let mut pending: Vec<_> = values.filter(|value| value.is_constant() && !value.is_plain_data()).collect();
    let (mut globals, mut seen) = (Vec::new(), FxHashSet::default());
    while let Some(value) = pending.pop() {
        match value.as_global() {
            Some(global) => globals.push(global),
            None => pending.extend(
                value
                    .operands()
                    .filter(|&part| part.is_constant() && !part.is_plain_data() && seen.insert(part)),
            ),
        }
    }
    globals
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
fn unconditional_blocks(function: Function<'_>) -> FxHashSet<Block<'_>> {
    let blocks: Vec<_> = function.blocks().collect();
    let nodes: FxHashMap<_, _> =
        blocks.iter().enumerate().map(|(index, &block)| (block, NodeIndex::new(index))).collect();
    let (entry, exit) = (NodeIndex::new(0), NodeIndex::new(blocks.len()));
    let mut graph = DiGraph::<(), ()>::new();
    (0..=blocks.len()).for_each(|_| _ = graph.add_node(()));
    for &block in &blocks {
        // A GPU kernel starts by sending its idle threads away, by the second successor.
        let starts_kernel = block
            .instructions()
            .any(|call| call.callee().is_some_and(|callee| callee.is_named("__kmpc_target_init")));
        let successors =
            block.successors().take(if starts_kernel { 1 } else { usize::MAX }).map(|next| nodes[&next]);
        let returns = block.terminator().is_some_and(|last| last.opcode() == Opcode::LLVMRet);
        successors
            .chain(returns.then_some(exit))
            .for_each(|next| _ = graph.add_edge(nodes[&block], next, ()));
    }
    let tree = dominators::simple_fast(&graph, entry);
    let order: FxHashMap<_, _> = DfsPostOrder::new(&graph, entry).iter(&graph).zip(0..).collect();
    let edges = graph.raw_edges().iter().map(|edge| (edge.source(), edge.target()));
    let mut loops: Vec<_> =
        edges.filter(|(latch, header)| order.contains_key(latch) && order[header] >= order[latch]).collect();
    loops.sort_by_key(|(_, header)| Reverse(order[header]));
    let mut unconditional = FxHashSet::from_iter([entry]);
    for (last, first) in [(exit, entry)].into_iter().chain(loops) {
        if unconditional.contains(&first) {
            let chain = tree.dominators(last).into_iter().flatten();
            unconditional.extend(chain.take_while(|node| order[node] < order[&first]));
        }
    }
    unconditional.into_iter().filter_map(|node| blocks.get(node.index()).copied()).collect()
}
