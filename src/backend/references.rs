//! Tells the symbols that a backend adds from those that the code names, or the linker makes.

use super::{Backend, Probe};
use crate::analysis::ModuleContext;
use crate::llvm::{Function, Instruction, Triple, is_runtime_name};

/// Symbols that the linker or the loader itself defines.
const LINKER_SYMBOLS: [&str; 14] = [
    "_GLOBAL_OFFSET_TABLE_",
    ".TOC.",
    "_gp_disp",
    "__gnu_local_gp",
    "_TLS_MODULE_BASE_",
    "__ImageBase",
    "__tls_size",
    "__tls_align",
    "__stack_pointer",
    "__indirect_function_table",
    "__memory_base",
    "__tls_base",
    "__table_base",
    "__bpf_trap",
];

/// False for the names of irlint's own probes, and for what the linker defines or does away with.
pub fn is_needed_from_library(triple: &Triple, symbol: &str) -> bool {
    // In an executable, these linkers turn the call into an offset from the thread pointer.
    let is_relaxed = symbol.ends_with("__tls_get_addr")
        && matches!(triple.intrinsic_prefix, "x86" | "ppc" | "sparc" | "hexagon")
        || symbol == "__tls_get_offset";
    !is_relaxed && !LINKER_SYMBOLS.contains(&symbol) && !symbol.contains("irlint_")
}

/// Whether an undefined symbol of the whole module must be the backend's own doing.
pub(super) fn is_added_by_backend(cx: &ModuleContext, symbol: &str) -> bool {
    let was_given = |name: &str| match cx.backend_run() {
        Some(run) => run.was_given(name),
        None => cx.module.global(name).is_some(),
    };
    let mut texts = Backend::of(cx).assembly_texts();
    !is_form_of_global(symbol, was_given) && !texts.any(|text| !text.is_empty() && may_name(&text, symbol))
}

/// Assembly can build a name from an operand or a macro, but hardly that of a runtime function.
fn may_name(text: &str, symbol: &str) -> bool {
    text.contains(symbol) || !is_runtime_name(symbol)
}

/// Whether the symbol is an ordinary function or variable that the probed code names.
pub(super) fn is_own_reference(function: Function, probe: Probe, symbol: &str) -> bool {
    let names_globals = matches!(probe, Probe::InContext(_))
        || probe.instruction().is_some_and(|at| {
            at.inline_assembly().is_some()
                || at.inputs().any(|input| input.as_global().is_some_and(|global| global.is_thread_local()))
        });
    names_globals && is_named_in_ir(function, symbol)
}

/// Whether the symbol is a global of the module, perhaps decorated as in `__imp_f` or `__emutls_v.x`.
pub(super) fn is_form_of_global(symbol: &str, is_global: impl Fn(&str) -> bool) -> bool {
    let bare =
        symbol.trim_start_matches("_imp_").trim_start_matches("__imp_").trim_start_matches(['#', '.', '@']);
    let bare = bare.strip_prefix("__emutls_v.").unwrap_or(bare);
    let undecorated = bare.split('@').next().unwrap_or(bare);
    let forms = [
        symbol.to_owned(),
        bare.to_owned(),
        undecorated.to_owned(),
        bare.trim_start_matches('_').to_owned(),
        format!("\u{1}{symbol}"),
        format!("\u{1}_{symbol}"),
    ];
    symbol.starts_with("__unnamed_") || forms.iter().any(|name| is_global(name))
}

/// Whether the function's own code may be what refers to the symbol.
pub(super) fn is_named_in_ir(function: Function, symbol: &str) -> bool {
    let module = function.module();
    let may_name = |text: &str| may_name(text, symbol) || module.assembly().contains(symbol);
    is_form_of_global(symbol, |name| module.global(name).is_some())
        || function
            .instructions()
            .filter_map(Instruction::inline_assembly)
            .any(|assembly| may_name(&assembly.template))
}
