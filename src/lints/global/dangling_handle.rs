use crate::analysis::ModuleContext;
use crate::analysis::watch::{DanglingHandle, Watch};
use crate::backend::Erasures;
use crate::lints::Findings;
use crate::llvm::quoted;
use crate::model::{BlameMethod, Finding};

lint! {
    /// An asserting value handle on a global that a pass erases, or that the backend is about to erase.
    ///
    /// The IR is valid, but some C++ code holds an `AssertingVH` to the global. An LLVM with
    /// assertions aborts when the global goes; any other is left with a dangling pointer. A handle
    /// that a callback releases in time is no fault.
    ///
    /// The global may be a variable, a function, an alias or an ifunc, and the handle may be a key
    /// in an analysis's map.
    ///
    /// An erasure is reported at once. The forecast is made by `-passes=irlint`, and just before
    /// code generation in llc and clang; it runs the backend in a child process, and only if some
    /// global has such a handle.
    ///
    /// A release build of LLVM compiles `AssertingVH` to a bare pointer, which nothing can see.
    /// There, turn on `global-backend-erased` to learn which globals not to keep pointers to.
    ///
    /// ## Example
    ///
    /// `libfaulty.so` is the plugin in `ir-tests/faulty`; its `hold` pass keeps such a handle.
    ///
    /// `device.ll`:
    /// ```llvm
    /// target triple = "nvptx64-nvidia-cuda"
    /// @grid_decl_tgt_ref_ptr = weak global ptr null
    /// ```
    /// ```sh
    /// opt -load-pass-plugin "$(irlint --print-plugin)" -load-pass-plugin ./libfaulty.so \
    ///   -passes='hold<grid_decl_tgt_ref_ptr>,irlint' -disable-output device.ll
    /// ```
    /// ```text
    /// device.ll: error: the backend will erase `grid_decl_tgt_ref_ptr`, and an asserting value handle points at it [global-dangling-handle]
    ///  |
    ///  = note: caused by the pass `generic-to-nvvm`
    ///  = help: release the handle before this pass runs, or hold a `WeakTrackingVH` instead
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// An LLVM that was built with assertions aborts. Any other goes on with a pointer to freed memory.
    /// ```text
    /// An asserting value handle still pointed to this value!
    /// ```
    ///
    /// ## Fix
    ///
    /// Release the handle before the passes run, or hold a `WeakTrackingVH`, which follows a replacement
    /// and becomes null on an erasure. Here a callback releases it in time.
    ///
    /// ```diff
    /// -  -passes='hold<grid_decl_tgt_ref_ptr>,irlint' -disable-output device.ll
    /// +  -passes='hold-guarded<grid_decl_tgt_ref_ptr>,irlint' -disable-output device.ll
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`Value.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/IR/Value.cpp), which aborts on such a handle
    "global-dangling-handle", Error, [DanglingHandle(describe), Handles(check_forecast)]
}

const HELP: &str = "release the handle before this pass runs, or hold a `WeakTrackingVH` instead";

fn describe(watch: &Watch, event: &DanglingHandle) -> Finding {
    Finding::new(format!(
        "{} was erased while an asserting value handle still pointed at it",
        quoted(&event.name)
    ))
    .symbol(&event.name)
    .blame(Some(watch.name(event.pass)))
    .help(HELP)
}

fn check_forecast(cx: &ModuleContext, findings: &mut Findings) {
    if !cx.module.globals().any(|global| global.has_asserting_handle()) {
        return;
    }
    for &(global, ref erasure) in cx.get::<Erasures>().iter().filter(|(_, erasure)| erasure.is_asserted) {
        findings.add(
            Finding::new(format!(
                "the backend will erase {}, and an asserting value handle points at it",
                quoted(&global.name())
            ))
            .symbol(global.name())
            .at(cx.site_of(global))
            .blame(erasure.pass.clone())
            .blame_by(BlameMethod::Known)
            .help(HELP),
        );
    }
}
