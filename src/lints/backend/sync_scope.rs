use super::processor;
use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::Topic;
use crate::model::Finding;

lint! {
    /// A synchronisation scope that the target does not know.
    ///
    /// Scopes are plain strings, so the Verifier accepts any, and the backend stops at one that it does not
    /// know. Each GPU has its own names: NVPTX's `block` and `device` are AMDGPU's `workgroup` and `agent`.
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
    /// ```text
    /// example.ll: error: gfx90a has no synchronisation scope "device" [backend-sync-scope]
    ///  |
    ///  | %old = atomicrmw add ptr addrspace(1) %total, i32 1 syncscope("device") monotonic, align 4
    ///  |
    ///  = note: in `count`
    ///  = note: LLVM: Unsupported non-inclusive atomic synchronization scope
    ///  = help: use this target's name for the scope, or leave it out to synchronise the whole system
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc -mcpu=gfx90a example.ll
    /// ```
    /// ```text
    /// Unsupported non-inclusive atomic synchronization scope
    /// ```
    ///
    /// ## Fix
    ///
    /// Use the target's own name. No scope at all means the whole system, which is always correct.
    ///
    /// ```diff
    /// -  %old = atomicrmw add ptr addrspace(1) %total, i32 1 syncscope("device") monotonic
    /// +  %old = atomicrmw add ptr addrspace(1) %total, i32 1 syncscope("agent") monotonic
    /// ```
    ///
    /// ## Sources
    ///
    /// - [AMDGPU's user guide, Memory Scopes](https://llvm.org/docs/AMDGPUUsage.html#amdgpu-memory-scopes)
    "backend-sync-scope", Error, [Rejection(Rank::Limit, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    let scope = rejection.instruction()?.sync_scope();
    (!scope.is_empty() && rejection.diagnostic.mentions(Topic::SyncScope)).then(|| {
        Finding::new(format!("{} has no synchronisation scope \"{scope}\"", processor(cx, rejection)))
            .help("use this target's name for the scope, or leave it out to synchronise the whole system")
    })
}
