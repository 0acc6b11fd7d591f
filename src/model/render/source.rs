//! Reads the lines of source that findings point at.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use bstr::ByteSlice;
use rustc_hash::FxHashMap;

use crate::model::Position;

const LARGEST_SOURCE: u64 = 64 << 20;
const LONGEST_LINE: usize = 4096;

/// A line, cut around the token at a position's column.
pub(super) struct SourceLine<'a> {
    pub before: &'a [u8],
    /// If the column is not known, all but the indentation.
    pub token: &'a [u8],
    pub after: &'a [u8],
}

/// Each file is read once.
#[derive(Default)]
pub(super) struct Sources(FxHashMap<PathBuf, Vec<Vec<u8>>>);

impl Sources {
    /// None if the file is gone, or no longer has such a place.
    pub fn line(&mut self, at: &Position) -> Option<SourceLine<'_>> {
        let lines = self.0.entry(at.path()).or_insert_with_key(|path| {
            // The IR names the file, so it may be a device or a pipe.
            let is_source =
                fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SOURCE);
            let content = is_source.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
            content.lines().map(<[u8]>::to_vec).collect()
        });
        let line = lines.get(at.line.checked_sub(1)? as usize).filter(|line| line.len() <= LONGEST_LINE)?;
        let Range { start, end } = token_at(line, at.column as usize)?;
        Some(SourceLine { before: &line[..start], token: &line[start..end], after: &line[end..] })
    }

    /// Where the token starts and ends, counted from 1 and in characters. LLVM counts bytes.
    pub fn columns(&mut self, at: &Position) -> Option<Range<u32>> {
        let count = |bytes: &[u8]| bytes.chars().count() as u32;
        match self.line(at) {
            Some(line) => Some(count(line.before) + 1..count(line.before) + count(line.token).max(1) + 1),
            None => (at.column > 0).then(|| at.column..at.column.saturating_add(1)),
        }
    }
}

/// Debug information has only a start, so this takes the word or the operator that begins there.
fn token_at(line: &[u8], column: usize) -> Option<Range<usize>> {
    let Some(start) = column.checked_sub(1) else {
        let start = line.len() - line.trim_ascii_start().len();
        return Some(start..start + line.trim_ascii().len());
    };
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$#".contains(byte) || !byte.is_ascii();
    let is_operator = |byte: &u8| b"+-*/%<>=!&|^".contains(byte);
    let rest = line.get(start..)?;
    let length = match rest.first() {
        Some(first) if is_word(first) => rest.iter().copied().take_while(is_word).count(),
        Some(first) if is_operator(first) => rest.iter().copied().take_while(is_operator).count(),
        _ => rest.len().min(1),
    };
    Some(start..start + length)
}

/// The path by which a service knows the file: from the top of the checkout. The path in debug
/// information starts from the folder of the compile, which may be anywhere.
pub(super) fn path_in_checkout(at: &Position) -> String {
    let Ok(path) = at.path().canonicalize() else { return at.file.clone() };
    let checkout = std::env::var_os("GITHUB_WORKSPACE").unwrap_or(".".into());
    let checkout = fs::canonicalize(checkout).unwrap_or_default();
    path.strip_prefix(checkout).unwrap_or(&path).to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::token_at;

    #[test]
    fn a_token_is_a_word_an_operator_or_one_character() {
        let line = b"  total /= count(x); ";
        let tokens = [3, 9, 12, 17, 0].map(|column| &line[token_at(line, column).unwrap()]);
        assert_eq!(tokens, [&b"total"[..], b"/=", b"count", b"(", b"total /= count(x);"]);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_token_lies_in_its_line(line in prop::collection::vec(any::<u8>(), 0..12), column in 0..16usize) {
            let token = token_at(&line, column);
            prop_assert_eq!(token.is_some(), column <= line.len() + 1);
            prop_assert!(token.is_none_or(|token| line.get(token).is_some()));
        }
    }
}
