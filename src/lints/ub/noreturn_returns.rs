use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// A function that is declared `noreturn` can return.
    ///
    /// Its callers have no code after the call, so they run on into whatever follows. A path counts only if nothing on
    /// it could end the program: it has no call that might not come back, no assembly and no `volatile` access. The
    /// default of a `switch` does not count either, since the cases may cover every value.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// #include <stdlib.h>
    /// int errors;
    /// _Noreturn void fail(int severity) {
    ///   errors++;
    ///   if (severity > 2) exit(1);
    /// }
    /// ```
    /// ```sh
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:6:1: warning: this function is declared `noreturn`, but it returns here [ub-noreturn-returns]
    ///   |
    /// 6 | }
    ///   | ^
    ///   |
    ///   = note: in `fail`
    ///   = note: its callers have no code after the call, so they run on into whatever follows
    ///   = help: end every path in a call that does not return, or remove the attribute
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Clang warns of the plain cases, unless a macro or a flag hides that. At `-O2` it drops the test, so
    /// that every error ends the program.
    /// ```sh
    /// clang -fsyntax-only example.c
    /// ```
    /// ```text
    /// function declared 'noreturn' should not return
    /// ```
    ///
    /// ## Fix
    ///
    /// End every path in `exit`, `abort` or an endless loop, or remove the attribute.
    ///
    /// ```diff
    /// -_Noreturn void fail(int severity) {
    /// +void fail(int severity) {
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Function Attributes](https://llvm.org/docs/LangRef.html#fnattrs)
    "ub-noreturn-returns", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, _: SourceLanguage) -> Option<Finding> {
    (fault.kind == FaultKind::NoReturnReturns).then(|| {
        finding(fault, "this function is declared `noreturn`, but it returns here")
            .note("its callers have no code after the call, so they run on into whatever follows")
            .help("end every path in a call that does not return, or remove the attribute")
    })
}
