use super::wording::finding;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// The address of a local variable is returned, or passed to a call that is marked `tail`.
    ///
    /// The variable is gone by the time that the address is used, so the optimiser deletes the stores that would have
    /// filled it. An address that is returned as an integer is no fault, and nor is an argument that is passed `byval`.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// char *digit(int n) {
    ///   char text[2], *result = text;
    ///   text[0] = '0' + n;
    ///   text[1] = 0;
    ///   return result;
    /// }
    /// ```
    /// ```sh
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Let the caller pass the memory in, or allocate it. A pass must not mark a call `tail` if the callee may use its
    /// caller's frame.
    "ub-stack-address", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
    let local = fault
        .object
        .as_ref()
        .map_or("a local variable".to_owned(), |name| format!("the local variable {name}"));
    let (message, help) = match fault.kind {
        FaultKind::ReturnedLocal => (
            format!("this returns the address of {local}"),
            "let the caller pass the memory in, or allocate it",
        ),
        FaultKind::TailCalledLocal => {
            (format!("this tail call is passed the address of {local}"), "do not make it a tail call")
        }
        _ => return None,
    };
    Some(finding(fault, message).help(help))
}
