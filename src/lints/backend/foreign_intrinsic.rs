use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::model::Finding;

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
    "backend-foreign-intrinsic", Error, [Rejection(Rank::Construct, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    let name = rejection.intrinsic().filter(|intrinsic| intrinsic.is_target_intrinsic())?.name();
    (name.split('.').nth(1) != Some(cx.triple().intrinsic_prefix)).then(|| {
        Finding::new(format!("`{name}` is an intrinsic of another target than {}", cx.triple().text))
            .symbol(name)
            .help("compile this code only for its own target, behind `#if` or `declare variant`")
    })
}
