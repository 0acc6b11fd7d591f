//! How to be rid of a call. `ir-tests/libcall/fixes.test` applies each piece of advice.

use crate::analysis::library::is_abi_symbol;
pub(super) use crate::analysis::library::is_memory_function;
use crate::analysis::{HelperKind, SourceLanguage};
use crate::facts::libcalls::{CallOrigin, LibraryCall};
use crate::lints::spelling::no_builtin;
use crate::llvm::quoted;

/// Clang takes `-fno-builtin-X` for these, and silently ignores it for many others, such as `puts`.
const HAS_OWN_FLAG: [&str; 14] = [
    "bcmp", "calloc", "exp2", "fwrite", "ldexp", "memchr", "memcpy", "memmove", "memset", "sincos", "stpcpy",
    "strcpy", "strlen", "wcslen",
];

/// The flag that keeps the optimiser from adding a call of this function.
fn no_builtin_flag(symbol: &str) -> String {
    if HAS_OWN_FLAG.contains(&symbol) { format!("-fno-builtin-{symbol}") } else { "-fno-builtin".to_owned() }
}

/// Whether the runtime's symbol is data. LLVM lists these among its library calls, with no mark on them.
pub(super) fn is_variable(symbol: &str) -> bool {
    const ENDINGS: [&str; 9] = [
        "_chk_guard",
        "_guard_local",
        "_canary_word",
        "_security_cookie",
        "_fltused",
        "_tls_index",
        "_tls_array",
        "_stack_ptr",
        "_dso_handle",
    ];
    ENDINGS.iter().any(|ending| symbol.ends_with(ending))
}

/// What makes the call, for the middle of a sentence.
pub fn cause(call: &LibraryCall) -> String {
    let is_variable = is_variable(&call.symbol);
    match (call.origin, &call.operation) {
        (CallOrigin::Backend, _) if is_variable => {
            let unit = if call.site.function.is_some() { "function" } else { "module" };
            format!("the backend will make this {unit} refer to the variable")
        }
        (CallOrigin::Pass, _) if is_variable => "a pass has added a use of the variable".to_owned(),
        (CallOrigin::Input, _) if is_variable => "this code uses the variable".to_owned(),
        (CallOrigin::Backend, Some(operation)) => {
            format!("the backend will lower `{operation}` to a call to")
        }
        (CallOrigin::Backend, None) if let Some(operation) = operation_behind(&call.symbol) => {
            format!("the backend lowers {operation} to a call to")
        }
        (CallOrigin::FrontEnd, _) if HelperKind::of(&call.symbol) == Some(HelperKind::Atomic) => {
            "the compiler turns an atomic operation that has no instruction into a call to".to_owned()
        }
        (CallOrigin::Backend, None) => {
            let unit = if call.site.function.is_some() { "function" } else { "module" };
            format!("the backend will make this {unit} refer to")
        }
        (CallOrigin::FrontEnd, holder) => {
            format!("the compiler has made {} refer to", quoted(holder.as_deref().unwrap_or_default()))
        }
        (CallOrigin::Pass, _) => "the optimiser has added a call to".to_owned(),
        (CallOrigin::Input, _) => "this code calls".to_owned(),
    }
}

/// For a call that is known only from a relocation.
fn operation_behind(symbol: &str) -> Option<&'static str> {
    Some(match HelperKind::of(symbol) {
        Some(HelperKind::Atomic) => "an atomic operation that has no instruction",
        Some(HelperKind::Half) => "an operation on `_Float16` or `__bf16`",
        Some(HelperKind::LongDouble) => "an operation on `long double` or `__float128`",
        Some(HelperKind::Double) => "an operation on `double`",
        Some(HelperKind::Float) => "an operation on `float`",
        Some(HelperKind::Division128) => "a 128-bit division",
        Some(HelperKind::Division64) => "a 64-bit division",
        None if is_memory_function(symbol) => "a copy or a fill of memory",
        None if symbol.starts_with("__") && (symbol.contains("div") || symbol.contains("mod")) => {
            "a division"
        }
        None => return None,
    })
}

/// How to copy or fill memory without a call.
pub(super) fn write_a_loop(language: SourceLanguage) -> &'static str {
    match language {
        SourceLanguage::Rust => {
            "write it as a loop over bytes and give this crate `#![no_builtins]`; \
             nothing stops this call for a large move, or for `fill`, `copy` and their kin"
        }
        SourceLanguage::Fortran => "move the copy or the fill into a routine in C that loops over bytes",
        SourceLanguage::C | SourceLanguage::Unknown => {
            "write it as a loop over bytes and compile with `-fno-builtin`; \
             no flag or attribute stops this call for a struct copy or a builtin"
        }
    }
}

