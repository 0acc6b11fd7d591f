use super::wording::finding;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// An element is read or set at an index that its vector does not have.
    ///
    /// The result is `poison`, and the optimiser deletes the stores and the branches that use it.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// typedef int vector __attribute__((vector_size(16)));
    /// int last(vector values) { return values[4]; }
    /// ```
    /// ```sh
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Count the elements from 0.
    "ub-vector-index", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
    let FaultKind::VectorIndex { index, lanes } = fault.kind else { return None };
    let message = format!("this uses the index {index} in a vector of {lanes} elements");
    Some(finding(fault, message).help(format!("keep the index between 0 and {}", lanes - 1)))
}
