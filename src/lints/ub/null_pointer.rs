use super::wording::{finding, verb};
use crate::analysis::SourceLanguage;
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
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:3:13: warning: this writes through a null pointer [ub-null-pointer]
    ///   |
    /// 3 |   *(int *)0 = 1;
    ///   |             ^
    ///   |
    ///  ::: example.c:4:3
    ///   |
    /// 4 |   halt();
    ///   |   ---- the optimiser deleted this code as a result
    ///   |
    ///   = note: in `crash`
    ///   = note: the function now has no way to return, so a call of it runs into the next function
    ///   = note: caused by the pass `simplifycfg`
    ///   = help: to crash on purpose, use `__builtin_trap()`; if address 0 is valid, use `-fno-delete-null-pointer-checks`
    /// ```
    ///
    /// ## Without irlint
    ///
    /// At `-O2` the function is empty, and runs into the next one. Clang warns only where the null pointer
    /// is written out, as here.
    /// ```sh
    /// clang -fsyntax-only example.c
    /// ```
    /// ```text
    /// indirection of non-volatile null pointer will be deleted, not trap
    /// ```
    ///
    /// ## Fix
    ///
    /// To crash on purpose, call `__builtin_trap()`. If the target has memory at address 0, compile with
    /// `-fno-delete-null-pointer-checks`.
    ///
    /// ```diff
    /// -  *(int *)0 = 1;
    /// +  __builtin_trap();
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`Lint.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Analysis/Lint.cpp), which calls it "Null pointer dereference"
    /// - [`SimplifyCFG.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Transforms/Utils/SimplifyCFG.cpp), which removes the paths that lead to one
    "ub-null-pointer", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, language: SourceLanguage) -> Option<Finding> {
    let message = match fault.kind {
        FaultKind::NullAccess { writes } => format!("this {} through a null pointer", verb(writes)),
        FaultKind::NullCall => "this calls a null pointer".to_owned(),
        _ => return None,
    };
    Some(finding(fault, message).help(match language {
        SourceLanguage::Rust => {
            "to stop on purpose, panic; if address 0 is valid, use `read_volatile` or `write_volatile`"
        }
        SourceLanguage::Fortran => "associate the pointer or allocate the array first, or test it",
        SourceLanguage::C | SourceLanguage::Unknown => {
            "to crash on purpose, use `__builtin_trap()`; if address 0 is valid, use `-fno-delete-null-pointer-checks`"
        }
    }))
}
