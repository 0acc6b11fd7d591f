use super::report_rejections;
use crate::backend::Cause;
use crate::lints::Findings;
use crate::report::{Finding, quoted};
use crate::subject::Subject;

lint! {
    /// A call, still there after optimisation, of a function marked `__attribute__((error))`.
    ///
    /// Compile-time assertions such as a kernel's `BUILD_BUG_ON` count on the optimiser to remove
    /// the call. The backend rejects one that is left.
    ///
    /// ## Example
    ///
    /// `copy.c`:
    /// ```c
    /// void too_long(void) __attribute__((error("the buffer holds 16 bytes")));
    /// void check(int length) { if (length > 16) too_long(); }
    /// ```
    /// ```sh
    /// clang -O2 -c -emit-llvm copy.c
    /// irlint copy.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Meet the condition that the function guards, with values that are known at compile time.
    "backend-forbidden-call", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        (rejection.cause == Cause::ForbiddenCall).then(|| {
            Finding::new(format!(
                "a call to {} is left, and its `error` attribute forbids that",
                quoted(&rejection.subject_name())
            ))
            .help("meet the condition that guards the call, with values that are known at compile time")
        })
    });
}
