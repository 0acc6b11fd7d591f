//! Finds the `alloca`s whose content lowering can keep track of, so that they take no memory and no steps.
//!
//! Beyond what `mem2reg` promotes, these are the slots that the front end makes for each construct: those
//! that widen a captured scalar, the bounds of a shared loop, and the lists for the runtime.

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::body::is_followed;
use super::layout::LoopNest;
use super::runtime::{RuntimeEntry, schedule};
use crate::llvm::{Block, Decoded, Instruction, Intrinsic, Module, Type, TypeKind, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum SlotHome {
    NeverSet,
    /// All its stores are in this block, and its reads come after one of them on every path.
    SetIn(u32),
    /// With the variable's number, once the survey has ended.
    Variable(u32),
    Memory,
}

#[derive(Clone, Copy, PartialEq)]
enum SlotKind {
    Promotable,
    /// It is read as another type than it is written, or it is a bound of a shared loop.
    Scalar,
    /// An array or a structure that only the runtime reads.
    List,
}

pub(super) struct LocalSlot {
    kind: SlotKind,
    pub home: SlotHome,
    /// How many uses of its addresses the survey has not met.
    unknown_uses: usize,
    /// The size of each store to a [`SlotKind::Scalar`].
    pub stored_bytes: Option<u32>,
    /// Whether anything wants its content.
    pub is_read: bool,
    /// How often the address of a list is handed on.
    pub list_reads: u32,
    /// Whether a call has had it as a bound of a loop.
    is_bound: bool,
    /// Whether a launch has had it as its list.
    is_launched: bool,
    /// The list that has its address.
    holder: Option<usize>,
}

/// An address within a slot.
#[derive(Clone, Copy)]
pub(super) struct SlotAddress {
    pub slot: usize,
    pub offset: u32,
}

pub(super) struct Slots<'m> {
    pub all: Vec<LocalSlot>,
    addresses: FxHashMap<Value<'m>, SlotAddress>,
    /// For each call that shares a loop, the slots among its arguments.
    schedules: Vec<[Option<usize>; 4]>,
}

impl LocalSlot {
    pub fn is_list(&self) -> bool {
        self.kind == SlotKind::List
    }

    fn write(&mut self, block: u32) {
        self.home = match self.home {
            SlotHome::Memory => SlotHome::Memory,
            _ if self.is_list() && self.is_read => SlotHome::Memory,
            SlotHome::NeverSet => SlotHome::SetIn(block),
            SlotHome::SetIn(own) if own == block => return,
            _ => self.general_home(),
        };
    }

    fn read(&mut self, block: u32, nest: &LoopNest) {
        self.is_read = true;
        // A list has no one register that could be taken out of a loop.
        let is_in_reach = |own| !self.is_list() || nest.stays_in_loops_of(block, own);
        match self.home {
            SlotHome::Memory => {}
            SlotHome::SetIn(own) if nest.dominates(own, block) && is_in_reach(own) => {}
            _ => self.home = self.general_home(),
        }
    }

    fn general_home(&self) -> SlotHome {
        if self.is_list() { SlotHome::Memory } else { SlotHome::Variable(0) }
    }

    /// A store of another size would leave a part of the last one.
    fn write_scalar(&mut self, block: u32, bytes: Option<u32>) {
        self.write(block);
        if self.kind == SlotKind::Scalar && bytes.is_none_or(|it| *self.stored_bytes.get_or_insert(it) != it)
        {
            self.home = SlotHome::Memory;
        }
    }
}

/// None for any other type than these, which are all that the front end's slots have.
pub(super) fn scalar_bytes(ty: Type) -> Option<u32> {
    match ty.kind() {
        TypeKind::Integer { bits: bits @ ..=64 } | TypeKind::Float { bits } => Some(bits.div_ceil(8)),
        // There is host code only for targets of 64 bits.
        TypeKind::Pointer { address_space: 0 } => Some(8),
        _ => None,
    }
}

