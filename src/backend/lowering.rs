//! The intrinsics that are for a pass of the optimiser to lower, and that no backend knows.

use crate::llvm::Function;

/// LLVM does not record this anywhere. `ir-tests/backend/unlowered.test` holds the list to real passes.
const PREFIXES: [&str; 16] = [
    "alloc.token.",
    "allow.sanitize.",
    "bpf.btf.type.id",
    "bpf.preserve.",
    "coro.",
    "experimental.gc.get.pointer.",
    "experimental.guard",
    "experimental.widenable.condition",
    "icall.branch.funnel",
    "instrprof.",
    "matrix.",
    "objc.clang.arc.",
    "preserve.",
    "public.type.test",
    "type.checked.load",
    "type.test",
];

pub(super) fn awaits_lowering(function: Function) -> bool {
    let name = function.name();
    name.strip_prefix("llvm.").is_some_and(|name| PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
}
