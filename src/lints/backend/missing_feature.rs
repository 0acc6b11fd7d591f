use super::processor;
use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::quoted;
use crate::model::Finding;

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
    "backend-missing-feature", Error, [Rejection(Rank::Construct, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    const HELP: &str =
        "give this function the feature, with `__attribute__((target(...)))` or `\"target-features\"`";
    let name = rejection.intrinsic().filter(|intrinsic| intrinsic.is_target_intrinsic())?.name();
    (name.split('.').nth(1) == Some(cx.triple().intrinsic_prefix)).then(|| {
        let function = quoted(&rejection.function.name());
        Finding::new(format!(
            "`{name}` needs a feature that {function} lacks on {}",
            processor(cx, rejection)
        ))
        .symbol(name)
        .help(HELP)
    })
}
