//! The calls that map, copy and launch, with the lists that they hand to the OpenMP runtime.

use rustc_hash::{FxHashMap, FxHashSet};

use super::registrations::calls_of;
use crate::analysis::host_code::LAUNCHERS;
use crate::analysis::{AccessKind, MemoryAccess, visit_accesses};
use crate::facts::offload::names;
use crate::llvm::{Instruction, Module, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Launch,
    Enter,
    Exit,
    Update,
}

const RUNTIME: [(&str, Action); 8] = [
    (LAUNCHERS[0], Action::Launch),
    (LAUNCHERS[1], Action::Launch),
    ("__tgt_target_data_begin_mapper", Action::Enter),
    ("__tgt_target_data_begin_nowait_mapper", Action::Enter),
    ("__tgt_target_data_end_mapper", Action::Exit),
    ("__tgt_target_data_end_nowait_mapper", Action::Exit),
    ("__tgt_target_data_update_mapper", Action::Update),
    ("__tgt_target_data_update_nowait_mapper", Action::Update),
];

pub struct Call<'m> {
    pub instruction: Instruction<'m>,
    pub action: Action,
    /// The array of base pointers. The two ends of a `target data` region share it.
    pub(super) bases: Option<Value<'m>>,
    /// Those of global variables that could be read. A deferred task gets its lists from the heap, and shows none.
    pub items: Vec<Item<'m>>,
    /// Whether the base of every item could be read.
    pub(super) is_complete: bool,
}

/// One item of a `map`, `to` or `from` clause.
pub struct Item<'m> {
    pub base: Value<'m>,
    /// The store that put the base in its array.
    pub store: Instruction<'m>,
    pub first: Option<Value<'m>>,
    pub size: Option<u64>,
    pub flags: Option<u64>,
}

impl Call<'_> {
    pub fn kernel(&self) -> Option<String> {
        const HANDLE: u32 = 4;
        let handle = self.instruction.operand(HANDLE).filter(|_| self.action == Action::Launch)?;
        names::kernel_of_handle(&handle.name()).map(str::to_owned)
    }
}

#[inline(never)]
pub fn read(module: Module<'_>) -> Vec<Call<'_>> {
    let mut frames = Frames { module, known: FxHashSet::default(), slots: FxHashMap::default() };
    let found =
        RUNTIME.iter().flat_map(|&(name, action)| calls_of(module, name).map(move |call| (call, action)));
    found.map(|(instruction, action)| frames.call(instruction, action)).collect()
}

/// What is stored in the lists on the stack. The front end fills each list once, so the order of the
/// stores does not matter.
struct Frames<'m> {
    module: Module<'m>,
    /// The `alloca`s whose stores have been noted.
    known: FxHashSet<Value<'m>>,
    /// None for a slot that gets different values.
    slots: FxHashMap<(Value<'m>, i64), Option<(Value<'m>, Instruction<'m>)>>,
}

impl<'m> Frames<'m> {
    fn note_stores(&mut self, list: Value<'m>) {
        visit_accesses(self.module, list, &mut |access: MemoryAccess<'m>| {
            if let (AccessKind::Store(value), Some(offset), Some(store)) =
                (access.kind, access.offset, access.instruction)
            {
                let known = self.slots.entry((list, offset)).or_insert(Some((value, store)));
                *known = known.filter(|&(other, _)| other == value);
            }
            true
        });
    }

    fn stored(&mut self, start: Value<'m>, offset: i64) -> Option<(Value<'m>, Instruction<'m>)> {
        let (base, start) = self.module.base_and_offset(start);
        if base.is_alloca() && self.known.insert(base) {
            self.note_stores(base);
        }
        *self.slots.get(&(base, start.checked_add(offset)?))?
    }

    /// An element of an array of `i64`, which is a constant or is filled in on the stack.
    fn number(&mut self, array: Value<'m>, index: u32) -> Option<u64> {
        match array.as_global() {
            Some(constant) => constant.initializer()?.element(index)?.as_integer(),
            None => self.stored(array, 8 * i64::from(index))?.0.as_integer(),
        }
    }

    fn call(&mut self, instruction: Instruction<'m>, action: Action) -> Call<'m> {
        const FIRST_LIST: u32 = 3;
        const KERNEL_ARGUMENTS: u32 = 5;
        let word = i64::from(self.module.pointer_bits() / 8);
        let [bases, firsts, sizes, flags] = [0, 1, 2, 3].map(|list| match action {
            // In `__tgt_kernel_arguments`, the lists follow two `i32`.
            Action::Launch => {
                Some(self.stored(instruction.operand(KERNEL_ARGUMENTS)?, 8 + word * i64::from(list))?.0)
            }
            _ => instruction.operand(FIRST_LIST + list),
        });
        let bases = bases.map(|bases| self.module.base_and_offset(bases).0);
        let length = bases.and_then(|bases| bases.as_instruction()?.frame_bytes()).unwrap_or(0) / word as u64;
        bases.into_iter().for_each(|bases| _ = self.stored(bases, 0));
        let (mut items, mut count) = (Vec::new(), 0);
        for index in 0..length.min(self.slots.len() as u64) as u32 {
            let Some((base, store)) = bases.and_then(|bases| self.stored(bases, word * i64::from(index)))
            else {
                continue;
            };
            count += 1;
            if self.module.base_and_offset(base).0.as_global().is_some() {
                items.push(Item {
                    base,
                    store,
                    first: firsts.and_then(|firsts| Some(self.stored(firsts, word * i64::from(index))?.0)),
                    size: sizes.and_then(|sizes| self.number(sizes, index)),
                    flags: flags.and_then(|flags| self.number(flags, index)),
                });
            }
        }
        Call { instruction, action, bases, is_complete: length > 0 && count == length, items }
    }
}