/// The constant that a `memcpy` starts a list with, and its length.
pub(super) fn copied_constant(copy: Instruction<'_>) -> Option<(Value<'_>, u32)> {
    let source = copy.operand(1)?.as_global().filter(|it| it.is_read_only() && it.is_local())?;
    Some((source.initializer()?, copy.operand(2)?.as_integer()?.try_into().ok()?))
}

impl<'m> Slots<'m> {
    /// Makes room for the `alloca`s that the entry block starts with.
    pub fn for_entry(entry: Block<'m>, has_constructs: bool) -> Self {
        let count = entry.instructions().take_while(|it| it.is_alloca()).count();
        // Each element of a list has an address of its own.
        let address_count = if has_constructs { 5 * count } else { count };
        let addresses = FxHashMap::with_capacity_and_hasher(address_count, FxBuildHasher);
        Self { all: Vec::with_capacity(count), addresses, schedules: Vec::new() }
    }

    /// None for memory.
    #[inline]
    pub fn find(&self, pointer: Value<'m>) -> Option<SlotAddress> {
        self.addresses.get(&pointer).copied().filter(|it| self.all[it.slot].home != SlotHome::Memory)
    }

    pub fn leave_in_memory(&mut self, pointer: Value<'m>) {
        self.find(pointer).into_iter().for_each(|it| self.all[it.slot].home = SlotHome::Memory);
    }

    /// Counts one use of the address as known.
    fn meet(&mut self, pointer: Option<Value<'m>>) -> Option<(SlotAddress, &mut LocalSlot)> {
        let address = self.find(pointer?)?;
        let slot = &mut self.all[address.slot];
        slot.unknown_uses = slot.unknown_uses.saturating_sub(1);
        Some((address, slot))
    }

    pub fn note_alloca(&mut self, alloca: Instruction<'m>, has_constructs: bool) {
        let kind = match () {
            () if alloca.is_promotable() => SlotKind::Promotable,
            () if alloca.allocated_type().and_then(scalar_bytes).is_some() => SlotKind::Scalar,
            () if has_constructs => SlotKind::List,
            () => return,
        };
        self.addresses.insert(*alloca, SlotAddress { slot: self.all.len(), offset: 0 });
        self.all.push(LocalSlot {
            kind,
            home: SlotHome::NeverSet,
            unknown_uses: if kind == SlotKind::Promotable { 0 } else { alloca.use_count() },
            stored_bytes: None,
            is_read: false,
            list_reads: 0,
            is_bound: false,
            is_launched: false,
            holder: None,
        });
    }

    pub fn note_element(
        &mut self,
        module: Module<'m>,
        Decoded { instruction: element, first, .. }: Decoded<'m>,
    ) {
        let Some((base, slot)) = self.meet(first).filter(|(_, it)| it.kind != SlotKind::Promotable) else {
            return;
        };
        let step = module.element_offset(*element).filter(|step| step.scaled.is_none() && slot.is_list());
        match step.and_then(|step| u32::try_from(step.constant).ok()?.checked_add(base.offset)) {
            Some(offset) => {
                slot.unknown_uses += element.use_count();
                self.addresses.insert(*element, SlotAddress { offset, ..base });
            }
            None => slot.home = SlotHome::Memory,
        }
    }

    pub fn note_load(
        &mut self,
        Decoded { instruction: load, first, .. }: Decoded<'m>,
        block: u32,
        nest: &LoopNest,
    ) {
        let Some((_, slot)) = self.meet(first) else { return };
        let is_plain =
            || slot.kind == SlotKind::Scalar && scalar_bytes(load.ty()).is_some() && !load.is_volatile();
        if slot.kind != SlotKind::Promotable && !is_plain() {
            slot.home = SlotHome::Memory;
        } else if is_followed(load.ty()) {
            slot.read(block, nest);
        }
    }

