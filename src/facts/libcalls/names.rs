//! The names of library functions, and the attributes that forbid them.

use std::borrow::Cow;

use crate::llvm::{Attribute, Function, TypeKind};

/// The C function that this one is, or that this intrinsic stands for. It may be no library's.
pub fn library_name(function: Function) -> Option<Cow<str>> {
    if !function.is_intrinsic() {
        return Some(function.name());
    }
    let name = function.name();
    let (base, overload) = name.strip_prefix("llvm.")?.split_once('.')?;
    let suffix = match function.value_type().parts().first()?.kind() {
        TypeKind::Void if matches!(base, "memcpy" | "memmove" | "memset") && overload.starts_with('p') => "",
        _ if matches!(base, "fmuladd" | "fabs") || function.is_target_intrinsic() => return None,
        TypeKind::Float { bits: 32 } => "f",
        TypeKind::Float { .. } => "",
        TypeKind::X86Float | TypeKind::RareFloat { bits: 128 } => "l",
        _ => return None,
    };
    Some(format!("{base}{suffix}").into())
}

pub fn is_restricted(function: Function) -> bool {
    function.has_attribute_like("no-builtin")
}

/// The attribute of `function` that forbids a pass to add a call of `callee`.
pub fn forbidding_attribute(function: Function, callee: &str) -> Option<String> {
    // A kernel's address sanitizer is meant to turn the memory intrinsics into plain calls.
    let is_sanitized =
        function.has(Attribute::SanitizeAddress) || function.has(Attribute::SanitizeHardwareAddress);
    // Lowering an atomic operation or a destructor takes the runtime, whatever the flags.
    let is_runtime = callee.starts_with("__atomic_") || callee.starts_with("__cxa_");
    if is_runtime || (is_sanitized && matches!(callee, "memcpy" | "memmove" | "memset")) {
        return None;
    }
    ["no-builtins".to_owned(), format!("no-builtin-{callee}")]
        .into_iter()
        .find(|key| function.string_attribute(key).is_some())
}
