use crate::analysis::ModuleContext;
use crate::backend::Erasures;
use crate::lints::Findings;
use crate::llvm::quoted;
use crate::model::{BlameMethod, Finding};

lint! {
    /// A global that the backend will erase or rebuild, so that a pointer kept to it will dangle.
    ///
    /// Some backends replace globals as a matter of course: NVPTX moves variables to another
    /// address space, AMDGPU packs work-group memory into one, GlobalMerge joins small variables.
    /// A front end or a JIT that keeps a `GlobalValue *` across code generation then reads freed
    /// memory. The object file is right, so this is off by default.
    ///
    /// The lint runs the whole backend once more, in a child process, at the pipeline's
    /// optimisation level, or at `-O2` without one.
    ///
    /// ## Example
    ///
    /// `device.ll`:
    /// ```llvm
    /// target triple = "nvptx64-nvidia-cuda"
    /// @counter = global i32 0
    /// ```
    /// ```sh
    /// irlint -W global-backend-erased device.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Keep the global's name or a `WeakTrackingVH`, not a pointer.
    "global-backend-erased", Allow, [Module(check)]
}

fn check(cx: &ModuleContext, findings: &mut Findings) {
    for &(global, ref erasure) in cx
        .get::<Erasures>()
        .iter()
        .filter(|(global, _)| !global.as_function().is_some_and(|function| function.is_intrinsic()))
    {
        findings.add(
            Finding::new(format!(
                "the backend will erase {}, so a pointer kept to it will dangle",
                quoted(&global.name())
            ))
            .symbol(global.name())
            .at(cx.site_of(global))
            .blame(erasure.pass.clone())
            .blame_by(BlameMethod::Known)
            .help("keep its name or a `WeakTrackingVH` across code generation, not a pointer"),
        );
    }
}