    pub fn note_store(&mut self, store: Decoded<'m>, block: u32, nest: &LoopNest) {
        let Some((address, slot)) = self.meet(store.second) else { return };
        match slot.kind {
            SlotKind::Promotable => slot.write(block),
            _ if store.instruction.is_volatile() => slot.home = SlotHome::Memory,
            SlotKind::Scalar => slot.write_scalar(block, store.first.and_then(|it| scalar_bytes(it.ty()))),
            SlotKind::List => {
                slot.write(block);
                if let Some(held) = self.note_list(store.first, block, nest)
                    && held.holder.replace(address.slot).is_some()
                {
                    held.home = SlotHome::Memory;
                }
            }
        }
    }

    /// For an address that the runtime gets, if it is that of a whole list.
    fn note_list(
        &mut self,
        pointer: Option<Value<'m>>,
        block: u32,
        nest: &LoopNest,
    ) -> Option<&mut LocalSlot> {
        let (address, slot) = self.meet(pointer)?;
        slot.read(block, nest);
        slot.list_reads += 1;
        if !slot.is_list() || address.offset != 0 {
            slot.home = SlotHome::Memory;
        }
        Some(slot)
    }

    pub fn note_intrinsic(&mut self, call: Instruction<'m>, block: u32) {
        match call.intrinsic() {
            // The pointer is the last argument, after a size in older versions.
            Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd => _ = self.meet(call.inputs().last()),
            Intrinsic::MemCpy => match self.meet(call.operand(0)) {
                Some((_, slot)) if slot.is_list() && copied_constant(call).is_some() => slot.write(block),
                Some((_, slot)) => slot.home = SlotHome::Memory,
                None => {}
            },
            _ => {}
        }
    }

    pub fn note_runtime_call(
        &mut self,
        call: Instruction<'m>,
        entry: RuntimeEntry,
        block: u32,
        nest: &LoopNest,
    ) {
        for argument in entry.lists() {
            if let Some(list) = self.note_list(call.operand(argument), block, nest) {
                list.is_launched |= entry == RuntimeEntry::Launch;
            }
        }
        let RuntimeEntry::StaticSchedule { bytes } = entry else { return };
        let bounds =
            [schedule::IS_LAST, schedule::LOWER, schedule::UPPER, schedule::STRIDE].map(|argument| {
                let (address, slot) = self.meet(call.operand(argument))?;
                match argument {
                    _ if slot.is_list() || std::mem::replace(&mut slot.is_bound, true) => {
                        slot.home = SlotHome::Memory
                    }
                    schedule::IS_LAST => slot.write_scalar(block, Some(4)),
                    schedule::STRIDE => slot.write_scalar(block, Some(bytes)),
                    _ => slot.read(block, nest),
                }
                Some(address.slot)
            });
        self.schedules.push(bounds);
    }

    /// `variables` counts those that the function has.
    pub fn end_survey(&mut self, variables: &mut u32) {
        let all = &mut self.all;
        all.iter_mut().filter(|slot| slot.unknown_uses > 0).for_each(|slot| slot.home = SlotHome::Memory);
        // A call gets all its bounds in memory, or none.
        for bounds in &self.schedules {
            if bounds.iter().any(|bound| bound.is_none_or(|slot| all[slot].home == SlotHome::Memory)) {
                bounds.iter().flatten().for_each(|&slot| all[slot].home = SlotHome::Memory);
            }
        }
        for slot in 0..all.len() {
            // Only a launch looks for lists inside its list.
            let can_hold =
                |it: &LocalSlot| it.home != SlotHome::Memory && it.holder.is_none() && it.is_launched;
            match all[slot].home {
                _ if all[slot].holder.is_some_and(|holder| !can_hold(&all[holder])) => {
                    all[slot].home = SlotHome::Memory;
                }
                SlotHome::Variable(_) if all[slot].is_read => {
                    all[slot].home = SlotHome::Variable(std::mem::replace(variables, *variables + 1));
                }
                _ => {}
            }
        }
    }
}
