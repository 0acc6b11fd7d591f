use crate::analysis::ModuleContext;
use crate::backend::Probe;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::{DiagnosticKind, Topic, quoted};
use crate::model::Finding;

lint! {
    /// A stack frame larger than the target allows.
    ///
    /// BPF allows 512 bytes of stack, and AMDGPU has a limit too. The backend stops the compile at a
    /// function that needs more.
    ///
    /// Variables whose lifetimes do not overlap share their space, so a function whose variables come near
    /// the limit is compiled to find out. A frame that is mostly spilled registers shows only where the
    /// backend runs: in a host, or under `--confirm`.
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
    /// ```text
    /// example.ll: error: the stack frame of `inspect` is too large for bpfel [backend-frame-size]
    ///  |
    ///  = note: in `inspect`
    ///  = note: LLVM: Looks like the BPF stack limit is exceeded. Please move large on stack variables into BPF per-cpu array map. For non-kernel uses, the stack can be increased using -mllvm -bpf-stack-size.
    ///  = help: move the large variables off the stack, or give them scopes that do not overlap
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc example.ll
    /// ```
    /// ```text
    /// Looks like the BPF stack limit is exceeded.
    /// ```
    ///
    /// ## Fix
    ///
    /// Move the large variables off the stack. On BPF, a per-CPU array map is the usual place, and a global
    /// variable will do if the program never runs twice at once.
    ///
    /// ```diff
    /// +@path = global [600 x i8] zeroinitializer
    ///  define void @inspect() {
    /// -  %path = alloca [600 x i8]
    /// -  call void @fill(ptr %path)
    /// +  call void @fill(ptr @path)
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`BPFRegisterInfo.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Target/BPF/BPFRegisterInfo.cpp), which holds the limit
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
