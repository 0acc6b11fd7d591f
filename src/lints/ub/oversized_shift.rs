use super::wording::finding;
use crate::analysis::SourceLanguage;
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
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:3:35: warning: this shifts a number of 32 bits by 32 [ub-oversized-shift]
    ///   |
    /// 3 | void enable_all(void) { enabled = low_bits(32); }
    ///   |                                   ^^^^^^^^
    ///   |
    ///  ::: example.c:2:50
    ///   |
    /// 2 | static unsigned low_bits(int count) { return (1u << count) - 1; }
    ///   |                                                  -- it happens here in `low_bits`, with the values that this call passes
    ///   |
    ///  ::: example.c:3:33
    ///   |
    /// 3 | void enable_all(void) { enabled = low_bits(32); }
    ///   |                                 - the optimiser deleted this code as a result
    ///   |
    ///   = note: in `enable_all`
    ///   = note: caused by the pass `instcombine`
    ///   = help: keep the amount between 0 and 31, or shift a wider type
    /// ```
    ///
    /// ## Without irlint
    ///
    /// At `-O2` the store is gone. A sanitizer tells why, if a test gets there.
    ///
    /// `main.c`:
    /// ```c
    /// void enable_all(void);
    /// int main(void) { enable_all(); }
    /// ```
    /// ```sh
    /// clang -fsanitize=undefined main.c example.c && ./a.out
    /// ```
    /// ```text
    /// runtime error: shift exponent 32 is too large for 32-bit type 'unsigned int'
    /// ```
    ///
    /// ## Fix
    ///
    /// Shift a wider type, or treat the full width as a case of its own.
    ///
    /// ```diff
    /// -static unsigned low_bits(int count) { return (1u << count) - 1; }
    /// +static unsigned low_bits(int count) { return (1ull << count) - 1; }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, the `shl` instruction](https://llvm.org/docs/LangRef.html#i-shl)
    "ub-oversized-shift", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, _: SourceLanguage) -> Option<Finding> {
    let FaultKind::OversizedShift { amount, bits } = fault.kind else { return None };
    let message = format!("this shifts a number of {bits} bits by {amount}");
    Some(
        finding(fault, message)
            .help(format!("keep the amount between 0 and {}, or shift a wider type", bits - 1)),
    )
}
