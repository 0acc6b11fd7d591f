use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::lints::spelling::rust_or;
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
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:3:11: warning: this loop no longer waits, because nothing in it changes `transfer_done` [ub-deleted-loop]
    ///   |
    /// 3 |   while (!transfer_done) {}
    ///   |           ^^^^^^^^^^^^^
    ///   |
    ///   = note: in `wait_for_transfer`
    ///   = note: caused by the pass `loop-deletion`
    ///   = help: if a thread, a device or a signal handler is to end it, make what it reads atomic or `volatile`
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. The function returns though the transfer has not ended, and this program exits
    /// with 1.
    ///
    /// `main.c`:
    /// ```c
    /// #include <pthread.h>
    /// #include <unistd.h>
    /// extern _Atomic int transfer_done;
    /// void wait_for_transfer(void);
    /// void *device(void *none) { usleep(200000); transfer_done = 1; return none; }
    /// int main(void) {
    ///   pthread_create(&(pthread_t){0}, 0, device, 0);
    ///   wait_for_transfer();
    ///   return !transfer_done;
    /// }
    /// ```
    /// ```sh
    /// clang main.c example.o && ./a.out
    /// ```
    ///
    /// ## Fix
    ///
    /// Make the variable atomic, or `volatile` if a device or a signal handler sets it. To stop for good, write `for (;;) {}`.
    ///
    /// ```diff
    /// -int transfer_done;
    /// +_Atomic int transfer_done;
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Function Attributes](https://llvm.org/docs/LangRef.html#fnattrs)
    /// - [`LoopDeletion.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Transforms/Scalar/LoopDeletion.cpp), the pass that removes such a loop
    "ub-deleted-loop", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, language: SourceLanguage) -> Option<Finding> {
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
            rust_or(
                language,
                "correct its condition",
                "correct its condition; to stop for good, write `for (;;) {}`",
            ),
        ),
        _ => return None,
    };
    Some(finding(fault, message).help(help))
}
