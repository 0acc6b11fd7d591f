use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// A function that is declared `pure` or `const` writes to memory on every call.
    ///
    /// The optimiser believes the attribute, so it merges equal calls and deletes those whose result is unused. A write
    /// that only some calls make is not reported, since it may fill a cache that no caller can see.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// int last_id;
    /// __attribute__((pure, noinline)) int next_id(void) { return ++last_id; }
    /// int are_distinct(void) { return next_id() != next_id(); }
    /// ```
    /// ```sh
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:2:60: warning: this function is declared `pure` or `const`, but it writes to `last_id` [ub-pure-write]
    ///   |
    /// 2 | __attribute__((pure, noinline)) int next_id(void) { return ++last_id; }
    ///   |                                                            ^^
    ///   |
    ///  ::: example.c:3:46
    ///   |
    /// 3 | int are_distinct(void) { return next_id() != next_id(); }
    ///   |                                              ------- the optimiser deleted this code as a result
    ///   |
    ///   = note: in `next_id`
    ///   = note: the optimiser merges its calls, and deletes those whose result is unused
    ///   = note: caused by the pass `early-cse`
    ///   = help: remove the attribute from every declaration
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. The two calls become one, and this program exits with 1.
    ///
    /// `main.c`:
    /// ```c
    /// int are_distinct(void);
    /// int main(void) { return !are_distinct(); }
    /// ```
    /// ```sh
    /// clang main.c example.o && ./a.out
    /// ```
    ///
    /// ## Fix
    ///
    /// Remove the attribute, from every declaration.
    ///
    /// ```diff
    /// -__attribute__((pure, noinline)) int next_id(void) { return ++last_id; }
    /// +__attribute__((noinline)) int next_id(void) { return ++last_id; }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Function Attributes](https://llvm.org/docs/LangRef.html#fnattrs)
    "ub-pure-write", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, _: SourceLanguage) -> Option<Finding> {
    (fault.kind == FaultKind::PureWrite).then(|| {
        let target = fault.object.as_deref().unwrap_or("its caller's memory");
        finding(fault, format!("this function is declared `pure` or `const`, but it writes to {target}"))
            .note("the optimiser merges its calls, and deletes those whose result is unused")
            .help("remove the attribute from every declaration")
    })
}
