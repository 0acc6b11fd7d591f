//! The arguments of a wrapped command, and what they ask for.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

/// How deep response files may nest. One can name itself.
const DEEPEST: usize = 16;

/// With one of these a compiler writes no object file.
const NO_OBJECT: [&str; 14] = [
    "-E",
    "-S",
    "-M",
    "-MM",
    "-fsyntax-only",
    "-###",
    "--version",
    "--help",
    "--precompile",
    "--analyze",
    "-cc1",
    "-cc1as",
    "-emit-ast",
    "--driver-mode=cl",
];

/// Build systems try small programs in files and folders that have these in their names. Many are meant to fail.
const PROBE_MARKS: [&str; 7] =
    ["conftest", "CMakeScratch", "CMakeTmp", "CompilerId", "cmTC_", "meson-private", "/dev/null"];

const SOURCE_EXTENSIONS: &str = "c i cc cp cpp cxx c++ C CC CPP CXX ii cppm ccm cxxm ixx pcm m mi mm M mii cu cui hip cl ll bc \
    f F for FOR ftn f90 F90 f95 F95 f03 F03 f08 F08 cuf CUF";

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Purpose {
    Compile,
    /// It may compile first.
    Link,
    /// A question, a probe, or the like.
    Other,
}

/// With the response files expanded.
pub struct WrappedWords(pub Vec<OsString>);

impl WrappedWords {
    pub fn new(words: &[OsString]) -> Result<Self, String> {
        let mut this = Self(Vec::new());
        this.add(words.iter().cloned(), 0)?;
        Ok(this)
    }

    fn add(&mut self, words: impl IntoIterator<Item = OsString>, depth: usize) -> Result<(), String> {
        for word in words {
            let path = word
                .as_bytes()
                .strip_prefix(b"@")
                .map(|name| PathBuf::from(OsString::from_vec(name.to_vec())));
            // Reading a pipe would leave the tool nothing.
            let Some(path) = path.filter(|path| path.exists()) else {
                self.0.push(word);
                continue;
            };
            let problem = |why: &str| format!("the response file {} {why}", path.display());
            if depth == DEEPEST || !path.is_file() {
                return Err(problem("is no plain file, or is nested too deep"));
            }
            let text = std::fs::read(&path).map_err(|error| problem(&format!("cannot be read: {error}")))?;
            let text =
                bstr::ByteSlice::replace(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text), "\r\n", "\n");
            let inner =
                shlex::bytes::split(&text).ok_or_else(|| problem("has a quote that is not closed"))?;
            self.add(inner.into_iter().map(OsString::from_vec), depth + 1)?;
        }
        Ok(())
    }

    fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|word| word == flag)
    }

    /// The words that are no flags, apart from the output's name.
    fn operands(&self) -> impl Iterator<Item = &Path> {
        let before = std::iter::once(None).chain(self.0.iter().map(Some));
        let is_value = |flag: &OsString| {
            ["-o", "-x", "-MF", "-MT", "-MQ", "-include", "-Xclang"].iter().any(|known| flag == known)
        };
        let operands = before
            .zip(&self.0)
            .filter(move |(flag, word)| !flag.is_some_and(is_value) && !word.as_bytes().starts_with(b"-"));
        operands.map(|(_, word)| Path::new(word))
    }

    pub fn purpose(&self, is_linker: bool) -> Purpose {
        let has_mark = |path: &Path| PROBE_MARKS.iter().any(|mark| path.to_string_lossy().contains(mark));
        let is_probe = self.operands().any(has_mark)
            || self.has("-")
            || std::env::current_dir().is_ok_and(|folder| has_mark(&folder));
        let is_question = |word: &OsString| {
            ["-print-", "--print-", "-dumpv", "-dumpm"]
                .iter()
                .any(|start| word.as_bytes().starts_with(start.as_bytes()))
        };
        let is_header = |path: &Path| {
            path.extension().is_some_and(|end| ["h", "hh", "hpp", "hxx"].iter().any(|known| end == *known))
        };
        match () {
            () if is_probe
                || !self.operands().any(Path::is_file)
                    && !self.0.iter().any(|word| word.as_bytes().starts_with(b"-Wl,")) =>
            {
                Purpose::Other
            }
            () if is_linker => Purpose::Link,
            () if NO_OBJECT.iter().any(|flag| self.has(flag)) || self.0.iter().any(is_question) => {
                Purpose::Other
            }
            () if self.has("-c")
                || self.operands().filter(|path| path.is_file()).any(is_header)
                    && self.sources().is_empty() =>
            {
                Purpose::Compile
            }
            () => Purpose::Link,
        }
    }

    /// The files that become IR.
    pub fn sources(&self) -> Vec<PathBuf> {
        let joined = self
            .0
            .iter()
            .filter_map(|word| word.to_str()?.strip_prefix("-x").filter(|language| !language.is_empty()));
        let separate = self.0.windows(2).filter(|pair| pair[0] == "-x").filter_map(|pair| pair[1].to_str());
        let is_forced = joined.chain(separate).any(|language| {
            !language.starts_with("assembler") && !language.ends_with("header") && language != "none"
        });
        let is_source = |path: &&Path| {
            let extension = path.extension().unwrap_or_default();
            (is_forced || SOURCE_EXTENSIONS.split(' ').any(|known| extension == known)) && path.is_file()
        };
        self.operands().filter(is_source).map(Path::to_owned).collect()
    }

    /// Whether the build loads irlint's plugin by itself.
    pub fn names_plugin(&self) -> bool {
        let plugins = self.0.iter().filter_map(|word| word.to_str()?.strip_prefix("-fpass-plugin="));
        plugins.map(super::file_name).any(|name| name.contains("irlint"))
    }
}
