use super::processor;
use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::Opcode;
use crate::model::Finding;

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
    "backend-dynamic-alloca", Error, [Rejection(Rank::Limit, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    let moves_stack =
        rejection.intrinsic().is_some_and(|intrinsic| intrinsic.name().starts_with("llvm.stack"));
    (moves_stack || rejection.instruction()?.opcode() == Opcode::LLVMAlloca).then(|| {
        let newer = if cx.triple().intrinsic_prefix == "nvvm" {
            ", or compile with the feature `+ptx73` or later"
        } else {
            ""
        };
        Finding::new(format!("{} cannot allocate on the stack at run time", processor(cx, rejection)))
            .help(format!("give the array a fixed size{newer}"))
    })
}
