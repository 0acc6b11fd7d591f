use super::{processor, report_rejections};
use crate::backend::Cause;
use crate::lints::Findings;
use crate::report::{Finding, quoted};
use crate::subject::Subject;

lint! {
    /// A `musttail` call that the subtarget cannot make.
    ///
    /// POWER must restore its TOC pointer after a call that may leave the module, Thumb-1 and MIPS
    /// make no tail calls, and WebAssembly needs a feature for them. x86 and AArch64 hardly ever
    /// refuse one, so there only `--confirm` checks.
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
    "backend-tail-call", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        (rejection.cause == Cause::TailCall).then(|| {
            let caller = rejection.function.name();
            Finding::new(format!(
                "{} cannot make the `musttail` call in {}",
                processor(subject, rejection),
                quoted(&caller)
            ))
            .symbol(caller)
            .help(match subject.triple().family {
                "wasm" => "compile with `-mtail-call`, or drop `musttail`",
                _ => {
                    "drop `musttail` on this target, and return to a dispatch loop if the stack must not grow"
                }
            })
        })
    });
}
