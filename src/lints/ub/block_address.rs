use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// The address of a label is called or read, or an `indirectbr` goes to something that is no label.
    ///
    /// The address of a label is good only for a branch within its own function, and only such an address
    /// is good for that. The optimiser takes any other use for unreachable, and deletes the code around it.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// declare void @handler()
    /// define void @dispatch() {
    ///   indirectbr ptr @handler, [label %done]
    /// done:
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    /// ```text
    /// example.ll: warning: this indirect branch cannot go to any label of its function [ub-block-address]
    ///  |
    ///  | indirectbr ptr @handler, [label %done]
    ///  |
    ///  = note: in `dispatch`
    ///  = help: call only functions, and branch only to the labels of the same function
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed, unless you run LLVM's own Lint.
    /// ```sh
    /// opt -passes=lint -disable-output example.ll
    /// ```
    /// ```text
    /// Undefined behavior: Branch to non-blockaddress
    /// ```
    ///
    /// ## Fix
    ///
    /// Call a function, and use `goto *` only with the address of a label in the same function.
    ///
    /// ```diff
    /// -  indirectbr ptr @handler, [label %done]
    /// +  call void @handler()
    /// +  br label %done
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Addresses of Basic Blocks](https://llvm.org/docs/LangRef.html#blockaddress)
    "ub-block-address", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, _: SourceLanguage) -> Option<Finding> {
    let message = match fault.kind {
        FaultKind::BlockAddressUse { is_call: true } => "this calls the address of a label",
        FaultKind::BlockAddressUse { is_call: false } => "this reads from the address of a label",
        FaultKind::BranchToNoBlock => "this indirect branch cannot go to any label of its function",
        _ => return None,
    };
    Some(
        finding(fault, message)
            .help("call only functions, and branch only to the labels of the same function"),
    )
}
