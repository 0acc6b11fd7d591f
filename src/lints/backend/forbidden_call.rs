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
    /// clang -g -O2 -c -emit-llvm copy.c
    /// irlint copy.bc
    /// ```
    /// ```text
    /// copy.c:2:43: error: a call to `too_long` is left, and its `error` attribute forbids that [backend-forbidden-call]
    ///   |
    /// 2 | void check(int length) { if (length > 16) too_long(); }
    ///   |                                           ^^^^^^^^
    ///   |
    ///   = note: in `check`, in copy.bc
    ///   = note: LLVM: call to too_long marked "dontcall-error": the buffer holds 16 bytes
    ///   = help: meet the condition that guards the call, with values that are known at compile time
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc copy.bc
    /// ```
    /// ```text
    /// call to too_long marked "dontcall-error": the buffer holds 16 bytes
    /// ```
    ///
    /// ## Fix
    ///
    /// Meet the condition that the function guards, with values that are known at compile time.
    ///
    /// ```diff
    /// -void check(int length) { if (length > 16) too_long(); }
    /// +static inline void check(int length) { if (length > 16) too_long(); }
    /// +void check_header(void) { check(12); }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Function Attributes](https://llvm.org/docs/LangRef.html#fnattrs)
    "backend-forbidden-call", Error, [Rejection(Rank::Construct, describe)]
}

fn describe<'m>(_: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    (rejection.diagnostic.kind == DiagnosticKind::DontCall).then(|| {
        let callee = quoted(&rejection.name());
        Finding::new(format!("a call to {callee} is left, and its `error` attribute forbids that"))
            .help("meet the condition that guards the call, with values that are known at compile time")
    })
}
