use super::{processor, report_rejections};
use crate::backend::Cause;
use crate::lints::Findings;
use crate::report::{Finding, quoted};
use crate::subject::Subject;

lint! {
    /// A type that the subtarget cannot compute with, pass or return.
    ///
    /// Examples are a `double` returned with SSE off, a scalable vector without SVE or RVV, and
    /// `x86_fp80` on another target.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "x86_64-unknown-linux-gnu"
    /// define double @load_average(ptr %stats) "target-features"="-sse,-sse2" {
    ///   %value = load double, ptr %stats
    ///   ret double %value
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Use another type, pass the value through memory, or enable the feature that it needs.
    "backend-unsupported-type", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        let types = || match rejection.instruction {
            Some(call) if let Some((signature, _)) = call.call_signature() => {
                format!("a call of type `{}`", signature.text())
            }
            Some(operation) => format!("`{}` on these types", operation.opcode_name()),
            None => format!(
                "{} with its type `{}`",
                quoted(&rejection.function.name()),
                rejection.function.value_type().text()
            ),
        };
        (rejection.cause == Cause::Type).then(|| {
            Finding::new(format!("{} cannot lower {}", processor(subject, rejection), types())).help(
                "use another type, pass the value through memory, or enable the feature that the type needs",
            )
        })
    });
}
