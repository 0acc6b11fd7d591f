//! The command that compiled one crate, as stored beside its bitcode. Cargo's messages say which files are
//! current, but not which crates each was built from. `cargo-irlint` shares this file, so it uses only `std`.

use std::path::{Path, PathBuf};

/// Names `cargo-irlint` to the full program.
pub const WRAPPER_VARIABLE: &str = "IRLINT_RUSTC_WRAPPER";
/// Names the file that lists the records of the crates that failed to compile.
pub const FAILURES_VARIABLE: &str = "IRLINT_RUSTC_FAILURES";

/// Cargo does not rebuild when a wrapper changes. So this also names the target folder, and it must
/// change with the record's format, with the flags that the wrapper adds, or with what is noted of a script.
pub const VERSION: &str = "irlint-v2";

/// rustc's path, then its arguments.
#[derive(Debug, PartialEq)]
pub struct RustcRecord(pub Vec<String>);

impl RustcRecord {
    #[allow(dead_code, reason = "only the wrapper writes records")]
    pub fn to_bytes(&self) -> Vec<u8> {
        format!("{VERSION}\0{}\0", self.0.join("\0")).into()
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let words =
            str::from_utf8(bytes).ok()?.strip_prefix(VERSION)?.strip_prefix('\0')?.strip_suffix('\0')?;
        Some(Self(words.split('\0').map(str::to_owned).collect()))
    }

    /// Each value of a flag, whether it is joined to the flag or the next word.
    pub fn values<'r>(&'r self, flag: &'r str) -> impl Iterator<Item = &'r str> {
        self.0.iter().enumerate().filter_map(move |(index, word)| match word.strip_prefix(flag)? {
            "" => self.0.get(index + 1).map(String::as_str),
            joined if flag.starts_with("--") => joined.strip_prefix('='),
            joined => Some(joined),
        })
    }

    pub fn value<'r>(&'r self, flag: &'r str) -> Option<&'r str> {
        self.values(flag).last()
    }

    /// The value of `-C name`, which is empty if it has none.
    pub fn codegen_option(&self, name: &str) -> Option<&str> {
        let options = self.values("-C").map(|option| option.split_once('=').unwrap_or((option, "")));
        options.filter(|(key, _)| *key == name).map(|(_, value)| value).last()
    }

    /// Whether it is a build script or a procedural macro.
    #[allow(dead_code, reason = "only the wrapper asks")]
    pub fn runs_in_build(&self) -> bool {
        self.value("--crate-name").is_some_and(|name| name.starts_with("build_script_"))
            || self.values("--crate-type").any(|kind| kind == "proc-macro")
    }

    /// Where it is stored: beside the crate's files, and named as they are.
    #[allow(dead_code, reason = "only the wrapper writes records")]
    pub fn path(&self) -> Option<PathBuf> {
        let (name, suffix) =
            (self.value("--crate-name")?, self.codegen_option("extra-filename").unwrap_or_default());
        Some(Path::new(self.value("--out-dir")?).join(format!("{name}{suffix}.irlint")))
    }
}

pub fn bitcode_beside(record: &Path) -> PathBuf {
    record.with_extension("bc")
}

/// The record of the crate that rustc compiled to this file, if there is one.
pub fn record_beside(output: &Path) -> Option<PathBuf> {
    let stem = output.file_stem()?.to_str()?;
    // A library's file starts with `lib`, and so may a command's own name.
    let stems = [stem.strip_prefix("lib").filter(|_| output.extension().is_some()), Some(stem)];
    stems
        .into_iter()
        .flatten()
        .map(|stem| output.with_file_name(format!("{stem}.irlint")))
        .find(|path| path.is_file())
}
