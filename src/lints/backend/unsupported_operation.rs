use super::processor;
use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::quoted;
use crate::model::Finding;

lint! {
    /// An operation that the subtarget cannot lower, for a cause that no other lint names.
    ///
    /// The backend stops the compile. Examples are a signed division on an old BPF processor, a cast
    /// between unrelated address spaces, and an intrinsic that an earlier pass should have lowered.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "bpfel"
    /// define i64 @ratio(i64 %a, i64 %b) "target-cpu"="v2" {
    ///   %ratio = sdiv i64 %a, %b
    ///   ret i64 %ratio
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    /// ```text
    /// example.ll: error: bpfel v2 cannot lower `sdiv` [backend-unsupported-operation]
    ///  |
    ///  | %ratio = sdiv i64 %a, %b
    ///  |
    ///  = note: in `ratio`
    ///  = note: LLVM: unsupported signed division, please convert to unsigned div/mod.
    ///  = help: write it another way, or choose a processor that has it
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
    /// unsupported signed division, please convert to unsigned div/mod.
    /// ```
    ///
    /// ## Fix
    ///
    /// Write it another way, or choose a processor that has it. The finding quotes LLVM's reason.
    ///
    /// ```diff
    /// -  %ratio = sdiv i64 %a, %b
    /// +  %ratio = udiv i64 %a, %b
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`BPFISelLowering.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Target/BPF/BPFISelLowering.cpp), which rejects the division
    "backend-unsupported-operation", Error, [Rejection(Rank::Fallback, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    const HELP: &str = "write it another way, or choose a processor that has it";
    let what = match rejection.instruction() {
        Some(operation) => {
            quoted(&operation.callee().map_or(operation.opcode_name(), |callee| callee.name()))
        }
        None => format!("a function with the attributes of {}", quoted(&rejection.function.name())),
    };
    let finding = Finding::new(format!("{} cannot lower {what}", processor(cx, rejection)));
    Some(finding.help(HELP))
}