/// How to keep the compiler from making the call, if there is a way.
pub(super) fn avoid(call: &LibraryCall, language: SourceLanguage) -> Option<String> {
    let symbol = call.symbol.as_str();
    match call.origin {
        CallOrigin::Pass => return no_builtin(language, &no_builtin_flag(symbol)),
        CallOrigin::Backend if is_memory_function(symbol) => return Some(write_a_loop(language).to_owned()),
        // The flags below are clang's.
        _ if matches!(language, SourceLanguage::Rust | SourceLanguage::Fortran) => return None,
        _ => {}
    }
    let flags = match call.origin {
        CallOrigin::Input | CallOrigin::Pass => return None,
        CallOrigin::FrontEnd if symbol.starts_with("__cxa_guard") => "`-fno-threadsafe-statics`",
        CallOrigin::FrontEnd if matches!(symbol, "__dso_handle" | "__cxa_atexit" | "__aeabi_atexit") => {
            "`-fno-c++-static-destructors` if the program never exits"
        }
        CallOrigin::FrontEnd if symbol.starts_with("_ZTVN10__cxxabiv1") => "`-fno-rtti`",
        CallOrigin::FrontEnd => return None,
        CallOrigin::Backend if symbol.starts_with("__stack_chk") || symbol.starts_with("__security_") => {
            "`-fno-stack-protector`"
        }
        CallOrigin::Backend if symbol.contains("chkstk") || symbol == "_alloca" => {
            "`-mno-stack-arg-probe` if the whole stack is always mapped"
        }
        CallOrigin::Backend if symbol.contains("sincos") => {
            "`-fno-builtin`; `-fno-builtin-sincos` does not stop the backend from merging `sin` and `cos`"
        }
        CallOrigin::Backend if symbol.starts_with("__aeabi_unwind") => {
            "`-fno-exceptions -fno-unwind-tables -fno-asynchronous-unwind-tables`"
        }
        CallOrigin::Backend => return None,
    };
    Some(format!("compile with {flags}"))
}

/// Whether the file is libgcc or compiler-rt's counterpart, or a member of one.
fn is_compiler_runtime(file: &str) -> bool {
    let name = file.split('(').next().and_then(|archive| archive.rsplit('/').next()).unwrap_or(file);
    name.starts_with("libgcc.") || name.starts_with("libgcc_s.") || name.contains("clang_rt.builtins")
}

/// Whether it is an arithmetic helper of libgcc's kind, as `__udivdi3` and `__aeabi_dadd` are.
fn is_helper(symbol: &str) -> bool {
    let is_atomic = symbol.starts_with("__sync") || symbol.starts_with("__atomic_");
    let has_form = symbol.ends_with(|c: char| c.is_ascii_digit()) || HelperKind::of(symbol).is_some();
    symbol.starts_with("__") && has_form && !is_atomic && !is_memory_function(symbol)
}

/// The help for a helper, if one of the `libraries` is a compiler's runtime that lacks it.
fn beyond_runtime<'a>(symbol: &str, mut libraries: impl Iterator<Item = &'a str>) -> Option<String> {
    let runtime = libraries.find(|file| is_compiler_runtime(file)).filter(|_| is_helper(symbol))?;
    let runtime = runtime.split('(').next().unwrap_or(runtime);
    let other = if runtime.contains("clang_rt") { "libgcc" } else { "compiler-rt" };
    Some(format!("{runtime} lacks it: define `{symbol}`, or see whether {other} or a newer version has it"))
}

/// Where a definition can be had. `provided` are the files that `--provides` gives for this target.
pub(super) fn supply<'a>(symbol: &str, provided: impl Iterator<Item = &'a str>) -> String {
    let library = match () {
        () if let Some(help) = beyond_runtime(symbol, provided) => return help,
        () if symbol.starts_with("__atomic_") => " (libatomic has it)",
        () if !is_helper(symbol) => "",
        () if HelperKind::of(symbol) == Some(HelperKind::Half) || symbol.starts_with("__mulo") => {
            " (try compiler-rt)"
        }
        () => " (try compiler-rt or libgcc)",
    };
    format!("define `{symbol}`, or link a library that does{library} and name it in `--provides`")
}

/// The same, for a link that has really run.
pub(super) fn supply_to_link(symbol: &str, libraries: &[String]) -> String {
    const RUNTIME: &str =
        "link the compiler's runtime, with `-lgcc` or compiler-rt's `libclang_rt.builtins.a`";
    match HelperKind::of(symbol) {
        _ if let Some(help) = beyond_runtime(symbol, libraries.iter().map(String::as_str)) => help,
        _ if symbol.starts_with("__atomic_") => {
            "link with `-latomic`, or use an atomic type that is no wider than a pointer".to_owned()
        }
        _ if symbol.starts_with("__sync_") => {
            format!("compile for a processor that has atomic instructions, or define `{symbol}`")
        }
        _ if symbol.starts_with("__stack_chk") || is_memory_function(symbol) => {
            format!("define `{symbol}`, or link a C library")
        }
        _ if is_abi_symbol(symbol) && !symbol.ends_with("c3") => {
            format!("link the C++ runtime, as `clang++` does, or define `{symbol}`")
        }
        Some(HelperKind::Half) => {
            "link with `--rtlib=compiler-rt`, or with a libgcc that is new enough to have it".to_owned()
        }
        Some(HelperKind::Division64) => {
            format!("{RUNTIME}; or divide 32-bit values, in Linux with `div_u64()`")
        }
        _ if symbol.starts_with("__") => format!("{RUNTIME}; or define `{symbol}`"),
        Some(_) => format!("link with `-lm`, or define `{symbol}`"),
        None => format!("link a library that has `{symbol}`, or define it"),
    }
}
