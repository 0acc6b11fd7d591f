use super::processor;
use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::Topic;
use crate::model::Finding;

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
    "backend-sync-scope", Error, [Rejection(Rank::Limit, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    let scope = rejection.instruction()?.sync_scope();
    (!scope.is_empty() && rejection.diagnostic.mentions(Topic::SyncScope)).then(|| {
        Finding::new(format!("{} has no synchronisation scope \"{scope}\"", processor(cx, rejection)))
            .help("use this target's name for the scope, or leave it out to synchronise the whole system")
    })
}
