//! Turns names from the input into text that is safe to show.

use std::borrow::Cow;

use bstr::ByteSlice;

/// The known word that a mistyped one is most like.
pub fn nearest<'k>(known: impl IntoIterator<Item = &'k str>, given: &str) -> &'k str {
    known.into_iter().min_by_key(|known| strsim::osa_distance(known, given)).unwrap_or_default()
}

/// Escapes a name that is not UTF-8, so that different names stay different.
pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    match str::from_utf8(bytes) {
        Ok(text) => text.into(),
        // bstr would escape the spaces too.
        Err(_) => {
            let words: Vec<_> = bytes.split_str(" ").map(|word| word.escape_bytes().to_string()).collect();
            words.join(" ").into()
        }
    }
}

/// Spells out the characters that a terminal would obey, or that reorder the line.
pub fn escape(text: &str) -> Cow<'_, str> {
    let is_mark = |c| matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}');
    let is_override = |c| matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let acts = |c: char| c.is_control() || is_mark(c) || is_override(c);
    if !text.contains(acts) {
        return text.into();
    }
    text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// The first few names, and how many more there are.
pub fn list_some(names: impl IntoIterator<Item = String>) -> String {
    const SHOWN: usize = 3;
    let mut names = names.into_iter();
    let shown = names.by_ref().take(SHOWN).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A symbol in Rust's older mangling, without its hash. LLVM takes such a name for C++, and shows `$LT$` for `<`.
pub fn rust_path(symbol: &str) -> Option<String> {
    let name = rustc_demangle::try_demangle(symbol).ok().filter(|_| symbol.contains("17h"))?;
    let path = format!("{name:#}");
    // Only the hash tells it from a C++ variable in a namespace.
    (path != name.to_string()).then_some(path)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::escape;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn escaped_text_has_no_control_characters_and_keeps_the_rest(text in "[\0-\u{ff}\u{2020}-\u{2070}]{0,12}") {
            let escaped = escape(&text);
            let acts = |c: char| c.is_control() || c == '\u{202e}';
            prop_assert!(!escaped.contains(acts));
            prop_assert!(text.chars().filter(|c| c.is_alphanumeric()).all(|c| escaped.contains(c)));
        }
    }
}
