use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// A pass has deleted a loop's only exit, because a signed counter would have to overflow to take it.
    ///
    /// A signed overflow is undefined, so the optimiser assumes that it does not happen, and the loop never
    /// ends.
    ///
    /// A loop with a second exit is not reported, since its test may only be a precaution.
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
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:3:37: warning: the loop can end only if `mask` overflows here, so it now never ends [ub-deleted-loop-exit]
    ///   |
    /// 3 |   for (int mask = 1; mask > 0; mask *= 2) probe_bit(mask);
    ///   |                                     ^^
    ///   |
    ///  ::: example.c:3:27
    ///   |
    /// 3 |   for (int mask = 1; mask > 0; mask *= 2) probe_bit(mask);
    ///   |                           - this test was deleted
    ///   |
    ///   = note: in `probe_all_bits`
    ///   = note: caused by the pass `early-cse`
    ///   = help: count in an unsigned type, or compile with `-fwrapv`
    /// ```
    ///
    /// ## Without irlint
    ///
    /// The program hangs. A sanitizer tells why, if a test gets there.
    ///
    /// `main.c`:
    /// ```c
    /// void probe_bit(int mask) {}
    /// void probe_all_bits(void);
    /// int main(void) { probe_all_bits(); }
    /// ```
    /// ```sh
    /// clang -fsanitize=undefined main.c example.c && ./a.out
    /// ```
    /// ```text
    /// runtime error: signed integer overflow
    /// ```
    ///
    /// ## Fix
    ///
    /// Count in an unsigned type, which wraps around, or compile with `-fwrapv`.
    ///
    /// ```diff
    /// -  for (int mask = 1; mask > 0; mask *= 2) probe_bit(mask);
    /// +  for (unsigned mask = 1; mask > 0; mask *= 2) probe_bit(mask);
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Poison Values](https://llvm.org/docs/LangRef.html#poisonvalues)
    "ub-deleted-loop-exit", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, language: SourceLanguage) -> Option<Finding> {
    (fault.kind == FaultKind::ExitByOverflow).then(|| {
        let counter = fault.object.as_deref().unwrap_or("its signed counter");
        finding(fault, format!("the loop can end only if {counter} overflows here, so it now never ends"))
            .related(fault.counterpart.clone(), "this test was deleted")
            .help(match language {
                SourceLanguage::Rust => "count with a `wrapping_` method",
                SourceLanguage::Fortran => "give the loop a bound, or compile with `-fwrapv`",
                _ => "count in an unsigned type, or compile with `-fwrapv`",
            })
    })
}
