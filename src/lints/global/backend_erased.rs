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
    /// ```text
    /// device.ll: warning: the backend will erase `counter`, so a pointer kept to it will dangle [global-backend-erased]
    ///  |
    ///  = note: caused by the pass `generic-to-nvvm`
    ///  = help: keep its name or a `WeakTrackingVH` across code generation, not a pointer
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. The program that embeds LLVM reads freed memory, which only a sanitizer or a
    /// later crash shows.
    ///
    /// ## Fix
    ///
    /// Keep the global's name or a `WeakTrackingVH` across code generation, not a pointer. Or give the
    /// backend no reason to replace the global, as here.
    ///
    /// ```diff
    /// -@counter = global i32 0
    /// +@counter = addrspace(1) global i32 0
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`NVPTXGenericToNVVM.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Target/NVPTX/NVPTXGenericToNVVM.cpp), which erases each variable that it moves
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
