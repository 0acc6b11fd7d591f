use super::wording::finding;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// A function that is declared `noreturn` can return.
    ///
    /// Its callers have no code after the call, so they run on into whatever follows. A path counts only if nothing on
    /// it could end the program: it has no call that might not come back, no assembly and no `volatile` access. The
    /// default of a `switch` does not count either, since the cases may cover every value.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// #include <stdlib.h>
    /// int errors;
    /// _Noreturn void fail(int severity) {
    ///   errors++;
    ///   if (severity > 2) exit(1);
    /// }
    /// ```
    /// ```sh
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// End every path in `exit`, `abort` or an endless loop, or remove the attribute.
    "ub-noreturn-returns", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
    (fault.kind == FaultKind::NoReturnReturns).then(|| {
        finding(fault, "this function is declared `noreturn`, but it returns here")
            .note("its callers have no code after the call, so they run on into whatever follows")
            .help("end every path in a call that does not return, or remove the attribute")
    })
}
