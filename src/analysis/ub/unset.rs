//! Uses of values that nothing has set.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::frame::Frame;
use super::known::{Form, Known};
use super::{FaultKind, Suspect, Trace, UndefinedUse};
use crate::analysis::accesses::{AccessKind, MemoryAccess, visit_accesses};
use crate::llvm::{Attribute, Instruction, Module, Opcode, Value};

/// Which of the first 64 bytes behind a pointer some code may write, wherever that code is.
#[derive(Clone, Copy, Default)]
struct Written {
    bytes: u64,
    /// Whether the pointer goes to another function.
    is_passed: bool,
}

/// The answers so far. None for a pointer that cannot be followed.
#[derive(Default)]
pub(super) struct Writes<'m>(RefCell<FxHashMap<Value<'m>, Option<Written>>>);

/// The bits for those of these bytes that are among the first 64.
fn mask(offset: i64, bytes: u64) -> Option<u64> {
    let below = |end: u64| u64::MAX.checked_shl(end.min(64) as u32).map_or(u64::MAX, |above| !above);
    let start = u64::try_from(offset).ok()?;
    Some(below(start.saturating_add(bytes)) & !below(start))
}

impl<'m> Writes<'m> {
    fn through(&self, module: Module<'m>, pointer: Value<'m>, depth: usize) -> Option<Written> {
        const DEEPEST: usize = 6;
        if let Some(&known) = self.0.borrow().get(&pointer) {
            return known;
        }
        // A recursion finds this.
        self.0.borrow_mut().insert(pointer, None);
        let mut all = Written::default();
        let mut add = |access: MemoryAccess<'m>| {
            let own = match access.kind {
                AccessKind::Load | AccessKind::Copy => return Some(()),
                AccessKind::Store(_) | AccessKind::Overwrite => mask(access.offset?, access.bytes?)?,
                AccessKind::Escape if access.offset == Some(0) && depth < DEEPEST => {
                    let user = access.instruction?;
                    for copy in copies(module, pointer, user)? {
                        let further = self.through(module, copy, depth + 1)?;
                        all.bytes |= further.bytes;
                        all.is_passed |= further.is_passed || user.callee().is_some();
                    }
                    0
                }
                AccessKind::Escape | AccessKind::Address => return None,
            };
            all.bytes |= own;
            Some(())
        };
        let written = visit_accesses(module, pointer, &mut |access| add(access).is_some()).then_some(all);
        self.0.borrow_mut().insert(pointer, written);
        written
    }
}

/// The values by which a user hands the pointer on: a callee's parameters, or the loads of a variable.
fn copies<'m>(module: Module<'m>, pointer: Value<'m>, user: Instruction<'m>) -> Option<Vec<Value<'m>>> {
    if user.opcode() == Opcode::LLVMStore {
        let variable = user.operand(1)?.as_instruction().filter(|slot| slot.is_promotable())?;
        let is_load = |user: &Value| user.as_instruction().is_some_and(|it| it.opcode() == Opcode::LLVMLoad);
        return Some(variable.users().filter(is_load).collect());
    }
    let callee = user.callee().filter(|callee| !callee.is_declaration() && !callee.is_interposable())?;
    let is_plain = !callee.value_type().is_variadic()
        && user.call_signature()?.0 == callee.value_type()
        && !callee.has(Attribute::Naked);
    let place = module.base_and_offset(pointer);
    let passed = user.inputs().zip(callee.arguments()).filter(|&(it, _)| module.base_and_offset(it) == place);
    is_plain.then(|| passed.map(|(_, parameter)| parameter).collect())
}

impl<'m> Frame<'_, 'm> {
    /// For a load from a local structure or array, of bytes that no code writes.
    pub(super) fn unset_member(&self, load: Instruction<'m>, pointer: Known<'m>) -> Option<Known<'m>> {
        let module = self.scan.cx.module;
        let (local, (_, offset)) = (self.local_at(pointer)?, pointer.base_and_offset()?);
        let bytes = module.store_size(load.ty());
        let read = mask(offset, bytes).filter(|read| u64::from(read.count_ones()) == bytes)?;
        let written = self.scan.writes.through(module, local, 0)?;
        let is_inside = offset.unsigned_abs() + bytes <= local.as_instruction()?.frame_bytes()?;
        let is_imported = written.is_passed || pointer.is_imported;
        let is_unset = written.bytes & read == 0 && is_inside && !load.is_volatile();
        is_unset.then_some(Known { form: Form::Undefined(Some(local)), is_imported })
    }

    pub(super) fn check_defined(&mut self, known: Known<'m>, used_as: UndefinedUse, user: Instruction<'m>) {
        let kind = |is_on_one_path| FaultKind::Undefined { used_as, is_on_one_path };
        let suspect = match known.form {
            // No pass acts on a plain `undef` as an argument, and the callee may never look at it.
            Form::Undefined(variable) if used_as != UndefinedUse::Argument => {
                Suspect::removable(kind(false), user).about(variable)
            }
            // Further on, a second test may keep the path that left it unset from the use.
            Form::HalfSet { variable, branch, join }
                if join == self.block && !self.has_called && self.is_as_written() =>
            {
                let suspect = Suspect::new(kind(true), user).about(variable).with_counterpart(branch);
                suspect.shown_by(branch, Trace::Removed)
            }
            _ => return,
        };
        self.suspect(known, suspect);
    }
}
