use super::wording::{finding, object};
use crate::analysis::ub::{Fault, FaultKind, UbScope};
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
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Copy the bytes with `memcpy`, or use a type with `__attribute__((aligned(1)))`.
    "ub-misaligned-access", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
    let FaultKind::Misaligned { offset, needed } = fault.kind else { return None };
    let message =
        format!("this access needs an alignment of {needed}, but is at offset {offset} of {}", object(fault));
    Some(finding(fault, message).help("copy the bytes with `memcpy`, which needs no alignment"))
}
