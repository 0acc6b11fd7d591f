use super::wording::finding;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// The address of a label is called or read, or an `indirectbr` goes to something that is no label.
    ///
    /// Such an address is good only for a branch within its own function, and only such an address is good for that.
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
    ///
    /// ## Fix
    ///
    /// Call a function, and use `goto *` only with the address of a label in the same function.
    "ub-block-address", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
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
