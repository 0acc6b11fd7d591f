use super::processor;
use crate::analysis::{ModuleContext, SourceLanguage};
use crate::backend::{Backend, Rejection, Remedy};
use crate::lints::Rank;
use crate::llvm::quoted;
use crate::model::Finding;

lint! {
    /// An intrinsic that the function's processor and features cannot lower.
    ///
    /// Instruction selection stops the compile, and says neither which feature it lacks nor where the code
    /// came from. This often follows inlining, when an `alwaysinline` helper that has the feature lands in
    /// a caller that lacks it.
    ///
    /// Features that the processor implies count. To name the missing one, irlint compiles the operation
    /// again with each feature of the target, or for each newer GPU, until the backend takes it.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "x86_64-unknown-linux-gnu"
    /// declare <2 x i64> @llvm.x86.aesni.aesenc(<2 x i64>, <2 x i64>)
    /// define <2 x i64> @mix(<2 x i64> %state, <2 x i64> %key) {
    ///   %next = call <2 x i64> @llvm.x86.aesni.aesenc(<2 x i64> %state, <2 x i64> %key)
    ///   ret <2 x i64> %next
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    /// ```text
    /// example.ll: error: `llvm.x86.aesni.aesenc` needs the feature `aes`, which `mix` lacks on x86_64-unknown-linux-gnu [backend-missing-feature]
    ///  |
    ///  | %next = call <2 x i64> @llvm.x86.aesni.aesenc(<2 x i64> %state, <2 x i64> %key)
    ///  |
    ///  = note: in `mix`
    ///  = note: LLVM: Cannot select: intrinsic %llvm.x86.aesni.aesenc
    ///  = help: compile with `--mattr=+aes`, or give this function `"target-features"="+aes"`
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
    /// LLVM ERROR: Cannot select: intrinsic %llvm.x86.aesni.aesenc
    /// ```
    ///
    /// ## Fix
    ///
    /// Give the function or its file the feature, as the finding's `help` says, or keep the helper from
    /// being inlined. On a GPU, compile for the processor that the finding names.
    ///
    /// ```diff
    /// -define <2 x i64> @mix(<2 x i64> %state, <2 x i64> %key) {
    /// +define <2 x i64> @mix(<2 x i64> %state, <2 x i64> %key) "target-features"="+aes" {
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`SelectionDAGISel.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/CodeGen/SelectionDAG/SelectionDAGISel.cpp), which gives up on the intrinsic
    "backend-missing-feature", Error, [Rejection(Rank::Construct, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    let name = rejection.intrinsic().filter(|intrinsic| intrinsic.is_target_intrinsic())?.name();
    (name.split('.').nth(1) == Some(cx.triple().intrinsic_prefix)).then_some(())?;
    let (function, processor) = (quoted(&rejection.function.name()), processor(cx, rejection));
    let (message, help) = match Backend::of(cx).remedy(rejection, &name) {
        Some(Remedy { cpu: None, feature: Some(feature) }) => (
            format!("`{name}` needs the feature `{feature}`, which {function} lacks on {processor}"),
            turn_on(cx, &feature),
        ),
        Some(Remedy { cpu: Some(cpu), feature }) => {
            let flags = [gpu_flag(cx, &cpu)].into_iter().chain(feature.map(|it| feature_flag(cx, &it)));
            (
                format!("`{name}` needs a feature that {processor} lacks, and {cpu} has"),
                format!("compile with `{}`, or do without it on this GPU", Vec::from_iter(flags).join(" ")),
            )
        }
        _ => (
            format!("`{name}` needs a feature that {function} lacks on {processor}"),
            "compile for a processor that has this operation, and check its constant operands".to_owned(),
        ),
    };
    Some(Finding::new(message).symbol(name).help(help))
}

fn turn_on(cx: &ModuleContext, feature: &str) -> String {
    let attribute = match (cx.language(), cx.triple().intrinsic_prefix) {
        // These take their features only from the target machine.
        (_, "nvvm" | "bpf") | (SourceLanguage::Fortran, _) => None,
        (SourceLanguage::Rust, _) => Some(format!("#[target_feature(enable = \"{feature}\")]")),
        (SourceLanguage::Unknown, _) => Some(format!("\"target-features\"=\"+{feature}\"")),
        (SourceLanguage::C, "x86" | "wasm") => Some(format!("__attribute__((target(\"{feature}\")))")),
        (SourceLanguage::C, "aarch64") => Some(format!("__attribute__((target(\"+{feature}\")))")),
        (SourceLanguage::C, "riscv") => Some(format!("__attribute__((target(\"arch=+{feature}\")))")),
        (SourceLanguage::C, _) => None,
    };
    let for_function = attribute.map(|attribute| format!(", or give this function `{attribute}`"));
    format!("compile with `{}`{}", feature_flag(cx, feature), for_function.unwrap_or_default())
}

/// IR from no known front end gets llc's flag, which irlint takes too.
fn feature_flag(cx: &ModuleContext, feature: &str) -> String {
    match (cx.language(), cx.triple().intrinsic_prefix) {
        (SourceLanguage::Rust, _) => format!("-Ctarget-feature=+{feature}"),
        (SourceLanguage::Unknown, _) => format!("--mattr=+{feature}"),
        (SourceLanguage::Fortran, _) => format!("-Xflang -target-feature -Xflang +{feature}"),
        (SourceLanguage::C, "x86" | "wasm") => format!("-m{feature}"),
        (SourceLanguage::C, "nvvm") => format!("--cuda-feature=+{feature}"),
        (SourceLanguage::C, _) => format!("-Xclang -target-feature -Xclang +{feature}"),
    }
}

fn gpu_flag(cx: &ModuleContext, cpu: &str) -> String {
    match cx.language() {
        SourceLanguage::Rust => format!("-Ctarget-cpu={cpu}"),
        SourceLanguage::Unknown => format!("--mcpu={cpu}"),
        SourceLanguage::C | SourceLanguage::Fortran => format!("--offload-arch={cpu}"),
    }
}
