//! Tells the symbols that a backend adds from those that the code names, or the linker makes.

use super::Probe;
use crate::llvm::{Function, Instruction, is_runtime_name};

/// Symbols that the linker or the loader itself defines, or removes the need for.
pub(super) const LINKER_SYMBOLS: [&str; 14] = [
    "_GLOBAL_OFFSET_TABLE_",
    ".TOC.",
    "_gp_disp",
    "__gnu_local_gp",
    "_TLS_MODULE_BASE_",
    "__ImageBase",
    "__tls_get_addr",
    "___tls_get_addr",
    "__stack_pointer",
    "__indirect_function_table",
    "__memory_base",
    "__tls_base",
    "__table_base",
    "__bpf_trap",
];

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
fn is_named_in_module(function: Function, symbol: &str) -> bool {
    let module = function.module();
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
    symbol.starts_with("__unnamed_") || forms.iter().any(|name| module.global(name).is_some())
}

/// Whether the function's own code may be what refers to the symbol.
pub(super) fn is_named_in_ir(function: Function, symbol: &str) -> bool {
    // Assembly can build a name from an operand or a macro, but hardly that of a runtime function.
    let may_name = |text: &str| {
        !is_runtime_name(symbol) || text.contains(symbol) || function.module().assembly().contains(symbol)
    };
    is_named_in_module(function, symbol)
        || function
            .instructions()
            .filter_map(Instruction::inline_assembly)
            .any(|assembly| may_name(&assembly.template))
}
