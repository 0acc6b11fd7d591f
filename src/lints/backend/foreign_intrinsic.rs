use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::lints::spelling::rust_or;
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
    /// ```text
    /// example.ll: error: `llvm.nvvm.read.ptx.sreg.tid.x` is an intrinsic of another target than x86_64-unknown-linux-gnu [backend-foreign-intrinsic]
    ///  |
    ///  | %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
    ///  |
    ///  = note: in `lane`
    ///  = note: LLVM: Cannot select: intrinsic %llvm.nvvm.read.ptx.sreg.tid.x
    ///  = help: compile this code only for its own target, behind `#if` or `declare variant`
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc example.ll
    /// ```
    /// ```text
    /// LLVM ERROR: Cannot select: intrinsic %llvm.nvvm.read.ptx.sreg.tid.x
    /// ```
    ///
    /// ## Fix
    ///
    /// Compile the function only for its own target.
    ///
    /// ```diff
    /// -target triple = "x86_64-unknown-linux-gnu"
    /// +target triple = "nvptx64-nvidia-cuda"
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`SelectionDAGISel.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/CodeGen/SelectionDAG/SelectionDAGISel.cpp), which gives up on the intrinsic
    "backend-foreign-intrinsic", Error, [Rejection(Rank::Construct, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    let name = rejection.intrinsic().filter(|intrinsic| intrinsic.is_target_intrinsic())?.name();
    (name.split('.').nth(1) != Some(cx.triple().intrinsic_prefix)).then(|| {
        Finding::new(format!("`{name}` is an intrinsic of another target than {}", cx.triple().text))
            .symbol(name)
            .help(format!(
                "compile this code only for its own target, behind {}",
                rust_or(cx.language(), "`#[cfg(target_arch)]`", "`#if` or `declare variant`")
            ))
    })
}
