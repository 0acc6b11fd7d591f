use super::wording::{finding, object, verb};
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::lints::bytes;
use crate::model::Finding;

lint! {
    /// An access outside a variable whose size is known.
    ///
    /// The offset is a constant, or comes from a loop that counts between two constants. The optimiser may conclude
    /// that the loop ends before that round, and delete its exit. A loop with a second exit is reported only if its
    /// bound is off by one, because a generous bound may never be met.
    ///
    /// A pointer one past the end is no fault until it is used. The lint is silent for a variable that a link may
    /// replace, and for one with a section of its own, which may be one row of a table that the linker builds.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// static const int primes[4] = {2, 3, 5, 7};
    /// int is_small_prime(int n) {
    ///   for (int i = 0; i <= 4; i++)
    ///     if (primes[i] == n) return 1;
    ///   return 0;
    /// }
    /// ```
    /// ```sh
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:4:9: warning: one round of the loop reads 4 bytes at offset 16 of `primes`, which has 16 bytes [ub-out-of-bounds]
    ///   |
    /// 4 |     if (primes[i] == n) return 1;
    ///   |         ^^^^^^
    ///   |
    ///  ::: example.c:3:3
    ///   |
    /// 3 |   for (int i = 0; i <= 4; i++)
    ///   |   --- the optimiser has removed this exit of the loop
    ///   |
    ///   = note: in `is_small_prime`
    ///   = note: caused by the pass `loop-unroll-full`
    ///   = help: correct the index, or the variable's size
    /// ```
    ///
    /// ## Without irlint
    ///
    /// At `-O2` the function returns 1 for every number. A sanitizer tells why, if a test gets there.
    ///
    /// `main.c`:
    /// ```c
    /// int is_small_prime(int);
    /// int main(void) { return is_small_prime(9); }
    /// ```
    /// ```sh
    /// clang -fsanitize=undefined main.c example.c && ./a.out
    /// ```
    /// ```text
    /// runtime error: index 4 out of bounds for type 'const int[4]'
    /// ```
    ///
    /// ## Fix
    ///
    /// Correct the index or the bound.
    ///
    /// ```diff
    /// -  for (int i = 0; i <= 4; i++)
    /// +  for (int i = 0; i < 4; i++)
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Pointer Aliasing Rules](https://llvm.org/docs/LangRef.html#pointer-aliasing-rules)
    "ub-out-of-bounds", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, _: SourceLanguage) -> Option<Finding> {
    let FaultKind::OutOfBounds { writes, offset, bytes: size, object_bytes, is_in_loop } = fault.kind else {
        return None;
    };
    let message = format!(
        "{} {} {} at offset {offset} of {}, which has {}",
        if is_in_loop { "one round of the loop" } else { "this" },
        verb(writes),
        bytes(size),
        object(fault),
        bytes(object_bytes)
    );
    let exit = match fault.pass {
        Some(_) => "the optimiser has removed this exit of the loop",
        None => "the loop's bound is here",
    };
    Some(
        finding(fault, message)
            .related(fault.counterpart.clone(), exit)
            .help("correct the index, or the variable's size"),
    )
}
