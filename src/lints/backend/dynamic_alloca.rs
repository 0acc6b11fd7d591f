use super::processor;
use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::model::Finding;

lint! {
    /// A stack allocation at run time, on a subtarget that has none.
    ///
    /// A variable-length array or a call of `alloca` must move the stack pointer at run time. BPF can never
    /// do that, and NVPTX needs PTX 7.3 and sm_52 for it, so the backend stops the compile.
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
    /// ```text
    /// example.ll: error: bpfel cannot allocate on the stack at run time [backend-dynamic-alloca]
    ///  |
    ///  | %buffer = alloca i8, i64 %size, align 1
    ///  |
    ///  = note: in `scratch`
    ///  = note: LLVM: unsupported dynamic stack allocation
    ///  = help: give the array a fixed size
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
    /// unsupported dynamic stack allocation
    /// ```
    ///
    /// ## Fix
    ///
    /// Give the array a fixed size. On NVPTX you can instead compile with `--cuda-feature=+ptx73`.
    ///
    /// ```diff
    /// -  %buffer = alloca i8, i64 %size
    /// +  %buffer = alloca i8, i64 64
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`BPFISelLowering.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Target/BPF/BPFISelLowering.cpp), which rejects the allocation
    "backend-dynamic-alloca", Error, [Rejection(Rank::Limit, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    let moves_stack = rejection.intrinsic().is_some_and(|intrinsic| intrinsic.name_starts_with("llvm.stack"));
    (moves_stack || rejection.instruction()?.is_alloca()).then(|| {
        let newer = if cx.triple().intrinsic_prefix == "nvvm" {
            ", or compile for sm_52 and PTX 7.3 or later, as with clang's `--cuda-feature=+ptx73`"
        } else {
            ""
        };
        Finding::new(format!("{} cannot allocate on the stack at run time", processor(cx, rejection)))
            .help(format!("give the array a fixed size{newer}"))
    })
}
