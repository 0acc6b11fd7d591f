use super::wording::finding;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// A shift by a negative amount, or by at least the width of its operand.
    ///
    /// The result is `poison`, and the optimiser deletes the stores and the branches that use it. The lint is silent if
    /// the result goes to a `select` or a `freeze`, since a front end may shift first and choose later.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// unsigned enabled;
    /// static unsigned low_bits(int count) { return (1u << count) - 1; }
    /// void enable_all(void) { enabled = low_bits(32); }
    /// ```
    /// ```sh
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Shift a wider type, as in `(1ull << count) - 1`, or treat the full width as a case of its own.
    "ub-oversized-shift", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
    let FaultKind::OversizedShift { amount, bits } = fault.kind else { return None };
    let message = format!("this shifts a number of {bits} bits by {amount}");
    Some(
        finding(fault, message)
            .help(format!("keep the amount between 0 and {}, or shift a wider type", bits - 1)),
    )
}
