use super::processor;
use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::lints::spelling::rust_or;
use crate::llvm::{Topic, quoted};
use crate::model::Finding;

lint! {
    /// A `musttail` call that the subtarget cannot make.
    ///
    /// `musttail` is a promise that the stack does not grow, so a backend that cannot keep it stops the
    /// compile.
    ///
    /// POWER must restore its TOC pointer after a call that may leave the module, Thumb-1 and MIPS
    /// make no tail calls, and WebAssembly needs a feature for them. x86 and AArch64 hardly ever
    /// refuse one, so there it shows only where the backend runs: in a host, or under `--confirm`.
    ///
    /// ## Example
    ///
    /// `interpreter.ll`:
    /// ```llvm
    /// target triple = "powerpc64le-unknown-linux-gnu"
    /// define i64 @step(ptr %next, i64 %value) {
    ///   %result = musttail call i64 %next(ptr %next, i64 %value)
    ///   ret i64 %result
    /// }
    /// ```
    /// ```sh
    /// irlint interpreter.ll
    /// ```
    /// ```text
    /// interpreter.ll: error: powerpc64le-unknown-linux-gnu cannot make the `musttail` call in `step` [backend-tail-call]
    ///  |
    ///  | %result = musttail call i64 %next(ptr %next, i64 %value)
    ///  |
    ///  = note: in `step`
    ///  = note: LLVM: failed to perform tail call elimination on a call site marked musttail
    ///  = help: drop `musttail` on this target, and return to a dispatch loop if the stack must not grow
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc interpreter.ll
    /// ```
    /// ```text
    /// failed to perform tail call elimination on a call site marked musttail
    /// ```
    ///
    /// ## Fix
    ///
    /// Drop `musttail` on this target, and return to a dispatch loop if the stack must not grow. For
    /// WebAssembly, compile with `-mtail-call`.
    ///
    /// ```diff
    /// -  %result = musttail call i64 %next(ptr %next, i64 %value)
    /// +  %result = call i64 %next(ptr %next, i64 %value)
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, the `call` instruction](https://llvm.org/docs/LangRef.html#i-call)
    /// - [`PPCISelLowering.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Target/PowerPC/PPCISelLowering.cpp), which refuses the call
    "backend-tail-call", Error, [Rejection(Rank::Construct, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    (rejection.instruction()?.is_must_tail() && rejection.diagnostic.mentions(Topic::TailCall)).then(|| {
        let caller = rejection.function.name();
        let help = match cx.triple().intrinsic_prefix {
            "wasm" => rust_or(
                cx.language(),
                "compile with `-Ctarget-feature=+tail-call`, or drop `become`",
                "compile with `-mtail-call`, or drop `musttail`",
            ),
            _ => "drop `musttail` on this target, and return to a dispatch loop if the stack must not grow",
        };
        Finding::new(format!(
            "{} cannot make the `musttail` call in {}",
            processor(cx, rejection),
            quoted(&caller)
        ))
        .symbol(caller)
        .help(help)
    })
}
