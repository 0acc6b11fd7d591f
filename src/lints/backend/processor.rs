use crate::analysis::ModuleContext;
use crate::backend::{Backend, ProcessorCheck};
use crate::lints::Findings;
use crate::llvm::quoted;
use crate::model::{BlameMethod, Finding};

lint! {
    /// A processor that this LLVM does not know, or that the target refuses with these features.
    ///
    /// Bitcode from an older compiler may name a GPU that LLVM has since dropped, and a build that
    /// mixes its flags may ask for a 32-bit processor on a 64-bit target. Nearly every function
    /// then fails, so this is the module's one finding about the backend.
    ///
    /// For a name that it does not know, LLVM falls back on a processor with next to no features.
    /// That is a warning, unless the backend fails on the module within two seconds.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "x86_64-unknown-linux-gnu"
    /// define void @start() "target-cpu"="pentium2" {
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    /// ```text
    /// example.ll: error: the backend for x86_64-unknown-linux-gnu compiles nothing for the processor `pentium2` [backend-processor]
    ///  |
    ///  = note: in `start`
    ///  = note: LLVM: 64-bit code requested on a subtarget that doesn't support it!
    ///  = help: compile for a processor that `llc -mcpu=help` lists, with the features that the triple and the ABI need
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
    /// LLVM ERROR: 64-bit code requested on a subtarget that doesn't support it!
    /// ```
    ///
    /// ## Fix
    ///
    /// Compile for a processor that `llc -mcpu=help` lists for the target, and that has what the
    /// triple and the ABI need.
    ///
    /// ```diff
    /// -define void @start() "target-cpu"="pentium2" {
    /// +define void @start() "target-cpu"="x86-64" {
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`X86Subtarget.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Target/X86/X86Subtarget.cpp), which refuses the processor
    "backend-processor", Error, [Final(check)]
}

fn check(cx: &ModuleContext, findings: &mut Findings) {
    let Some(fault) = cx.get::<ProcessorCheck>() else { return };
    let (subtarget, triple) = (&fault.subtarget, &cx.triple().text);
    let default = Backend::of(cx).processor();
    let cpu = if subtarget.cpu.is_empty() { default.cpu } else { &subtarget.cpu };
    let message = match (fault.is_known, cpu) {
        (false, _) => format!("this LLVM has no processor {} for {triple}", quoted(cpu)),
        (true, "") => format!("the backend for {triple} compiles nothing for its default processor"),
        (true, _) => format!("the backend for {triple} compiles nothing for the processor {}", quoted(cpu)),
    };
    let mut finding = Finding::new(message)
        .symbol(subtarget.function.name())
        .at(cx.site_of(*subtarget.function))
        .blame_by(BlameMethod::Known)
        .help("compile for a processor that `llc -mcpu=help` lists, with the features that the triple and the ABI need");
    let features = [&subtarget.features, default.added_features].join(",");
    if fault.is_known && features != "," {
        finding = finding.note(format!("the features are `{}`", features.trim_matches(',')));
    }
    findings.add(match &fault.rejection {
        Some(reason) => {
            let functions = cx.module.functions().filter(|function| function.is_emitted());
            finding.note(format!("LLVM: {reason}")).fails_in(functions.map(|function| function.name()))
        }
        None => finding.uncertain().note("LLVM falls back on a processor with next to no features"),
    });
}
