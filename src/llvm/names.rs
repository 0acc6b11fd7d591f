//! Symbols as their programmer wrote them.

use super::ffi::collect;

/// For C++, Rust, D and MSVC manglings.
pub fn demangle(name: &str) -> String {
    // LLVM's demanglers recurse as deep as the name nests.
    const LONGEST: usize = 4096;
    let name = name.strip_prefix('\u{1}').unwrap_or(name);
    if name.len() > LONGEST {
        return name.to_owned();
    }
    collect(|out| query!(irlint_demangle(name, out))).1
}

/// A symbol as messages show it: demangled, between backticks.
pub fn quoted(symbol: &str) -> String {
    if symbol.is_empty() { "an unnamed global".to_owned() } else { format!("`{}`", demangle(symbol)) }
}
