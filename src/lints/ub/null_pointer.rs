use super::wording::{finding, verb};
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// A load, a store or a call through a null pointer.
    ///
    /// The optimiser takes such code for unreachable. It deletes the access and what follows it, so the program
    /// does not even crash there. The lint is silent for a `volatile` access, in an address space other than 0, and
    /// under `-fno-delete-null-pointer-checks`.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// void halt(void);
    /// void crash(void) {
    ///   *(int *)0 = 1;
    ///   halt();
    /// }
    /// ```
    /// ```sh
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// To crash on purpose, call `__builtin_trap()`. If the target has memory at address 0, compile with
    /// `-fno-delete-null-pointer-checks`.
    "ub-null-pointer", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
    let message = match fault.kind {
        FaultKind::NullAccess { writes } => format!("this {} through a null pointer", verb(writes)),
        FaultKind::NullCall => "this calls a null pointer".to_owned(),
        _ => return None,
    };
    Some(finding(fault, message).help(
        "to crash on purpose, use `__builtin_trap()`; if address 0 is valid, use -fno-delete-null-pointer-checks",
    ))
}
