use super::wording::finding;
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
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Remove the attribute, from every declaration.
    "ub-pure-write", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
    (fault.kind == FaultKind::PureWrite).then(|| {
        let target = fault.object.as_deref().unwrap_or("its caller's memory");
        finding(fault, format!("this function is declared `pure` or `const`, but it writes to {target}"))
            .note("the optimiser merges its calls, and deletes those whose result is unused")
            .help("remove the attribute from every declaration")
    })
}
