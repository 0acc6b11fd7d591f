//! During which launches each link variable is mapped. Whatever is unclear counts as mapped.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::{Action, Call};
use super::{Coverage, Pointer, is_main};
use crate::facts::offload::names::{self, POINTER_SUFFIX};
use crate::llvm::{Function, Global, Instruction, Module, Opcode, Value};

/// How many instructions all the walks of one module may visit, for each call of the runtime.
const BUDGET: usize = 10_000;

pub fn pointers<'m>(module: Module<'m>, calls: &[Call<'m>]) -> BTreeMap<String, Pointer> {
    // The pointer's entry has the same suffix, and a section.
    let is_pointer =
        |variable: &Global| variable.name().ends_with(POINTER_SUFFIX) && variable.section().is_empty();
    let mut coverages: FxHashMap<Value, Coverage> =
        module.variables().filter(is_pointer).map(|global| (*global, Coverage::default())).collect();
    let mut regions = Regions {
        calls: calls.iter().map(|call| (call.instruction, call)).collect(),
        budget: BUDGET * calls.len(),
    };
    let (mut explained, mut unread) = (FxHashSet::default(), Coverage::default());
    for call in calls {
        if !call.is_complete {
            unread.kernels.extend(call.kernel());
            unread.all |=
                call.action == Action::Enter || (call.action == Action::Launch && call.kernel().is_none());
        }
        for item in &call.items {
            let Some(coverage) = coverages.get_mut(&item.base) else { continue };
            explained.insert(*item.store);
            match (call.action, call.kernel()) {
                (Action::Launch, Some(kernel)) => coverage.kernels.push(kernel),
                (Action::Launch, None) => coverage.all = true,
                (Action::Enter, _) => regions.cover(call, coverage),
                (Action::Exit | Action::Update, _) => {}
            }
        }
    }
    let are_all_read = calls.iter().all(|call| call.is_complete);
    let is_explained = |user: Value| match user.as_instruction() {
        Some(instruction) => instruction.opcode() == Opcode::LLVMLoad || explained.contains(&user),
        None => {
            user.users().all(|holder| holder.as_global().is_some_and(|global| !global.section().is_empty()))
        }
    };
    let pointer = |(value, mut coverage): (Value<'m>, Coverage)| {
        // Any other use may put it in one of the lists that could not be read, or in an unknown one.
        if !value.users().all(is_explained) {
            coverage.all |= unread.all || are_all_read;
            coverage.kernels.extend_from_slice(&unread.kernels);
        }
        let name = value.name().into_owned();
        let variable = names::variable_of_pointer(&name, |name| module.global(name).is_some())?.to_owned();
        let is_static = module.global(&variable).is_some_and(Global::is_local);
        Some((name, Pointer { variable, is_static, coverage }))
    };
    coverages.into_iter().filter_map(pointer).collect()
}

struct Regions<'a, 'm> {
    calls: FxHashMap<Instruction<'m>, &'a Call<'m>>,
    budget: usize,
}

impl<'m> Regions<'_, 'm> {
    /// Adds all that can run after `entry`, up to the end of its region if it has one.
    fn cover(&mut self, entry: &Call<'m>, coverage: &mut Coverage) {
        let is_in_main = entry.instruction.function().is_some_and(|function| is_main(&function.name()));
        let (mut pending, mut seen) = (Vec::from_iter(entry.instruction.block()), FxHashSet::default());
        let (mut start, mut callees) = (Some(entry.instruction), Vec::new());
        'blocks: while let Some(block) = pending.pop().filter(|_| !coverage.all) {
            let mut instructions = block.instructions();
            if let Some(start) = start.take() {
                instructions.find(|&instruction| instruction == start);
            }
            for instruction in instructions {
                if self
                    .calls
                    .get(&instruction)
                    .is_some_and(|call| call.action == Action::Exit && call.bases == entry.bases)
                {
                    continue 'blocks;
                }
                if matches!(instruction.opcode(), Opcode::LLVMRet | Opcode::LLVMResume) {
                    coverage.all_exposed = true;
                    coverage.all |= !is_in_main;
                }
                callees.extend(self.visit(instruction, coverage));
            }
            pending.extend(block.successors().filter(|&next| seen.insert(next)));
        }
        let mut seen = FxHashSet::default();
        while let Some(callee) = callees.pop().filter(|_| !coverage.all) {
            if seen.insert(callee) {
                callees.extend(
                    callee.instructions().filter_map(|instruction| self.visit(instruction, coverage)),
                );
            }
        }
    }

    /// Adds what the instruction launches. Returns the function that it calls.
    fn visit(&mut self, instruction: Instruction<'m>, coverage: &mut Coverage) -> Option<Function<'m>> {
        self.budget = self.budget.saturating_sub(1);
        coverage.all |= self.budget == 0;
        if let Some(call) = self.calls.get(&instruction) {
            coverage.kernels.extend(call.kernel());
            return None;
        }
        let callee = instruction.called()?.as_function();
        coverage.all_exposed |= callee.is_none_or(|callee| !callee.is_intrinsic());
        callee
    }
}
