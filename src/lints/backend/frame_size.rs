use crate::analysis::ModuleContext;
use crate::backend::Probe;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::{DiagnosticKind, Topic, quoted};
use crate::model::Finding;

lint! {
    /// A stack frame larger than the target allows.
    ///
    /// BPF allows 512 bytes, and AMDGPU has a limit too. Variables whose lifetimes do not overlap share
    /// their space, so a function whose variables come near the limit is compiled to find out. A frame
    /// that is mostly spilled registers shows only where the backend runs: in a host, or under `--confirm`.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "bpfel"
    /// declare void @fill(ptr)
    /// define void @inspect() {
    ///   %path = alloca [600 x i8]
    ///   call void @fill(ptr %path)
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Move the large variables off the stack: on BPF, into a per-CPU array map.
    "backend-frame-size", Error, [Rejection(Rank::Construct, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    let Probe::Frame(function, 1..) = rejection.probe else { return None };
    let diagnostic = &rejection.diagnostic;
    (diagnostic.kind == DiagnosticKind::ResourceLimit || diagnostic.mentions(Topic::Stack)).then(|| {
        Finding::new(format!(
            "the stack frame of {} is too large for {}",
            quoted(&function.name()),
            cx.triple().text
        ))
        .help("move the large variables off the stack, or give them scopes that do not overlap")
    })
}
