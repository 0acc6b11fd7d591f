//! Which compiler or linker a command runs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::file_name;

/// Programs that run the compiler that follows them, or that stand in for it under its name.
pub const LAUNCHERS: [&str; 5] = ["ccache", "sccache", "distcc", "icecc", "buildcache"];

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum ToolKind {
    Clang,
    Flang,
    Linker,
}

pub struct Tool {
    pub kind: ToolKind,
    /// The index of its name in the command.
    pub place: usize,
    /// As it is run. A linker or a compiler may take its mode from this name.
    pub path: PathBuf,
}

impl Tool {
    /// None for a program that irlint does not understand.
    pub fn of(command: &[OsString]) -> Option<Self> {
        let is_launcher = |path: &Path| LAUNCHERS.contains(&&*file_name(path));
        let place = command.iter().position(|word| !is_launcher(word.as_ref()))?;
        let with_target = |path: PathBuf| Some((path.canonicalize().ok()?, path));
        let name = &command[place];
        // A launcher that masquerades as the compiler runs the next program of that name.
        let found = which::which(name).into_iter().chain(which::which_all(file_name(name)).ok()?);
        let (target, path) = found.filter_map(with_target).find(|(target, _)| !is_launcher(target))?;
        let kind = kind_of(&file_name(&path)).or_else(|| kind_of(&file_name(target)))?;
        Some(Self { kind, place, path })
    }

    /// Whether it has the LLVM that the plugin was built for. `flag` makes it print its version.
    pub fn check_version(&self, flag: &str) -> Result<(), String> {
        const MAJOR: &str = env!("IRLINT_LLVM_MAJOR");
        // Asking takes as long as a small compile.
        let own = Path::new(env!("IRLINT_LLVM_BINDIR")).canonicalize().ok();
        if self.path.canonicalize().is_ok_and(|target| target.parent() == own.as_deref()) {
            return Ok(());
        }
        let answer = Command::new(&self.path).arg(flag).stdin(Stdio::null()).stderr(Stdio::null()).output();
        let text =
            answer.map(|answer| String::from_utf8_lossy(&answer.stdout).into_owned()).unwrap_or_default();
        let version = text.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        match version.and_then(|version| version.split('.').next()) {
            Some(MAJOR) => Ok(()),
            major => Err(format!(
                "{} has LLVM {}, and this irlint was built for LLVM {MAJOR}",
                self.path.display(),
                major.unwrap_or("of unknown version")
            )),
        }
    }
}

/// A name may have a target before it and a version after it, as in `arm-none-eabi-ld` and `clang++-22`.
pub fn kind_of(name: &str) -> Option<ToolKind> {
    let name = name
        .trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, '.' | '-'))
        .trim_end_matches("-new");
    match name.rsplit('-').next()? {
        "clang" | "clang++" => Some(ToolKind::Clang),
        "flang" => Some(ToolKind::Flang),
        "ld" | "ld.lld" | "ld.bfd" | "ld.gold" | "ld.mold" | "mold" if name != "wasm-ld" => {
            Some(ToolKind::Linker)
        }
        _ => None,
    }
}
