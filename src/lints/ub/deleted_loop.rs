use super::wording::finding;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// A pass has removed a loop that has no effect, and that ends at once or never.
    ///
    /// A loop that waits for a plain variable to change is such a loop, since nothing in it could change the variable.
    /// Afterwards the program does not wait, or waits for ever. A loop that cannot end is removed too, and the code
    /// then runs on into whatever follows. C keeps a loop whose condition is a constant, and so does C++ if its body is
    /// empty. The lint is silent for those.
    ///
    /// A build without threads may replace the wait on a condition variable with a stub, in a loop that never runs. So a loop
    /// that discards an address, or passes one to a function that does nothing, is not reported. A stub that leaves no code at
    /// all cannot be told from an empty body.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// int transfer_done;
    /// void wait_for_transfer(void) {
    ///   while (!transfer_done) {}
    /// }
    /// ```
    /// ```sh
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Make the variable atomic, or `volatile` if a device or a signal handler sets it. To stop for good, write `for (;;) {}`.
    "ub-deleted-loop", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
    let (message, help) = match fault.kind {
        FaultKind::WaitLoop => (
            format!(
                "this loop no longer waits, because nothing in it changes {}",
                fault.object.as_deref().unwrap_or("its condition")
            ),
            "if a thread, a device or a signal handler is to end it, make what it reads atomic or `volatile`",
        ),
        FaultKind::EndlessLoop => (
            "this loop was deleted, because it has no effect and cannot end once it has begun".to_owned(),
            "correct its condition; to stop for good, write `for (;;) {}`",
        ),
        _ => return None,
    };
    Some(finding(fault, message).help(help))
}
