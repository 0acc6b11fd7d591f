use super::report_rejections;
use crate::backend::Cause;
use crate::lints::Findings;
use crate::report::{Finding, quoted};
use crate::subject::Subject;

lint! {
    /// A calling convention, or a variadic function, that the target does not have.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "wasm32-unknown-unknown"
    /// define x86_stdcallcc void @callback() {
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Use the C convention on this target, with a fixed list of parameters.
    "backend-calling-convention", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        (rejection.cause == Cause::CallingConvention).then(|| {
            Finding::new(format!(
                "{} does not have the calling convention of {}",
                subject.triple().text,
                quoted(&rejection.subject_name())
            ))
            .help("use the C calling convention on this target, with a fixed list of parameters")
        })
    });
}
