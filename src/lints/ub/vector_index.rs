use super::wording::finding;
use crate::analysis::SourceLanguage;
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
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:2:34: warning: this uses the index 4 in a vector of 4 elements [ub-vector-index]
    ///   |
    /// 2 | int last(vector values) { return values[4]; }
    ///   |                                  ^^^^^^
    ///   |
    ///   = note: in `last`
    ///   = note: caused by the pass `early-cse`
    ///   = help: keep the index between 0 and 3
    /// ```
    ///
    /// ## Without irlint
    ///
    /// The function returns whatever is in a register, and nothing is printed unless you run LLVM's own
    /// Lint.
    /// ```sh
    /// clang -O2 -Xclang -disable-llvm-passes -w -c -emit-llvm example.c
    /// opt -passes=lint -disable-output example.bc
    /// ```
    /// ```text
    /// Undefined result: extractelement index out of range
    /// ```
    ///
    /// ## Fix
    ///
    /// Count the elements from 0.
    ///
    /// ```diff
    /// -int last(vector values) { return values[4]; }
    /// +int last(vector values) { return values[3]; }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, the `extractelement` instruction](https://llvm.org/docs/LangRef.html#i-extractelement)
    "ub-vector-index", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, _: SourceLanguage) -> Option<Finding> {
    let FaultKind::VectorIndex { index, lanes } = fault.kind else { return None };
    let message = format!("this uses the index {index} in a vector of {lanes} elements");
    Some(finding(fault, message).help(format!("keep the index between 0 and {}", lanes - 1)))
}
