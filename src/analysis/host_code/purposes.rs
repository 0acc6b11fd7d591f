//! Whether the program wants what a load gives. Passes and front ends add loads that it does not.

use super::LoadPurpose;
use super::runtime::is_launch;
use crate::llvm::{Instruction, Opcode, Value};

fn is(value: Value, opcode: Opcode) -> bool {
    value.as_instruction().is_some_and(|it| it.opcode() == opcode)
}

pub(super) fn of_load(load: Instruction, is_optimised: bool) -> LoadPurpose {
    const DEEPEST: u32 = 5;
    match () {
        () if load.users().all(keeps_other_bits) => LoadPurpose::Incidental,
        () if !is_optimised => LoadPurpose::Use,
        () if load.operand(0).is_some_and(|it| {
            is(it, Opcode::LLVMSelect) && it.operand(0).and_then(launch_test).is_some()
        }) =>
        {
            LoadPurpose::Merged
        }
        // The vectoriser loads whole structures, and picks the members out.
        () if load.users().any(|user| is(user, Opcode::LLVMShuffleVector)) => LoadPurpose::Incidental,
        () => by_selects(*load, DEEPEST).unwrap_or(LoadPurpose::Use),
    }
}

/// Whether this user of a load masks it on the way to a store, as setting a bit-field does.
fn keeps_other_bits(user: Value) -> bool {
    let is_stored = |value: Value| value.users().all(|next| is(next, Opcode::LLVMStore));
    is(user, Opcode::LLVMAnd)
        && user.operand(1).is_some_and(Value::is_constant)
        && user.users().all(|next| is(next, Opcode::LLVMOr) && is_stored(next))
}

/// Passes turn a short branch into a `select`, and run both its sides. None if the value is used whatever is selected.
fn by_selects(value: Value, depth: u32) -> Option<LoadPurpose> {
    let mut purpose = LoadPurpose::Incidental;
    for user in value.users() {
        let user = user.as_instruction()?;
        let own = match user.opcode() {
            Opcode::LLVMSelect if user.operand(0) != Some(value) => match user
                .operand(0)
                .and_then(launch_test)
            {
                Some(test) if user.operand(2 - u32::from(test.compare(0, 0))) == Some(value) => return None,
                Some(_) => LoadPurpose::Fallback,
                None => LoadPurpose::Incidental,
            },
            Opcode::LLVMPHI | Opcode::LLVMLoad => return None,
            _ if user.has_side_effects() => return None,
            _ => by_selects(*user, depth.checked_sub(1)?)?,
        };
        purpose = if own == LoadPurpose::Fallback { own } else { purpose };
    }
    Some(purpose)
}

/// The comparison of a launch's result with zero, if it is one.
fn launch_test(condition: Value<'_>) -> Option<Instruction<'_>> {
    let test = condition.as_instruction().filter(|test| test.is_equality())?;
    test.operand(0)?.as_instruction().is_some_and(is_launch).then_some(test)
}
