//! Runs `cargo build` with the wrapper, in a target folder of irlint's own.

use std::ffi::{OsStr, OsString};
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs};

use cargo_metadata::{Artifact, BuildScript, Message, Metadata, MetadataCommand};

use super::compilers;
use super::record::{FAILURES_VARIABLE, VERSION, WRAPPER_VARIABLE};
use crate::cli::project::llvm_major;
use crate::sys::log;

/// What one run of Cargo left.
#[derive(Default)]
pub(super) struct CargoBuild {
    pub folder: PathBuf,
    /// Those of this run, whether they were compiled anew or were still fresh.
    pub artifacts: Vec<Artifact>,
    pub scripts: Vec<BuildScript>,
    /// The records of the crates on which rustc failed.
    pub failures: Vec<PathBuf>,
    pub has_succeeded: bool,
}

/// Removes a flag of Cargo's from the words, and returns its value.
fn take_value(words: &mut Vec<OsString>, flag: &str) -> Option<OsString> {
    let joined = format!("{flag}=");
    let index =
        words.iter().position(|word| word == flag || word.as_bytes().starts_with(joined.as_bytes()))?;
    match words.remove(index).as_bytes().strip_prefix(joined.as_bytes()) {
        Some(value) => Some(OsStr::from_bytes(value).to_owned()),
        None => (index < words.len()).then(|| words.remove(index)),
    }
}

pub(super) fn workspace(words: &[OsString]) -> Result<Metadata, String> {
    let mut command = MetadataCommand::new();
    if let Some(manifest) = take_value(&mut words.to_vec(), "--manifest-path") {
        command.manifest_path(manifest);
    }
    command.no_deps().exec().map_err(|error| match error {
        cargo_metadata::Error::CargoMetadata { stderr } => {
            stderr.trim_start_matches("error: ").split_whitespace().collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    })
}

pub(super) fn check_rustc() -> Result<(), String> {
    let rustc = env::var_os("RUSTC").unwrap_or("rustc".into());
    let output = Command::new(&rustc)
        .arg("-vV")
        .output()
        .map_err(|error| format!("cannot run {}: {error}", rustc.display()))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let major =
        text.split_once("LLVM version: ").and_then(|(_, rest)| rest.split('.').next()?.parse::<u32>().ok());
    match (major, llvm_major()) {
        (Some(theirs), ours) if theirs > ours => Err(format!(
            "rustc uses LLVM {theirs}, whose bitcode this irlint, of LLVM {ours}, cannot read; \
             build irlint for LLVM {theirs}, or choose an older Rust, as in `cargo +VERSION irlint`"
        )),
        _ => Ok(()),
    }
}

pub(super) fn run(mut words: Vec<OsString>, workspace: &Metadata) -> Result<CargoBuild, String> {
    let wrapper = env::var_os(WRAPPER_VARIABLE).ok_or("--cargo is only for `cargo irlint`")?;
    let usual = take_value(&mut words, "--target-dir")
        .map_or(workspace.target_directory.clone().into(), PathBuf::from);
    let folder =
        std::path::absolute(usual.join(VERSION)).map_err(|error| format!("--target-dir: {error}"))?;
    let failures =
        tempfile::NamedTempFile::new().map_err(|error| format!("cannot make a scratch file: {error}"))?;
    let mut command = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()));
    command
        .args(["build", "--message-format=json-render-diagnostics", "--target-dir"])
        .arg(&folder)
        .args(&words);
    command.args((!words.iter().any(|word| word == "--keep-going")).then_some("--keep-going"));
    command.env("CARGO_BUILD_BUILD_DIR", &folder).env("CARGO_INCREMENTAL", "0");
    match compilers::path_with_links(&folder, wrapper.as_ref()) {
        // On a hit, ccache would run no compiler, and so leave no note.
        Ok(path) => _ = command.env("PATH", path).env("CCACHE_DISABLE", "1"),
        // Each library that a script then compiles is a gap.
        Err(error) => log!("cannot watch the C compilers: {error}"),
    }
    command.env("RUSTC_WRAPPER", wrapper).env(FAILURES_VARIABLE, failures.path());

    let failed = |error| format!("cannot run cargo: {error}");
    let mut cargo = command.stdout(Stdio::piped()).spawn().map_err(failed)?;
    let mut build = CargoBuild { folder, ..CargoBuild::default() };
    for message in Message::parse_stream(BufReader::new(cargo.stdout.take().expect("it is piped"))) {
        match message {
            Ok(Message::CompilerArtifact(artifact)) => build.artifacts.push(artifact),
            Ok(Message::BuildScriptExecuted(script)) => build.scripts.push(script),
            // A procedural macro may print anything.
            _ => {}
        }
    }
    build.has_succeeded = cargo.wait().map_err(failed)?.success();
    let list = fs::read(failures.path()).map_err(failed)?;
    let paths = list.split(|&byte| byte == 0).filter(|path| !path.is_empty());
    build.failures = paths.map(|path| OsStr::from_bytes(path).into()).collect();
    Ok(build)
}
