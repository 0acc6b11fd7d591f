use super::wording::finding;
use crate::analysis::SourceLanguage;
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
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:5:7: warning: this divides by zero [ub-division]
    ///   |
    /// 5 |   if (ticks(span, kilohertz(500)) > 10) run_fast();
    ///   |       ^^^^^
    ///   |
    ///  ::: example.c:3:52
    ///   |
    /// 3 | static int ticks(int span, int rate) { return span / rate; }
    ///   |                                                    - it happens here in `ticks`, with the values that this call passes
    ///   |
    ///  ::: example.c:6:8
    ///   |
    /// 6 |   else run_slow();
    ///   |        -------- the optimiser deleted this code as a result
    ///   |
    ///   = note: in `pick_speed`
    ///   = note: caused by the pass `instcombine`
    ///   = help: correct the divisor, or test it first
    /// ```
    ///
    /// ## Without irlint
    ///
    /// At `-O2` there is no trap, and neither function is called. A sanitizer tells why, if a test gets
    /// there.
    ///
    /// `main.c`:
    /// ```c
    /// void run_fast(void) {}
    /// void run_slow(void) {}
    /// void pick_speed(int);
    /// int main(void) { pick_speed(9000); }
    /// ```
    /// ```sh
    /// clang -fsanitize=undefined main.c example.c && ./a.out
    /// ```
    /// ```text
    /// runtime error: division by zero
    /// ```
    ///
    /// ## Fix
    ///
    /// Correct the divisor, or test it first.
    ///
    /// ```diff
    /// -  if (ticks(span, kilohertz(500)) > 10) run_fast();
    /// +  if (ticks(span, kilohertz(500000)) > 10) run_fast();
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, the `sdiv` instruction](https://llvm.org/docs/LangRef.html#i-sdiv)
    "ub-division", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, _: SourceLanguage) -> Option<Finding> {
    let message = match fault.kind {
        FaultKind::DivisionByZero => "this divides by zero",
        FaultKind::DivisionOverflow => "this divides the smallest number by -1, which overflows",
        _ => return None,
    };
    Some(finding(fault, message).help("correct the divisor, or test it first"))
}
