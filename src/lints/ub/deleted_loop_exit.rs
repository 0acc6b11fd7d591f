use super::wording::finding;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// A pass has deleted a loop's only exit, because a signed counter would have to overflow to take it.
    ///
    /// The loop never ends. A loop with a second exit is not reported, since its test may only be a precaution.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// void probe_bit(int mask);
    /// void probe_all_bits(void) {
    ///   for (int mask = 1; mask > 0; mask *= 2) probe_bit(mask);
    /// }
    /// ```
    /// ```sh
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Count in an unsigned type, which wraps around, or compile with `-fwrapv`.
    "ub-deleted-loop-exit", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
    (fault.kind == FaultKind::ExitByOverflow).then(|| {
        let counter = fault.object.as_deref().unwrap_or("its signed counter");
        finding(fault, format!("the loop can end only if {counter} overflows here, so it now never ends"))
            .related(fault.counterpart.clone(), "this test was deleted")
            .help("count in an unsigned type, or compile with -fwrapv")
    })
}
