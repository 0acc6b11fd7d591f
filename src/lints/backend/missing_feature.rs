use super::{processor, report_rejections};
use crate::backend::Cause;
use crate::lints::Findings;
use crate::report::{Finding, quoted};
use crate::subject::Subject;

lint! {
    /// An intrinsic that the function's processor and features cannot lower.
    ///
    /// This often follows inlining: an `alwaysinline` helper that has the feature lands in a
    /// caller that lacks it. Features that the processor implies count.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "x86_64-unknown-linux-gnu"
    /// declare <2 x i64> @llvm.x86.aesni.aesenc(<2 x i64>, <2 x i64>)
    /// define <2 x i64> @mix(<2 x i64> %state, <2 x i64> %key) {
    ///   %next = call <2 x i64> @llvm.x86.aesni.aesenc(<2 x i64> %state, <2 x i64> %key)
    ///   ret <2 x i64> %next
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Give the function the feature, with `__attribute__((target(...)))` or `"target-features"`,
    /// or keep the helper from being inlined.
    "backend-missing-feature", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        let Cause::MissingFeature(name) = &rejection.cause else { return None };
        let message = format!(
            "`{name}` needs a feature that {} lacks on {}",
            quoted(&rejection.function.name()),
            processor(subject, rejection)
        );
        Some(Finding::new(message).symbol(name).help(
            "give this function the feature, with `__attribute__((target(...)))` or `\"target-features\"`",
        ))
    });
}
