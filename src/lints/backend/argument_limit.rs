use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::{Topic, quoted};
use crate::model::Finding;

lint! {
    /// More arguments than the target has registers for, where it cannot use the stack.
    ///
    /// BPF passes at most five. A function that is inlined everywhere may have more, so judge the
    /// IR after its pipeline, with `-O2`.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "bpfel"
    /// define i64 @flow_key(i64 %a, i64 %b, i64 %c, i64 %d, i64 %e, i64 %f) {
    ///   ret i64 %f
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Pass a pointer to a struct, or make the function `static inline __attribute__((always_inline))`.
    "backend-argument-limit", Error, [Rejection(Rank::Limit, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    (rejection.signature().is_some() && rejection.diagnostic.mentions(Topic::StackArguments)).then(|| {
        Finding::new(format!(
            "{} takes more arguments than {} can pass",
            quoted(&rejection.name()),
            cx.triple().text
        ))
        .help("pass a pointer to a struct, or make it `static inline __attribute__((always_inline))`")
    })
}
