//! From constants to the globals inside them, and from values to the globals that hold them.

use super::walk;
use crate::llvm::{Global, Instruction, Value};

/// The globals among these values, and inside those that are constants.
pub fn globals_in<'m>(values: impl Iterator<Item = Value<'m>>) -> impl Iterator<Item = Global<'m>> {
    let may_hold_global = |value: &Value| value.is_constant() && !value.is_constant_data();
    let parts = move |value: Value<'m>| {
        value.as_global().is_none().then(|| value.operands().filter(may_hold_global)).into_iter().flatten()
    };
    walk(values.filter(may_hold_global), parts).filter_map(Value::as_global)
}

/// The users of a value, with each instruction replaced by its function.
pub(super) fn users_and_functions(value: Value<'_>) -> impl Iterator<Item = Value<'_>> {
    value
        .users()
        .map(|user| user.as_instruction().and_then(Instruction::function).map_or(user, |function| **function))
}

/// The globals whose bodies or initializers mention this value, directly or inside constants.
pub fn holders(value: Value<'_>) -> impl Iterator<Item = Global<'_>> {
    let users =
        |user| Value::as_global(user).is_none().then(|| users_and_functions(user)).into_iter().flatten();
    walk(users_and_functions(value), users).filter_map(Value::as_global)
}
