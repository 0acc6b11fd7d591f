//! The command with which a build script compiled one object. `cargo-irlint` shares this file.
//!
//! A note is named after the content of its object. So a library's member leads to the command that made
//! it, and nothing leads to the note of a feature probe, or of an object that has since been replaced.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// It must change with the fields of a note.
pub const NOTE_VERSION: u32 = 1;

#[derive(Serialize, Deserialize, Debug, PartialEq)]
pub struct CompileNote {
    pub version: u32,
    pub directory: PathBuf,
    /// Absolute.
    pub source: PathBuf,
    pub source_digest: String,
    /// Any variables, as `NAME=VALUE`, then the real compiler's path and its arguments.
    pub words: Vec<String>,
}

impl CompileNote {
    #[allow(dead_code, reason = "only the full program reads notes")]
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok().filter(|note: &Self| note.version == NOTE_VERSION)
    }
}

pub fn digest(content: &[u8]) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(content))
}

/// Beside a script's `OUT_DIR`, so that the script never sees it, and `cargo clean -p` removes it.
pub fn notes_folder(out_dir: &Path) -> PathBuf {
    out_dir.with_file_name("irlint")
}

pub fn note_name(object: &[u8]) -> String {
    format!("{}.json", digest(object))
}

/// A name may have a target before it and a version after it, as in `arm-none-eabi-gcc-12.2.1`.
pub fn is_compiler_name(name: &str) -> bool {
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | '-'));
    matches!(name.rsplit('-').next(), Some("cc" | "c++" | "gcc" | "g++" | "clang" | "clang++"))
}
