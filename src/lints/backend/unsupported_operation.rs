use super::{processor, report_rejections};
use crate::backend::Cause;
use crate::lints::Findings;
use crate::report::{Finding, quoted};
use crate::subject::Subject;

lint! {
    /// An operation that the subtarget cannot lower, for a cause that no other lint names.
    ///
    /// Examples are a signed division on an old BPF processor, a cast between unrelated address
    /// spaces, and an intrinsic that an earlier pass should have lowered.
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
    ///
    /// ## Fix
    ///
    /// Write it another way, or choose a processor that has it. The finding quotes LLVM's reason.
    "backend-unsupported-operation", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        let what = || match rejection.instruction {
            Some(operation) => {
                quoted(&operation.callee().map_or(operation.opcode_name(), |callee| callee.name()))
            }
            None => format!("a function with the attributes of {}", quoted(&rejection.function.name())),
        };
        (rejection.cause == Cause::Operation).then(|| {
            Finding::new(format!("{} cannot lower {}", processor(subject, rejection), what()))
                .help("write it another way, or choose a processor that has it")
        })
    });
}
