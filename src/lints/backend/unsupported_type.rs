use super::{is_unusual, processor};
use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::quoted;
use crate::model::Finding;

lint! {
    /// A type that the subtarget cannot compute with, pass or return.
    ///
    /// The backend has no register for the value, and stops the compile or crashes. Examples are a `double`
    /// returned with SSE off, a scalable vector without SVE or RVV, and `x86_fp80` on another target.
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
    /// ```text
    /// example.ll: error: x86_64-unknown-linux-gnu cannot lower `load_average` with its type `double (ptr)` [backend-unsupported-type]
    ///  |
    ///  = note: in `load_average`
    ///  = note: LLVM: SSE register return with SSE disabled
    ///  = help: use another type, pass the value through memory, or enable the feature that the type needs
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
    /// SSE register return with SSE disabled
    /// ```
    ///
    /// ## Fix
    ///
    /// Use another type, pass the value through memory, or enable the feature that it needs.
    ///
    /// ```diff
    /// -define double @load_average(ptr %stats) "target-features"="-sse,-sse2" {
    /// +define double @load_average(ptr %stats) {
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`X86FastISel.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Target/X86/X86FastISel.cpp), one of the places that refuse the result
    "backend-unsupported-type", Error, [Rejection(Rank::Type, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    const HELP: &str =
        "use another type, pass the value through memory, or enable the feature that the type needs";
    let has_unusual_type = rejection
        .instruction()
        .is_some_and(|at| at.inputs().chain([*at]).any(|value| is_unusual(value.ty())));
    if rejection.signature().is_none() && !has_unusual_type {
        return None;
    }
    let what = match rejection.instruction() {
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
    let finding = Finding::new(format!("{} cannot lower {what}", processor(cx, rejection)));
    Some(finding.help(HELP))
}
