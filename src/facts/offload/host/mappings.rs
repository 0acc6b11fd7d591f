//! During which launches each link variable is mapped. Whatever is unclear counts as mapped.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::calls::{Action, Call};
use super::{MappedLaunches, Pointer, is_main};
use crate::analysis::{Cfg, ModuleContext, dataflow, walk};
use crate::facts::offload::names::{self, POINTER_SUFFIX};
use crate::llvm::{Block, Function, Global, Instruction, Opcode, Value};
use crate::model::Gap;

/// How many instructions all the walks of one module may visit, for each call of the runtime.
const BUDGET: usize = 10_000;

#[inline(never)]
pub fn pointers<'m>(cx: &ModuleContext<'m>, calls: &[Call<'m>]) -> BTreeMap<String, Pointer> {
    let module = cx.module;
    // The pointer's entry has the same suffix, and a section.
    let is_pointer = |variable: &Global| variable.name_ends_with(POINTER_SUFFIX) && !variable.has_section();
    let mut mapped_launches: FxHashMap<Value, MappedLaunches> =
        module.variables().filter(is_pointer).map(|global| (*global, MappedLaunches::default())).collect();
    let mut regions = Regions {
        calls: calls.iter().map(|call| (call.instruction, call)).collect(),
        budget: BUDGET * calls.len(),
    };
    let (mut explained, mut unread) = (FxHashSet::default(), MappedLaunches::default());
    for call in calls {
        if !call.is_complete {
            unread.kernels.extend(call.kernel());
            unread.all |=
                call.action == Action::Enter || (call.action == Action::Launch && call.kernel().is_none());
        }
        for item in &call.items {
            let Some(mapped) = mapped_launches.get_mut(&item.base) else { continue };
            explained.insert(*item.store);
            match (call.action, call.kernel()) {
                (Action::Launch, Some(kernel)) => mapped.kernels.push(kernel),
                (Action::Launch, None) => mapped.all = true,
                (Action::Enter, _) => regions.cover(cx, call, mapped),
                (Action::Exit | Action::Update, _) => {}
            }
        }
    }
    if regions.budget == 0 && !calls.is_empty() {
        cx.gap(Gap::input(
            "when link variables are mapped",
            "the code inside the `target data` regions is too long to follow",
        ));
    }
    let are_all_read = calls.iter().all(|call| call.is_complete);
    let is_explained = |user: Value| match user.as_instruction() {
        Some(instruction) => instruction.opcode() == Opcode::LLVMLoad || explained.contains(&user),
        None => user.users().all(|holder| holder.as_global().is_some_and(|global| global.has_section())),
    };
    let pointer = |(value, mut mapped): (Value<'m>, MappedLaunches)| {
        // Any other use may put it in one of the lists that could not be read, or in an unknown one.
        if !value.users().all(is_explained) {
            mapped.all |= unread.all || are_all_read;
            mapped.kernels.extend_from_slice(&unread.kernels);
        }
        let name = value.name().into_owned();
        let variable = names::variable_of_pointer(&name, |name| module.global(name).is_some())?.to_owned();
        let is_static = module.global(&variable).is_some_and(Global::is_local);
        Some((name, Pointer { variable, is_static, mapped }))
    };
    mapped_launches.into_iter().filter_map(pointer).collect()
}

struct Regions<'a, 'm> {
    calls: FxHashMap<Instruction<'m>, &'a Call<'m>>,
    budget: usize,
}

impl<'m> Regions<'_, 'm> {
    /// Adds all that can run after `entry`, up to the end of its region if it has one.
    fn cover(&mut self, cx: &ModuleContext<'m>, entry: &Call<'m>, mapped: &mut MappedLaunches) {
        let Some((function, start)) = entry.instruction.function().zip(entry.instruction.block()) else {
            return;
        };
        let mut callees = Vec::new();
        // The state says whether the region is open.
        let transfer = |block: Block<'m>, is_open: &bool| {
            let mut is_open = *is_open;
            for instruction in block.instructions() {
                let call = self.calls.get(&instruction);
                is_open &= !call.is_some_and(|call| call.action == Action::Exit && call.bases == entry.bases);
                if is_open {
                    if matches!(instruction.opcode(), Opcode::LLVMRet | Opcode::LLVMResume) {
                        mapped.all_exposed = true;
                        mapped.all |= !is_main(&function.name());
                    }
                    callees.extend(self.visit(instruction, mapped));
                }
                is_open |= instruction == entry.instruction;
            }
            (is_open && !mapped.all).then_some(true)
        };
        dataflow::forward(cx.get_for::<Cfg>(function), start, false, transfer);
        let visit_body = |callee: Function<'m>| match mapped.all {
            true => Vec::new(),
            false => {
                callee.instructions().filter_map(|instruction| self.visit(instruction, mapped)).collect()
            }
        };
        walk(callees, visit_body).for_each(drop);
    }

    /// Adds what the instruction launches. Returns the function that it calls.
    fn visit(&mut self, instruction: Instruction<'m>, mapped: &mut MappedLaunches) -> Option<Function<'m>> {
        self.budget = self.budget.saturating_sub(1);
        mapped.all |= self.budget == 0;
        if let Some(call) = self.calls.get(&instruction) {
            mapped.kernels.extend(call.kernel());
            return None;
        }
        let callee = instruction.called()?.as_function();
        mapped.all_exposed |= callee.is_none_or(|callee| !callee.is_intrinsic());
        callee
    }
}
