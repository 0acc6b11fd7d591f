//! Accesses that miss their object, break its alignment or change a constant, and addresses that outlive theirs.

use super::frame::Frame;
use super::known::{Form, Known, Number};
use super::{Evidence, FaultKind, Oddity, Suspect, Trace, UndefinedUse};
use crate::analysis::accesses::{AccessKind, MemoryAccess, visit_accesses};
use crate::llvm::{Attribute, Instruction, Linkage, LocationSize, MemoryLocation, TypeKind, Value};

/// One access, with what is known of it.
struct MemoryReference<'m> {
    instruction: Instruction<'m>,
    location: MemoryLocation<'m>,
    pointer: Known<'m>,
    bytes: Option<u64>,
}

pub(super) const RECENT_LOCALS: usize = 6;

/// What a frame remembers of an `alloca`, since most accesses of one follow each other closely.
#[derive(Clone, Copy, Default)]
pub(super) struct RecentLocal<'m> {
    slot: Option<Value<'m>>,
    /// Zero if its size is not fixed.
    bytes: u32,
    /// Whether one store has set it whole. No byte of it is then one that no code writes.
    is_filled: bool,
}

impl<'m> Frame<'_, 'm> {
    /// For memory that is no variable. Gives what is known of a load's value.
    pub(super) fn load_or_store(
        &mut self,
        access: Instruction<'m>,
        address: Value<'m>,
        writes: bool,
    ) -> Option<Known<'m>> {
        let pointer = self.known(address);
        match pointer.base().zip(self.scan.cx.module.scalar_access(access)) {
            Some((base, (bytes, alignment))) if base.is_alloca() => {
                let wants_oddities = self.wants_oddities();
                let local = self.recent_local(base);
                let is_inside = |(_, offset): (_, i64)| {
                    u64::try_from(offset)
                        .is_ok_and(|at| at + bytes <= local.bytes.into() && at & (alignment - 1) == 0)
                };
                if wants_oddities || !pointer.base_and_offset().is_some_and(is_inside) {
                    self.check_memory(access);
                } else if local.is_filled {
                    return None;
                } else {
                    local.is_filled = writes && bytes == u64::from(local.bytes);
                }
            }
            // Nothing is known of the object, as for most accesses, so most checks cannot apply.
            Some((base, _))
                if !(base.is_constant() || (writes && self.is_in_constant_address_space(address))) =>
            {
                if writes {
                    self.check_pure_write(access, base);
                }
                self.note_access(access, base);
                return None;
            }
            _ => self.check_memory(access),
        }
        (!writes).then(|| self.unset_member(access, pointer))?
    }

    fn recent_local(&mut self, slot: Value<'m>) -> &mut RecentLocal<'m> {
        let recent = &mut self.recent_locals;
        let index = recent.iter().position(|it| it.slot == Some(slot)).unwrap_or_else(|| {
            let bytes = object_size(slot).and_then(|bytes| bytes.try_into().ok()).unwrap_or(0);
            recent.copy_within(..RECENT_LOCALS - 1, 1);
            recent[0] = RecentLocal { slot: Some(slot), bytes, is_filled: false };
            0
        });
        &mut recent[index]
    }

    pub(super) fn check_memory(&mut self, instruction: Instruction<'m>) {
        for location in self.scan.cx.module.memory_locations(instruction) {
            let mut pointer = self.known(location.pointer);
            let bytes = match location.size {
                LocationSize::Bytes(bytes) => Some(bytes),
                LocationSize::Unknown => None,
                // A length that is not known may be zero.
                LocationSize::Length(length) => {
                    let length = self.known(length);
                    let Some(bytes @ 1..) = length.exact() else { return };
                    pointer = pointer.using(length);
                    Some(bytes.unsigned_abs())
                }
            };
            self.check_defined(pointer, UndefinedUse::Address, instruction);
            if !location.is_volatile {
                self.check_reference(&MemoryReference { instruction, location, pointer, bytes });
            }
        }
    }

    fn check_reference(&mut self, reference: &MemoryReference<'m>) {
        let &MemoryReference { instruction, location, pointer, .. } = reference;
        if self.is_invalid_null(pointer, location.pointer) {
            let kind = FaultKind::NullAccess { writes: location.writes };
            return self.suspect(pointer, Suspect::removable(kind, instruction));
        }
        if matches!(pointer.exact(), Some(1 | -1)) {
            self.note_oddity(Oddity::AddressOneOrAllOnes, instruction);
        }
        let Form::Offset(base, offset) = pointer.form else { return };
        let kind = self.misuse(reference, base).or_else(|| self.overrun(reference, base, offset?));
        match kind {
            Some(kind @ FaultKind::OutOfBounds { is_in_loop: true, .. }) => {
                let Some(Number::Counted { header, .. }) = offset else { return };
                let exit = self.outline.terminator(header);
                let suspect = Suspect::new(kind, instruction).about(base).with_counterpart(exit);
                self.suspect(pointer, suspect.shown_by(exit, Trace::Removed));
            }
            Some(kind) => self.suspect(pointer, Suspect::removable(kind, instruction).about(base)),
            None => self.check_alignment(reference),
        }
        if location.writes {
            self.check_pure_write(instruction, base);
        }
        self.note_access(instruction, base);
    }

    /// Whether the pointer is null, or near it, where nothing can be at that address.
    pub(super) fn is_invalid_null(&self, known: Known<'m>, pointer: Value<'m>) -> bool {
        (known.exact() == Some(0) || known.form == Form::NearNull) && !self.may_be_at_null(pointer)
    }

    pub(super) fn may_be_at_null(&self, pointer: Value<'m>) -> bool {
        let TypeKind::Pointer { address_space } = pointer.ty().kind() else { return true };
        self.outline.function.null_pointer_is_defined(address_space)
    }

    /// Whether it is the address of something, and so not null.
    pub(super) fn is_object(&self, base: Value<'m>) -> bool {
        base.is_alloca() || base.as_global().is_some_and(|global| global.linkage() != Linkage::ExternalWeak)
    }

    /// An access of a kind that the object does not allow.
    fn misuse(&mut self, reference: &MemoryReference<'m>, base: Value<'m>) -> Option<FaultKind> {
        let writes = reference.location.writes;
        if writes && self.is_in_constant_address_space(reference.location.pointer) {
            return Some(FaultKind::ConstantWrite);
        }
        if !base.is_constant() {
            return None;
        }
        let (is_function, is_block) = (base.as_function().is_some(), base.block_address_function().is_some());
        if is_function && !writes {
            self.note_oddity(Oddity::LoadFromFunction, reference.instruction);
        }
        match writes {
            true if is_function || is_block => Some(FaultKind::CodeWrite),
            true => base.as_global()?.is_read_only().then_some(FaultKind::ConstantWrite),
            false => is_block.then_some(FaultKind::BlockAddressUse { is_call: false }),
        }
    }

    /// The numbers are those of AMDGPU's and NVPTX's guides, which no installed header has for both.
    fn is_in_constant_address_space(&self, pointer: Value<'m>) -> bool {
        match pointer.ty().kind() {
            TypeKind::Pointer { address_space: 4 } => self.scan.cx.triple().is_gpu(),
            TypeKind::Pointer { address_space: 6 } => self.scan.cx.triple().intrinsic_prefix == "amdgcn",
            _ => false,
        }
    }

    fn overrun(&self, reference: &MemoryReference<'m>, base: Value<'m>, offset: Number) -> Option<FaultKind> {
        let (object_bytes, bytes) = (object_size(base)?, reference.bytes?);
        let fits = |at: i64| u64::try_from(at).is_ok_and(|at| at.saturating_add(bytes) <= object_bytes);
        let (is_in_loop, writes) = (matches!(offset, Number::Counted { .. }), reference.location.writes);
        Some(FaultKind::OutOfBounds {
            writes,
            offset: self.misfit(offset, fits)?,
            bytes,
            object_bytes,
            is_in_loop,
        })
    }

    fn check_alignment(&mut self, reference: &MemoryReference<'m>) {
        let needed = reference.location.alignment;
        let Some((base, offset)) = reference.pointer.base_and_offset() else { return };
        let is_aligned = offset.unsigned_abs().is_multiple_of(needed);
        if (is_aligned && !self.wants_oddities()) || object_size(base).is_none() {
            return;
        }
        let known = self.scan.cx.module.known_alignment(base);
        if !offset.unsigned_abs().is_multiple_of(needed.min(known)) {
            let suspect = Suspect::new(FaultKind::Misaligned { offset, needed }, reference.instruction);
            self.suspect(reference.pointer, suspect.about(base));
        } else if known < needed {
            self.note_oddity(Oddity::Underaligned { known, needed }, reference.instruction);
        }
    }

    /// A write that only some calls make may fill a cache, which no caller can tell.
    fn check_pure_write(&mut self, store: Instruction<'m>, base: Value<'m>) {
        const MOST_CALLS: usize = 16;
        let function = self.outline.function;
        if !self.is_as_written() || !self.is_certain() || function.may_write_globals() {
            return;
        }
        let is_callers = |index| !function.parameter_has(index, Attribute::ByValue);
        let is_argument = function.arguments().position(|argument| argument == base).is_some_and(is_callers);
        let is_forbidden =
            base.as_global().is_some() || (is_argument && !function.may_write_through_arguments());
        if is_forbidden && self.suspects.iter().all(|known| known.kind != FaultKind::PureWrite) {
            let calls = function.users().filter_map(Value::as_instruction).take(MOST_CALLS);
            let suspect = Suspect::new(FaultKind::PureWrite, store).about(base);
            self.suspects.push(calls.fold(suspect, |suspect, call| suspect.shown_by(call, Trace::Merged)));
        }
    }

    /// LLVM allows a `memcpy` from an address to itself, which is what `a = a` becomes.
    pub(super) fn check_overlap(&mut self, copy: Instruction<'m>) {
        let [to, from, length] = [0, 1, 2].map(|index| self.operand(*copy, index));
        let (Some((base, start)), Some((other, source))) = (to.base_and_offset(), from.base_and_offset())
        else {
            return;
        };
        let (distance, Some(bytes @ 1..)) = (start.abs_diff(source), length.exact()) else { return };
        if base == other && (1..bytes.unsigned_abs()).contains(&distance) {
            let kind = FaultKind::OverlappingCopy { bytes: bytes.unsigned_abs(), distance };
            let object = self.is_object(base).then_some(base);
            self.suspect(to.using(from).using(length), Suspect::new(kind, copy).about(object));
        }
    }

    /// The `alloca` of this function that a pointer points into.
    pub(super) fn local_at(&self, pointer: Known<'m>) -> Option<Value<'m>> {
        let slot = pointer.base().filter(|base| base.is_alloca())?.as_instruction()?;
        (slot.function() == Some(self.outline.function)).then_some(*slot)
    }

    pub(super) fn check_return(&mut self, exit: Instruction<'m>, result: Option<Known<'m>>) {
        let Some((result, local)) = result.and_then(|result| Some((result, self.local_at(result)?))) else {
            return;
        };
        // As an integer, an address may only be meant to tell how deep the stack is.
        if exit.operand(0).is_some_and(|value| value.scalar_bits() > 0) {
            return;
        }
        let mut suspect = Suspect::new(FaultKind::ReturnedLocal, exit).about(local);
        visit_accesses(self.scan.cx.module, local, &mut |access: MemoryAccess<'m>| {
            if matches!(access.kind, AccessKind::Store(_) | AccessKind::Overwrite) {
                suspect.evidence.extend(
                    access.instruction.map(|instruction| Evidence { instruction, trace: Trace::Removed }),
                );
            }
            true
        });
        self.suspect(result, suspect);
    }

    pub(super) fn check_indirect_branch(&mut self, branch: Instruction<'m>) {
        let target = self.operand(*branch, 0);
        self.check_defined(target, UndefinedUse::Address, branch);
        let is_no_block = target.exact().is_some()
            || target.base_and_offset().is_some_and(|(base, offset)| offset == 0 && self.is_object(base));
        if is_no_block || self.outline.successors(self.block).is_empty() {
            self.suspect(target, Suspect::removable(FaultKind::BranchToNoBlock, branch));
        }
    }
}

/// The size of an `alloca` or a variable that nothing can change. A linker may put more after a
/// variable in a section of its own, or after one of no size.
fn object_size(base: Value) -> Option<u64> {
    if let Some(instruction) = base.as_instruction() {
        return instruction.frame_bytes();
    }
    let variable = base.as_global().filter(|global| global.initializer().is_some())?;
    let is_final = !variable.is_interposable() && !variable.has_section();
    variable.size().filter(|&bytes| is_final && bytes > 0)
}
