//! Symbols as their programmer wrote them.

use super::ffi::collect;
use crate::model::rust_path;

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

/// A symbol as findings show it.
pub fn readable(symbol: &str) -> String {
    rust_path(symbol).unwrap_or_else(|| demangle(symbol))
}

/// The same, between backticks.
pub fn quoted(symbol: &str) -> String {
    if symbol.is_empty() { "an unnamed global".to_owned() } else { format!("`{}`", readable(symbol)) }
}
