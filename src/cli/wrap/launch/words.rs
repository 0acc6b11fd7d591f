//! The arguments of a wrapped command, and what they ask for.

use std::ffi::{OsStr, OsString};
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

const QUESTIONS: [&str; 4] = ["-print-", "--print-", "-dumpversion", "-dumpmachine"];

const SOURCE_EXTENSIONS: &str = "c i cc cp cpp cxx c++ C CC CPP CXX ii cppm ccm cxxm ixx pcm m mi mm M mii cu cui hip cl ll bc \
    f F for FOR ftn f90 F90 f95 F95 f03 F03 f08 F08 cuf CUF";

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum CommandKind {
    Compile,
    /// It may compile first.
    Link,
    /// A question, a probe, or the like.
    Other,
}

/// With the response files expanded.
pub struct WrappedWords(pub Vec<OsString>);

impl WrappedWords {
    /// `folder` is where the command runs.
    pub fn new(words: &[OsString], folder: &Path) -> Result<Self, String> {
        let mut this = Self(Vec::new());
        this.add(words.iter().cloned(), folder, 0)?;
        Ok(this)
    }

    fn add(
        &mut self,
        words: impl IntoIterator<Item = OsString>,
        folder: &Path,
        depth: usize,
    ) -> Result<(), String> {
        for word in words {
            let path = word.as_bytes().strip_prefix(b"@").map(|name| folder.join(OsStr::from_bytes(name)));
            // As in a compiler, a word that names no file stays as it is.
            let Some(path) = path.filter(|path| path.exists()) else {
                self.0.push(word);
                continue;
            };
            let problem = |why: &str| format!("the response file {} {why}", path.display());
            if depth == DEEPEST {
                return Err(problem("is nested too deep, or is part of a cycle"));
            }
            // Reading a pipe would leave the tool nothing.
            if !path.is_file() {
                return Err(problem("is no plain file"));
            }
            let text = std::fs::read(&path).map_err(|error| problem(&format!("cannot be read: {error}")))?;
            let text =
                bstr::ByteSlice::replace(text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text), "\r\n", "\n");
            let inner =
                shlex::bytes::split(&text).ok_or_else(|| problem("has a quote that is not closed"))?;
            self.add(inner.into_iter().map(OsString::from_vec), folder, depth + 1)?;
        }
        Ok(())
    }

    fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|word| word == flag)
    }

    /// The words that are no flags, apart from the output's name.
    pub fn operands(&self) -> impl Iterator<Item = &Path> {
        let before = std::iter::once(None).chain(self.0.iter().map(Some));
        let is_value = |flag: &OsString| {
            ["-o", "-x", "-MF", "-MT", "-MQ", "-include", "-Xclang"].iter().any(|known| flag == known)
        };
        let operands = before
            .zip(&self.0)
            .filter(move |(flag, word)| !flag.is_some_and(is_value) && !word.as_bytes().starts_with(b"-"));
        operands.map(|(_, word)| Path::new(word))
    }

    fn has_start(&self, starts: &[&str]) -> bool {
        self.0.iter().any(|word| starts.iter().any(|start| word.as_bytes().starts_with(start.as_bytes())))
    }

    pub fn kind(&self, is_linker: bool) -> CommandKind {
        let files: Vec<_> = self.operands().filter(|path| path.is_file()).collect();
        let folder = std::env::current_dir().unwrap_or_default();
        let has_inputs = !files.is_empty() || self.has_start(&["-l", "-Wl,", "-T", "--library", "--script"]);
        let is_header = |path: &&Path| {
            path.extension().is_some_and(|end| ["h", "hh", "hpp", "hxx"].iter().any(|known| end == *known))
        };
        match () {
            () if !has_inputs
                || self.has("-")
                || is_probe(&folder)
                || files.iter().copied().any(is_probe) =>
            {
                CommandKind::Other
            }
            () if is_linker => CommandKind::Link,
            () if NO_OBJECT.iter().any(|flag| self.has(flag)) || self.has_start(&QUESTIONS) => {
                CommandKind::Other
            }
            () if self.has("-c") || files.last().is_some_and(is_header) => CommandKind::Compile,
            () => CommandKind::Link,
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

/// Whether a build system is trying a small program here. Many of those are meant to fail.
fn is_probe(path: &Path) -> bool {
    let is_scratch = |name: &str| {
        matches!(name, "CMakeScratch" | "CMakeTmp" | "meson-private")
            || name.starts_with("CompilerId")
            || name.starts_with("cmTC_")
    };
    (path.file_stem().is_some_and(|stem| stem == "conftest") && path.is_file())
        || path.iter().filter_map(|name| name.to_str()).any(is_scratch)
}
