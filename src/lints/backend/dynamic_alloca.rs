use super::{processor, report_rejections};
use crate::backend::Cause;
use crate::lints::Findings;
use crate::report::Finding;
use crate::subject::Subject;

lint! {
    /// A stack allocation at run time, on a subtarget that has none.
    ///
    /// BPF never has it. NVPTX needs PTX 7.3 and sm_52.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "bpfel"
    /// define void @scratch(i64 %size) {
    ///   %buffer = alloca i8, i64 %size
    ///   store volatile i8 0, ptr %buffer
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Give the array a fixed size. On NVPTX, `--cuda-feature=+ptx73` also does.
    "backend-dynamic-alloca", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        (rejection.cause == Cause::DynamicAlloca).then(|| {
            let newer = if subject.triple().family == "nvvm" {
                ", or compile with the feature `+ptx73` or later"
            } else {
                ""
            };
            Finding::new(format!(
                "{} cannot allocate on the stack at run time",
                processor(subject, rejection)
            ))
            .help(format!("give the array a fixed size{newer}"))
        })
    });
}
