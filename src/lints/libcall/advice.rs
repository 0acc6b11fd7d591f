//! How to be rid of a call. `ir-tests/libcall/fixes.test` applies each piece of advice.

use crate::analysis::HelperKind;
use crate::analysis::library::is_abi_symbol;
pub(super) use crate::analysis::library::is_memory_function;
use crate::facts::libcalls::{CallOrigin, LibraryCall};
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

/// What makes the call, for the middle of a sentence.
pub fn cause(call: &LibraryCall) -> String {
    match (call.origin, &call.operation) {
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

const WRITE_A_LOOP: &str = "write it as a loop over bytes and compile with `-fno-builtin`; \
                            no flag or attribute stops this call for a struct copy or a builtin";

/// How to keep the compiler from making the call, if there is a way.
pub(super) fn avoid(call: &LibraryCall) -> Option<String> {
    let symbol = call.symbol.as_str();
    let flags = match call.origin {
        CallOrigin::Input => return None,
        CallOrigin::FrontEnd if symbol.starts_with("__cxa_guard") => "`-fno-threadsafe-statics`",
        CallOrigin::FrontEnd if matches!(symbol, "__dso_handle" | "__cxa_atexit" | "__aeabi_atexit") => {
            "`-fno-c++-static-destructors` if the program never exits"
        }
        CallOrigin::FrontEnd if symbol.starts_with("_ZTVN10__cxxabiv1") => "`-fno-rtti`",
        CallOrigin::FrontEnd => return None,
        CallOrigin::Pass => return Some(format!("compile this file with `{}`", no_builtin_flag(symbol))),
        CallOrigin::Backend if is_memory_function(symbol) => return Some(WRITE_A_LOOP.to_owned()),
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

/// Where a definition can be had.
pub fn supply(symbol: &str) -> String {
    let library = match () {
        () if symbol.starts_with("__atomic_") => " (libatomic has it)",
        () if symbol.starts_with("__")
            && symbol.ends_with(|c: char| c.is_ascii_digit())
            && !is_memory_function(symbol)
            && !symbol.starts_with("__sync") =>
        {
            " (compiler-rt or libgcc has it)"
        }
        () => "",
    };
    format!("define `{symbol}`, or link a library that does{library} and name it in `--provides`")
}

/// The same, for a link that has really run.
pub(super) fn supply_to_link(symbol: &str) -> String {
    const RUNTIME: &str =
        "link the compiler's runtime, with `-lgcc` or compiler-rt's `libclang_rt.builtins.a`";
    match HelperKind::of(symbol) {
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
