use super::report_rejections;
use crate::backend::Cause;
use crate::lints::Findings;
use crate::report::{Finding, quoted};
use crate::subject::Subject;

lint! {
    /// More arguments than the target has registers for, where it cannot use the stack.
    ///
    /// BPF passes at most five. A function that is inlined everywhere may have more, so judge the
    /// IR after its pipeline, with `-O2`.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "bpfel"
    /// define i64 @flow_key(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f) {
    ///   ret i64 %f
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Pass a pointer to a struct, or make the function `static inline __attribute__((always_inline))`.
    "backend-argument-limit", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        (rejection.cause == Cause::ArgumentLimit).then(|| {
            Finding::new(format!(
                "{} takes more arguments than {} can pass",
                quoted(&rejection.subject_name()),
                subject.triple().text
            ))
            .help("pass a pointer to a struct, or make it `static inline __attribute__((always_inline))`")
        })
    });
}
