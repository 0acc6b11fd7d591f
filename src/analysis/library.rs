//! The names of library functions, the attributes that forbid them, and a module's own definitions.

use std::borrow::Cow;

use super::ModuleContext;
use crate::llvm::{Attribute, Function, Global, Linkage, TypeKind};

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
pub(super) fn forbidding_attribute(function: Function, callee: &str) -> Option<String> {
    // A kernel's address sanitizer is meant to turn the memory intrinsics into plain calls.
    let is_sanitized =
        function.has(Attribute::SanitizeAddress) || function.has(Attribute::SanitizeHardwareAddress);
    // Lowering an atomic operation or a destructor takes the runtime, whatever the flags.
    let is_runtime = callee.starts_with("__atomic_") || callee.starts_with("__cxa_");
    if is_runtime || (is_sanitized && matches!(callee, "memcpy" | "memmove" | "memset")) {
        return None;
    }
    no_builtin_attribute(function, callee)
}

/// The attribute that turns this library function off in `function`.
pub fn no_builtin_attribute(function: Function, callee: &str) -> Option<String> {
    ["no-builtins".to_owned(), format!("no-builtin-{callee}")]
        .into_iter()
        .find(|key| function.string_attribute(key).is_some())
}

/// Each name that a function is defined under, with that function.
pub fn function_definitions<'m>(cx: &ModuleContext<'m>) -> impl Iterator<Item = (Global<'m>, Function<'m>)> {
    let names = cx.module.functions().map(|function| *function).chain(cx.module.aliases_and_ifuncs());
    let linkable =
        names.filter(|name| name.is_emitted() && name.linkage() != Linkage::Private && !name.is_ifunc());
    linkable.filter_map(|name| Some((name, name.object()?.as_function()?)))
}

/// The variables that have the name of a C function which a backend may call.
pub fn namesake_variables<'m>(cx: &ModuleContext<'m>) -> impl Iterator<Item = Global<'m>> {
    let linkable = cx
        .module
        .variables()
        .filter(|variable| variable.linkage() != Linkage::Private && variable.is_emitted());
    linkable.filter(|variable| variable.has_runtime_name() && cx.library().knows_name(&variable.name()))
}

/// The width of the integers that a helper such as `__udivdi3` divides.
pub fn division_width(symbol: &str) -> Option<u32> {
    let operation = symbol.strip_suffix("i3").filter(|name| name.contains("div") || name.contains("mod"))?;
    [('s', 32), ('d', 64), ('t', 128)]
        .into_iter()
        .find_map(|(mode, bits)| operation.ends_with(mode).then_some(bits))
}

/// Whether a front end refers to this symbol by itself, for the language's ABI. LLVM keeps no list of these.
pub fn is_abi_symbol(name: &str) -> bool {
    const PREFIXES: [&str; 12] = [
        "__cxa_",
        "__dso_handle",
        "__dynamic_cast",
        "__gxx_personality_",
        "__gcc_personality_",
        "_ZTVN10__cxxabiv1",
        "_ZSt9terminatev",
        "__aeabi_atexit",
        "__atomic_",
        "__CxxFrameHandler",
        "_CxxThrowException",
        "_purecall",
    ];
    let is_complex_helper =
        name.len() == 8 && (name.starts_with("__mul") || name.starts_with("__div")) && name.ends_with("c3");
    is_complex_helper || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

pub fn is_memory_function(symbol: &str) -> bool {
    ["memcpy", "memmove", "memset", "memclr", "bzero"].iter().any(|name| symbol.contains(name))
}
