//! During which launches each link variable is mapped. Whatever is unclear counts as mapped.

use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::{Action, Call};
use super::{Coverage, Launch, Pointer, is_main};
use crate::facts::offload::names;
use crate::llvm::{Global, Instruction, Opcode, Value};

/// How many instructions all the walks of one module may visit, for each call of the runtime.
const BUDGET: usize = 10_000;

pub fn launch(call: &Call) -> Option<Launch> {
    let function = call.instruction.function()?;
    Some(Launch {
        kernel: call.kernel()?,
        function: function.name().into_owned(),
        is_called: function.users().next().is_some(),
        position: call.instruction.position().or_else(|| function.position()),
    })
}

pub fn pointers<'m>(globals: Vec<Global<'m>>, calls: &[Call<'m>]) -> Vec<Pointer> {
    let mut coverages: FxHashMap<Value, Coverage> =
        globals.iter().map(|&global| (*global, Coverage::default())).collect();
    let mut regions = Regions {
        calls: calls.iter().map(|call| (call.instruction, call)).collect(),
        budget: BUDGET * calls.len(),
    };
    let mut explained = FxHashSet::default();
    for call in calls {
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
    let is_harmless = |user: Value| match user.as_instruction() {
        Some(instruction) => instruction.opcode() == Opcode::LLVMLoad || explained.contains(&user),
        None => {
            user.users().all(|holder| holder.as_global().is_some_and(|global| !global.section().is_empty()))
        }
    };
    let pointer = |global: Global<'m>| {
        let mut coverage = coverages.remove(&*global)?;
        coverage.all |= !global.users().all(is_harmless);
        let (name, module) = (global.name().into_owned(), global.module());
        let variable = names::variable_of_pointer(&name, |name| module.global(name).is_some())?.to_owned();
        let is_static = module.global(&variable).is_some_and(Global::is_local);
        Some(Pointer { name, variable, is_static, coverage })
    };
    globals.into_iter().filter_map(pointer).collect()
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
        let mut start = Some(entry.instruction);
        'blocks: while let Some(block) = pending.pop().filter(|_| !coverage.all) {
            let start = start.take();
            let mut has_started = start.is_none();
            for instruction in block.instructions() {
                self.budget = self.budget.saturating_sub(1);
                if !has_started {
                    has_started = Some(instruction) == start;
                } else if let Some(call) = self.calls.get(&instruction) {
                    if call.action == Action::Exit && call.bases == entry.bases {
                        continue 'blocks;
                    }
                    coverage.kernels.extend(call.kernel());
                } else if matches!(instruction.opcode(), Opcode::LLVMRet | Opcode::LLVMResume) {
                    coverage.all_outside_main = true;
                    coverage.all |= !is_in_main;
                } else if instruction.called().is_some() {
                    coverage.all_outside_main |=
                        instruction.callee().is_none_or(|callee| !callee.is_intrinsic());
                }
            }
            coverage.all |= self.budget == 0;
            pending.extend(block.successors().filter(|&next| seen.insert(next)));
        }
    }
}
