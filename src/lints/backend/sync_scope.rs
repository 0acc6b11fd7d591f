use super::{processor, report_rejections};
use crate::backend::Cause;
use crate::lints::Findings;
use crate::report::Finding;
use crate::subject::Subject;

lint! {
    /// A synchronisation scope that the target does not know.
    ///
    /// Scopes are plain strings, and each GPU has its own: NVPTX's `block` and `device` are
    /// AMDGPU's `workgroup` and `agent`.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "amdgcn-amd-amdhsa"
    /// define amdgpu_kernel void @count(ptr addrspace(1) %total) {
    ///   %old = atomicrmw add ptr addrspace(1) %total, i32 1 syncscope("device") monotonic
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint --mcpu=gfx90a example.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Use the target's own name. No scope at all means the whole system, which is always correct.
    "backend-sync-scope", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        let Cause::SyncScope(scope) = &rejection.cause else { return None };
        let message = format!("{} has no synchronisation scope \"{scope}\"", processor(subject, rejection));
        Some(
            Finding::new(message).help(
                "use this target's name for the scope, or leave it out to synchronise the whole system",
            ),
        )
    });
}
