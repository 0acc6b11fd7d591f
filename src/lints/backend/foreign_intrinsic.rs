use super::report_rejections;
use crate::backend::Cause;
use crate::lints::Findings;
use crate::report::Finding;
use crate::subject::Subject;

lint! {
    /// An intrinsic of another target.
    ///
    /// The Verifier accepts any intrinsic under any triple; instruction selection then stops with
    /// "Cannot select". Code that is never selected is not reported: an unreachable block, an
    /// unused result, an `available_externally` body.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "x86_64-unknown-linux-gnu"
    /// declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    /// define i32 @lane() {
    ///   %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    ///   ret i32 %id
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Compile the function only for its own target.
    "backend-foreign-intrinsic", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        let Cause::ForeignIntrinsic(name) = &rejection.cause else { return None };
        let message = format!("`{name}` is an intrinsic of another target than {}", subject.triple().text);
        Some(
            Finding::new(message)
                .symbol(name)
                .help("compile this code only for its own target, behind `#if` or `declare variant`"),
        )
    });
}
