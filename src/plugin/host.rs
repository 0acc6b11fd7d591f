//! Which program has loaded the plugin, and what follows from that.

use std::path::Path;
use std::sync::LazyLock;

use crate::llvm::FULL_LTO_MODULE;
use crate::llvm::codegen::CAN_OBSERVE_BACKENDS;
use crate::object::native;
use crate::sys::loader;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum HostProgram {
    Clang,
    Flang,
    Lld,
    Opt,
    Rustc,
    Other,
}

impl HostProgram {
    /// By the name of its file. A host that is not known only costs more, since its backend is forecast.
    pub fn current() -> Self {
        static CURRENT: LazyLock<HostProgram> = LazyLock::new(|| {
            let path = std::env::current_exe().unwrap_or_default();
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            match name.split(['-', '+']).next().unwrap_or_default() {
                "clang" => HostProgram::Clang,
                "flang" => HostProgram::Flang,
                "lld" | "ld.lld" => HostProgram::Lld,
                "opt" => HostProgram::Opt,
                "rustc" => HostProgram::Rustc,
                _ => HostProgram::Other,
            }
        });
        *CURRENT
    }

    /// Whether a backend that can be watched gets each module after its last pipeline. If clang or
    /// flang writes IR instead, a pass at the end of the pipeline shows that.
    pub fn runs_backend(self) -> bool {
        CAN_OBSERVE_BACKENDS
            && match self {
                Self::Clang | Self::Flang => !has_argument("-emit-llvm-only"),
                // A partition lacks the definitions of the others.
                Self::Lld => !has_argument("emit-llvm") && !has_argument("lto-partitions"),
                Self::Rustc => rustc_emits_code(),
                Self::Opt | Self::Other => false,
            }
    }

    /// Whether its command can be run a second time, to find the pass to blame.
    pub fn can_rerun(self) -> bool {
        match self {
            // A compilation database would get the second run's command.
            Self::Clang => !has_argument("-MJ") && !has_argument("-gen-cdb-fragment"),
            Self::Flang | Self::Lld | Self::Opt => true,
            Self::Rustc | Self::Other => false,
        }
    }

    /// What a second run needs, to get to this module at once.
    pub fn arguments_for_rerun(self, module: &str) -> Vec<String> {
        let is_thin_lto = self == Self::Lld && module != FULL_LTO_MODULE;
        is_thin_lto.then(|| format!("--thinlto-single-module={module}")).into_iter().collect()
    }

    pub fn fatal_error_prefix(self) -> &'static str {
        match self {
            Self::Clang => "fatal error: error in backend: ",
            Self::Rustc => "rustc-LLVM ERROR: ",
            _ => "LLVM ERROR: ",
        }
    }
}

/// Functions are bound at their first call, which is too late to find that a host is of the wrong kind.
pub(super) fn missing_import() -> Option<String> {
    // Only the library of all LLVM is likely to have both of these.
    if ["LLVMGetVersion", "LLVMOrcCreateLLJIT"].into_iter().all(loader::can_bind) {
        return None;
    }
    let plugin = std::fs::File::open(loader::own_file()?).ok()?;
    // These are weak only so that the plugin still loads in a host that lacks one.
    let weak: Vec<_> = include_str!("../../build-script/plugin-imports.txt").split_whitespace().collect();
    native::required_imports(plugin, &weak).into_iter().find(|symbol| !loader::can_bind(symbol))
}

/// Whether rustc is compiling a build script or a procedural macro, which run on the machine that builds.
pub(super) fn compiles_build_tool() -> bool {
    let is_sign = |word: &str| word.starts_with("build_script_") || word == "proc-macro";
    HostProgram::current() == HostProgram::Rustc && arguments().iter().any(|word| is_sign(word))
}

/// How many of the containers that this job embeds are temporary files of its driver's.
pub(super) fn fresh_containers() -> usize {
    // The driver ends the stem with a hyphen and six hexadecimal digits.
    let is_temporary = |path: &Path| {
        let suffix = path.file_stem().and_then(|stem| Some(stem.to_str()?.rsplit_once('-')?.1));
        suffix
            .is_some_and(|suffix| suffix.len() == 6 && suffix.bytes().all(|digit| digit.is_ascii_hexdigit()))
            && path.starts_with(std::env::temp_dir())
    };
    let files = arguments().windows(2).filter_map(|pair| {
        let named = (pair[0] == "-fcuda-include-gpubinary").then_some(&*pair[1]);
        named.or(pair[1].strip_prefix("-fembed-offload-object="))
    });
    files.filter(|file| is_temporary(Path::new(file))).count()
}

pub(super) fn arguments() -> &'static [String] {
    static ARGUMENTS: LazyLock<Vec<String>> = LazyLock::new(|| {
        std::env::args_os()
            .map(|word| word.into_string().unwrap_or_else(|odd| odd.display().to_string()))
            .collect()
    });
    &ARGUMENTS
}

fn has_argument(part: &str) -> bool {
    arguments().iter().any(|argument| argument.contains(part))
}

fn rustc_emits_code() -> bool {
    let words = arguments();
    let lists = words
        .iter()
        .zip(&words[1..])
        .filter_map(|(last, word)| word.strip_prefix("--emit=").or((last == "--emit").then_some(word)));
    let kinds: Vec<_> = lists.flat_map(|list| list.split(',')).collect();
    let is_code = |kind: &&str| ["link", "obj", "asm"].iter().any(|code| kind.starts_with(code));
    // With this option, the objects are bitcode.
    (kinds.is_empty() || kinds.iter().any(is_code)) && !has_argument("linker-plugin-lto")
}
