use super::processor;
use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::{Topic, quoted};
use crate::model::Finding;

lint! {
    /// A `musttail` call that the subtarget cannot make.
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
    ///
    /// ## Fix
    ///
    /// On this target, return to a dispatch loop instead. WebAssembly has `-mtail-call`.
    "backend-tail-call", Error, [Rejection(Rank::Construct, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    (rejection.instruction()?.is_must_tail() && rejection.diagnostic.mentions(Topic::TailCall)).then(|| {
        let caller = rejection.function.name();
        let help = match cx.triple().intrinsic_prefix {
            "wasm" => "compile with `-mtail-call`, or drop `musttail`",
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
