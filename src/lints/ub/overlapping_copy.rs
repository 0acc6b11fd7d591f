use super::wording::finding;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::lints::bytes;
use crate::model::Finding;

lint! {
    /// A `memcpy` whose source and destination overlap.
    ///
    /// The backend and the C library copy in any order, so some bytes are read after they have been overwritten. A copy
    /// from an address to the same address is no fault: LLVM allows it, and clang emits it for `a = a`.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// #include <string.h>
    /// int history[25];
    /// void drop_oldest(void) { memcpy(history, history + 1, 24 * sizeof(int)); }
    /// ```
    /// ```sh
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Use `memmove`.
    "ub-overlapping-copy", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
    let FaultKind::OverlappingCopy { bytes: size, distance } = fault.kind else { return None };
    let place = fault.object.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    let message =
        format!("this `memcpy` of {} has its two sides only {} apart{place}", bytes(size), bytes(distance));
    Some(finding(fault, message).help("use `memmove`"))
}
