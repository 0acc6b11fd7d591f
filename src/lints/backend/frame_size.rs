use super::report_rejections;
use crate::backend::Cause;
use crate::lints::Findings;
use crate::report::{Finding, quoted};
use crate::subject::Subject;

lint! {
    /// A stack frame larger than the target allows.
    ///
    /// BPF allows 512 bytes, and AMDGPU has a limit too. Variables whose lifetimes do not overlap share
    /// their space, so a function whose variables come near the limit is compiled to find out. A frame
    /// that is mostly spilled registers shows only under `--confirm`.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "bpfel"
    /// declare void @fill(ptr)
    /// define void @inspect() {
    ///   %path = alloca [600 x i8]
    ///   call void @fill(ptr %path)
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Move the large variables off the stack: on BPF, into a per-CPU array map.
    "backend-frame-size", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        (rejection.cause == Cause::FrameSize).then(|| {
            Finding::new(format!(
                "the stack frame of {} is too large for {}",
                quoted(&rejection.function.name()),
                subject.triple().text
            ))
            .help("move the large variables off the stack, or give them scopes that do not overlap")
        })
    });
}
