//! The intrinsics that are for a pass of the optimiser to lower, and that no backend knows.

use crate::llvm::Function;

/// LLVM does not record this anywhere. `ir-tests/backend/unlowered.test` holds the list to real passes.
const PREFIXES: [&str; 14] = [
    "alloc.token.",
    "allow.sanitize.",
    "bpf.btf.type.id",
    "bpf.preserve.",
    "experimental.gc.get.pointer.",
    "experimental.guard",
    "experimental.widenable.condition",
    "icall.branch.funnel",
    "matrix.",
    "objc.clang.arc.",
    "preserve.",
    "public.type.test",
    "type.checked.load",
    "type.test",
];

/// Every compile lowers these before its backend, so IR that has them is not final, whatever else is known.
const ALWAYS_LOWERED: [&str; 2] = ["coro.", "instrprof."];

pub(super) fn awaits_lowering(function: Function, passes_may_follow: bool) -> bool {
    let name = function.name();
    let mut prefixes = ALWAYS_LOWERED.iter().chain(PREFIXES.iter().filter(|_| passes_may_follow));
    name.strip_prefix("llvm.").is_some_and(|name| prefixes.any(|prefix| name.starts_with(prefix)))
}
