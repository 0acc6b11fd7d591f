use crate::analysis::ModuleContext;
use crate::analysis::watch::Watch;
use crate::lints::Findings;
use crate::lints::spelling::rust_or;
use crate::llvm::quoted;
use crate::model::{BlameMethod, Finding, Site};

lint! {
    /// A pass added a call that the function's `no-builtins` or `no-builtin-X` forbids.
    ///
    /// `-fno-builtin` and `-ffreestanding` promise that the optimiser adds no library calls, and a
    /// kernel or a C library depends on it. This lint needs a pipeline to watch.
    ///
    /// A call that the programmer wrote is not reported when it is inlined, cloned or made direct,
    /// nor is one that arrives by inlining a function without the attribute. Intrinsics such as
    /// `llvm.memcpy` are allowed; `libcall-unavailable` says whether they become calls.
    ///
    /// ## Example
    ///
    /// `libfaulty.so` is the plugin in `ir-tests/faulty`; its `add-call` pass asks no questions.
    ///
    /// `length.ll`:
    /// ```llvm
    /// define void @measure(ptr %text) "no-builtins" {
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint --load-pass-plugin=./libfaulty.so --passes='function(add-call<strlen>)' length.ll
    /// ```
    /// ```text
    /// length.ll: error: a call to `strlen` was added to `measure`, although its "no-builtins" forbids that [libcall-forbidden]
    ///  |
    ///  | %1 = call i64 @strlen(ptr %text)
    ///  |
    ///  = note: in `measure`
    ///  = note: caused by the pass `faulty`
    ///  = help: make `faulty` check `isLibFuncEmittable` first; until then, mark this function `__attribute__((optnone))`
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed until the link, which fails with "undefined symbol: strlen" if there is no C
    /// library.
    ///
    /// ## Fix
    ///
    /// The pass must ask `isLibFuncEmittable` with the function's own `TargetLibraryInfo` before it changes
    /// anything. Until it does, `__attribute__((optnone))` keeps it off the function, unless it is a required
    /// pass, as this one is. If the program does have the function, the attribute can go.
    ///
    /// ```diff
    /// -define void @measure(ptr %text) "no-builtins" {
    /// +define void @measure(ptr %text) {
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`BuildLibCalls.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Transforms/Utils/BuildLibCalls.cpp), which defines `isLibFuncEmittable`
    "libcall-forbidden", Error, [History(check)]
}

fn check(cx: &ModuleContext, history: &Watch, findings: &mut Findings) {
    for call in history.added_calls().iter() {
        let Some(attribute) = &call.forbidden_by else { continue };
        let pass = history.name(call.pass);
        let mut instructions =
            cx.module.function(&call.caller).into_iter().flat_map(|caller| caller.instructions());
        let survivor = instructions.find(|at| {
            at.callee().is_some_and(|callee| callee.is_named(&call.callee)) && history.author(*at).is_some()
        });
        let instruction = survivor.and_then(|at| cx.site(at).instruction);
        let (callee, caller) = (&call.callee, quoted(&call.caller));
        let message =
            format!("a call to `{callee}` was added to {caller}, although its \"{attribute}\" forbids that");
        let meanwhile = rust_or(
            cx.language(),
            "compile this crate with `-Copt-level=0`",
            "mark this function `__attribute__((optnone))`",
        );
        let help = format!("make `{pass}` check `isLibFuncEmittable` first; until then, {meanwhile}");
        let site = Site {
            position: call.position.clone(),
            function: Some(call.caller.clone()),
            instruction,
            ..Site::default()
        };
        findings.add(
            Finding::new(message)
                .symbol(callee)
                .at(site)
                .help(help)
                .blame(Some(pass))
                .blame_by(BlameMethod::Known),
        );
    }
}
