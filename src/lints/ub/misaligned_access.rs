use super::wording::{finding, object};
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::lints::spelling::rust_or;
use crate::model::Finding;

lint! {
    /// An access that takes an alignment for granted which its address cannot have.
    ///
    /// The backend may choose an instruction that faults on such an address, as `movaps` does on x86-64 and most loads
    /// do on small Arm cores. The lint reports only an offset that is wrong wherever the variable is placed. A variable
    /// that is merely less aligned than its access may be in the right place, and is left to `ub-unusual`.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// typedef float vector __attribute__((vector_size(16)));
    /// _Alignas(16) float samples[8];
    /// vector window(void) {
    ///   vector *start = (vector *)(samples + 1);
    ///   return *start;
    /// }
    /// ```
    /// ```sh
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:5:10: warning: this access needs an alignment of 16, but is at offset 4 of `samples` [ub-misaligned-access]
    ///   |
    /// 5 |   return *start;
    ///   |          ^
    ///   |
    ///   = note: in `window`
    ///   = help: copy the bytes with `memcpy`, which needs no alignment
    /// ```
    ///
    /// ## Without irlint
    ///
    /// The program dies on a `movaps`.
    ///
    /// `main.c`:
    /// ```c
    /// void window(void);
    /// int main(void) { window(); }
    /// ```
    /// ```sh
    /// clang main.c example.o && ./a.out
    /// ```
    /// ```text
    /// Segmentation fault
    /// ```
    ///
    /// ## Fix
    ///
    /// Copy the bytes with `memcpy`, or use a type with `__attribute__((aligned(1)))`.
    ///
    /// ```diff
    /// -  vector *start = (vector *)(samples + 1);
    /// -  return *start;
    /// +  vector start;
    /// +  __builtin_memcpy(&start, samples + 1, sizeof start);
    /// +  return start;
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, the `load` instruction](https://llvm.org/docs/LangRef.html#i-load)
    "ub-misaligned-access", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, language: SourceLanguage) -> Option<Finding> {
    let FaultKind::Misaligned { offset, needed } = fault.kind else { return None };
    let message =
        format!("this access needs an alignment of {needed}, but is at offset {offset} of {}", object(fault));
    Some(finding(fault, message).help(rust_or(
        language,
        "use `read_unaligned` or `write_unaligned`",
        "copy the bytes with `memcpy`, which needs no alignment",
    )))
}
