use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::{DiagnosticKind, quoted};
use crate::model::Finding;

lint! {
    /// A call, still there after optimisation, of a function marked `__attribute__((error))`.
    ///
    /// Compile-time assertions such as a kernel's `BUILD_BUG_ON` count on the optimiser to remove
    /// the call. The backend rejects one that is left.
    ///
    /// ## Example
    ///
    /// `copy.c`:
    /// ```c
    /// void too_long(void) __attribute__((error("the buffer holds 16 bytes")));
    /// void check(int length) { if (length > 16) too_long(); }
    /// ```
    /// ```sh
    /// clang -O2 -c -emit-llvm copy.c
    /// irlint copy.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Meet the condition that the function guards, with values that are known at compile time.
    "backend-forbidden-call", Error, [Rejection(Rank::Construct, describe)]
}

fn describe<'m>(_: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    (rejection.diagnostic.kind == DiagnosticKind::DontCall).then(|| {
        let callee = quoted(&rejection.name());
        Finding::new(format!("a call to {callee} is left, and its `error` attribute forbids that"))
            .help("meet the condition that guards the call, with values that are known at compile time")
    })
}
