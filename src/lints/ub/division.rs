use super::wording::finding;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// An integer division by zero, or of the smallest number by -1.
    ///
    /// The optimiser does not keep the trap that the processor would give. It makes up a result, and deletes whatever
    /// would depend on another.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// void run_fast(void), run_slow(void);
    /// static int kilohertz(int hertz) { return hertz / 1000; }
    /// static int ticks(int span, int rate) { return span / rate; }
    /// void pick_speed(int span) {
    ///   if (ticks(span, kilohertz(500)) > 10) run_fast();
    ///   else run_slow();
    /// }
    /// ```
    /// ```sh
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Correct the divisor, or test it first.
    "ub-division", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
    let message = match fault.kind {
        FaultKind::DivisionByZero => "this divides by zero",
        FaultKind::DivisionOverflow => "this divides the smallest number by -1, which overflows",
        _ => return None,
    };
    Some(finding(fault, message).help("correct the divisor, or test it first"))
}
