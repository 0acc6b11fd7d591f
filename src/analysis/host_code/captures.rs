//! The scalars that a kernel gets by value, and whether it sets one for the host to read.
//!
//! A kernel that counts a length down, or uses a variable as a temporary, means no result by it. So a
//! write counts only if the kernel makes no use of the variable, other than to compute its next value.

use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::{SmallVec, smallvec};

use crate::llvm::{Block, Function, Instruction, Intrinsic, Module, Opcode, Value};

/// The front end copies the variable to a slot of a pointer's size, and that to the launch's two lists.
pub(super) struct Capture<'m> {
    pub load: Instruction<'m>,
    pub variable: Value<'m>,
    /// Its place in the lists.
    pub item: u32,
    widened: Value<'m>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Carrier {
    Value,
    /// Something that is computed from the value.
    Derived,
    /// The variable is at the last offset, behind pointers that are at the others.
    Address(SmallVec<[i64; 4]>),
}

struct WriteSearch<'m> {
    module: Module<'m>,
    pending: Vec<(Value<'m>, Carrier)>,
    /// The stores that only pass the value on.
    copies: FxHashSet<Instruction<'m>>,
    /// The stores of what is derived from it.
    updates: Vec<Instruction<'m>>,
    writes: Vec<Instruction<'m>>,
}

fn users(value: Value<'_>, opcode: Opcode) -> impl Iterator<Item = Instruction<'_>> {
    value.users().filter_map(Value::as_instruction).filter(move |user| user.opcode() == opcode)
}

fn prefixed(offset: i64, path: &[i64]) -> SmallVec<[i64; 4]> {
    std::iter::once(offset).chain(path.iter().copied()).collect()
}

impl<'m> Capture<'m> {
    pub fn of(module: Module<'m>, load: Instruction<'m>) -> Option<Self> {
        // A `bool` is narrowed and widened on its way.
        let casts = std::iter::successors(Some(load), |value| value.users().next()?.as_instruction());
        let store =
            casts.skip(1).take(3).find(|user| !user.is_cast() && user.opcode() != Opcode::LLVMICmp)?;
        let slot = store.operand(1).filter(|slot| store.opcode() == Opcode::LLVMStore && slot.is_alloca())?;
        let widened = *users(slot, Opcode::LLVMLoad).next().filter(|_| slot.users().nth(2).is_none())?;
        let listed = users(widened, Opcode::LLVMStore).nth(1)?;
        let item = (module.base_and_offset(listed.operand(1)?).1 / 8) as u32;
        Some(Self { load, variable: load.operand(0)?, item, widened })
    }

    /// `fallback` is the block that calls the host's copy of the kernel.
    pub fn lost_write(&self, module: Module<'m>, fallback: Block<'m>) -> Option<Instruction<'m>> {
        const MOST_VALUES: usize = 2000;
        let call = fallback.instructions().find(|instruction| instruction.callee().is_some())?;
        let (pending, copies, updates, writes) = Default::default();
        let mut search = WriteSearch { module, pending, copies, updates, writes };
        // Clang passes that copy the value, and flang the variable itself.
        search.pass(call, self.widened, &Carrier::Value)?;
        search.pass(call, self.variable, &Carrier::Address(smallvec![0]))?;
        let mut seen = FxHashSet::with_capacity_and_hasher(14, FxBuildHasher);
        while let Some((value, carrier)) = search.pending.pop() {
            if seen.insert((value, carrier.clone())) {
                value.users().try_for_each(|user| search.follow(user.as_instruction()?, value, &carrier))?;
            }
            (seen.len() < MOST_VALUES).then_some(())?;
        }
        let is_own = search.updates.iter().all(|update| search.writes.contains(update));
        search.writes.into_iter().find(|write| is_own && !search.copies.contains(write))
    }
}

impl<'m> WriteSearch<'m> {
    /// None if the kernel makes some other use of the variable.
    fn follow(&mut self, user: Instruction<'m>, value: Value<'m>, carrier: &Carrier) -> Option<()> {
        use Opcode::*;
        let is_stored = user.operand(0) == Some(value);
        let (base, offset) = self
            .module
            .base_and_offset(user.operand(1).filter(|_| user.opcode() == LLVMStore).unwrap_or(*user));
        match (user.opcode(), carrier) {
            (LLVMStore, Carrier::Derived) => self.updates.push(user),
            (LLVMStore, Carrier::Value) if base.is_alloca() => {
                self.copies.insert(user);
                self.pending.push((base, Carrier::Address(smallvec![offset])));
            }
            (LLVMStore, Carrier::Address(path)) if is_stored && base.is_alloca() => {
                self.pending.push((base, Carrier::Address(prefixed(offset, path))));
            }
            (LLVMStore, Carrier::Address(path)) if !is_stored => {
                self.writes.extend((path[..] == [0]).then_some(user))
            }
            (LLVMAtomicRMW, Carrier::Address(path)) if path[..] == [0] && user.users().next().is_none() => {
                self.writes.push(user);
            }
            (LLVMLoad, Carrier::Address(path)) => match &path[..] {
                [0] => self.pending.push((*user, Carrier::Value)),
                [0, rest @ ..] => self.pending.push((*user, Carrier::Address(rest.into()))),
                _ => {}
            },
            (LLVMGetElementPtr, Carrier::Address(path)) => {
                let step = self.module.element_offset(*user).filter(|step| step.scaled.is_none())?.constant;
                self.pending.push((*user, Carrier::Address(prefixed(path[0] - step, &path[1..]))));
            }
            (LLVMCall | LLVMInvoke, _) if user.intrinsic() == Intrinsic::None => {
                self.pass(user, value, carrier)?
            }
            (LLVMCall, Carrier::Address(_))
                if matches!(user.intrinsic(), Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd) => {}
            (_, Carrier::Address(_)) => return None,
            (LLVMICmp, _) if user.is_equality() && user.operand(1)?.is_zero() => {
                self.pending.push((*user, carrier.clone()))
            }
            _ if user.is_cast() => self.pending.push((*user, carrier.clone())),
            (
                LLVMAdd | LLVMSub | LLVMMul | LLVMAnd | LLVMOr | LLVMXor | LLVMFAdd | LLVMFSub | LLVMFMul
                | LLVMFDiv,
                _,
            ) => {
                self.pending.push((*user, Carrier::Derived));
            }
            (LLVMCall, _) if !user.has_side_effects() => self.pending.push((*user, Carrier::Derived)),
            _ => return None,
        }
        Some(())
    }

    /// Follows an argument into a function, or into the body of a `teams` or `parallel` region.
    fn pass(&mut self, call: Instruction<'m>, value: Value<'m>, carrier: &Carrier) -> Option<()> {
        let callee = call.callee()?;
        // The body has two parameters where the fork has three.
        let (body, skipped): (Function, _) =
            match callee.is_named("__kmpc_fork_call") || callee.is_named("__kmpc_fork_teams") {
                true => (call.operand(2)?.as_function()?, 1),
                false => (callee, 0),
            };
        for (index, _) in call.inputs().enumerate().filter(|&(_, input)| input == value) {
            let parameter =
                body.arguments().nth(index.checked_sub(skipped)?).filter(|_| !body.is_declaration())?;
            self.pending.push((parameter, carrier.clone()));
        }
        Some(())
    }
}
