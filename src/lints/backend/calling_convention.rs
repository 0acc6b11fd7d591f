use super::is_unusual;
use crate::analysis::ModuleContext;
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::{Topic, quoted};
use crate::model::Finding;

lint! {
    /// A calling convention, or a variadic function, that the target does not have.
    ///
    /// The Verifier accepts every convention under every triple. The backend then has no rule for where the
    /// arguments go, and stops the compile.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "wasm32-unknown-unknown"
    /// define x86_stdcallcc void @callback() {
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    /// ```text
    /// example.ll: error: wasm32-unknown-unknown does not have the calling convention of `callback` [backend-calling-convention]
    ///  |
    ///  = note: in `callback`
    ///  = note: LLVM: WebAssembly doesn't support non-C calling conventions
    ///  = help: use the C calling convention on this target, with a fixed list of parameters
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
    /// WebAssembly doesn't support non-C calling conventions
    /// ```
    ///
    /// ## Fix
    ///
    /// Use the C convention on this target, with a fixed list of parameters.
    ///
    /// ```diff
    /// -define x86_stdcallcc void @callback() {
    /// +define void @callback() {
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Calling Conventions](https://llvm.org/docs/LangRef.html#callingconv)
    "backend-calling-convention", Error, [Rejection(Rank::Lowering, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    const C: u32 = 0;
    let ((signature, convention), diagnostic) = (rejection.signature()?, &rejection.diagnostic);
    // Unless LLVM says otherwise, an unusual type is the likelier cause.
    let is_foreign = convention != C
        && (diagnostic.mentions(Topic::CallingConvention) || !signature.parts().into_iter().any(is_unusual));
    (is_foreign || (signature.is_variadic() && diagnostic.mentions(Topic::Variadic))).then(|| {
        Finding::new(format!(
            "{} does not have the calling convention of {}",
            cx.triple().text,
            quoted(&rejection.name())
        ))
        .help("use the C calling convention on this target, with a fixed list of parameters")
    })
}
