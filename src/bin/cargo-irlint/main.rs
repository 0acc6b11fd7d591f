//! `cargo irlint`. It hands over to the full program, whose `cargo build` then runs this same command in
//! front of each rustc and each C compiler. So it is small, and does not load LLVM.

mod compiler;
#[allow(dead_code, reason = "it has no use for the plugin")]
#[path = "../../cli/installation.rs"]
mod installation;
#[path = "../../cli/project/cargo/note.rs"]
mod note;
#[allow(dead_code, reason = "the full program reads what this one writes")]
#[path = "../../cli/project/cargo/record.rs"]
mod record;
#[path = "../../cli/wrap/status.rs"]
mod status;
#[allow(dead_code, reason = "it wraps no linker")]
#[path = "../../cli/wrap/launch/words.rs"]
mod words;

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::{env, fs, io};

use record::{FAILURES_VARIABLE, RustcRecord, WRAPPER_VARIABLE};

const USAGE: &str = "\
Builds a Cargo workspace, and lints the LLVM IR of its crates and their dependencies

Usage: cargo irlint [OPTIONS] [-- IRLINT_OPTIONS]

OPTIONS are those of `cargo build`, such as --release, --target, -p and --features, and those of
`irlint --help` that Cargo lacks, such as --freestanding and --format. All after `--` is irlint's.";

fn main() -> ExitCode {
    let words: Vec<_> = env::args_os().skip(1).collect();
    let name = file_name(env::args_os().next().unwrap_or_default());
    // Cargo gives a subcommand its own name first.
    let is_subcommand = words.first().is_some_and(|word| word == "irlint");
    let outcome = match (env::var_os(FAILURES_VARIABLE), words.split_first()) {
        _ if note::is_compiler_name(&name) => {
            compiler::run(&name, &words).map_err(|error| format!("{name}: {error}"))
        }
        (Some(failures), Some((rustc, arguments))) if !is_subcommand => {
            wrap(rustc, arguments, failures.as_ref()).map_err(|error| format!("{}: {error}", rustc.display()))
        }
        _ => hand_over(&words[usize::from(is_subcommand)..]),
    };
    outcome.unwrap_or_else(|problem| {
        eprintln!("irlint: error: {problem}");
        ExitCode::from(2)
    })
}

fn file_name(path: impl AsRef<Path>) -> String {
    path.as_ref().file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn hand_over(words: &[OsString]) -> Result<ExitCode, String> {
    if words.iter().any(|word| word == "-h" || word == "--help") {
        writeln!(io::stdout(), "{USAGE}").ok();
        return Ok(ExitCode::SUCCESS);
    }
    let program = installation::program_path()?;
    let mut command = Command::new(&program);
    match words {
        [only] if only == "-V" || only == "--version" => command.arg(only),
        _ => command.arg("--cargo").args(words),
    };
    let error = command.env(WRAPPER_VARIABLE, env::current_exe().map_err(|error| error.to_string())?).exec();
    Err(format!("cannot run {}: {error}", program.display()))
}

/// Runs rustc so that it also writes bitcode. If it fails, its record is named in the file `failures`.
fn wrap(rustc: &OsString, arguments: &[OsString], failures: &Path) -> io::Result<ExitCode> {
    let mut command = Command::new(rustc);
    command.args(arguments);
    let mut words = vec![rustc.to_string_lossy().into_owned()];
    for argument in arguments.iter().map(|argument| argument.to_string_lossy()) {
        // Cargo puts a command that is too long into a file.
        match argument.strip_prefix('@').and_then(|file| fs::read_to_string(file).ok()) {
            Some(text) => words.extend(text.lines().map(str::to_owned)),
            None => words.push(argument.into_owned()),
        }
    }
    let record = RustcRecord(words);
    // Cargo's own questions, and the probes of build scripts, have no crate name in the environment.
    let is_crate = env::var("CARGO_CRATE_NAME").is_ok_and(|name| record.value("--crate-name") == Some(&name));
    let Some(path) = record.path().filter(|_| is_crate && !record.runs_in_build()) else {
        return Err(command.exec());
    };
    // With several codegen units there would be a file for each.
    command.args(["--emit=llvm-bc", "-Ccodegen-units=1"]);
    if matches!(record.codegen_option("debuginfo"), None | Some("0" | "none")) {
        command.arg("-Cdebuginfo=line-tables-only");
    }
    // After ThinLTO rustc writes no bitcode.
    if record.codegen_option("lto") == Some("thin") {
        command.arg("-Clto=fat");
    }
    let bitcode = record::bitcode_beside(&path);
    for old in unfinished_bitcode(&path).iter().chain([&bitcode]) {
        fs::remove_file(old).ok();
    }
    fs::write(&path, record.to_bytes())?;
    let status = command.status()?;
    if !status.success() {
        // The others are small modules of rustc's own, such as the allocator's.
        let largest = unfinished_bitcode(&path)
            .into_iter()
            .max_by_key(|file| file.metadata().map_or(0, |file| file.len()));
        if let Some(file) = largest.filter(|_| !bitcode.exists()) {
            fs::rename(file, bitcode)?;
        }
        let line = [path.as_os_str().as_encoded_bytes(), b"\0"].concat();
        fs::OpenOptions::new().append(true).open(failures)?.write_all(&line)?;
        if status.code().is_none() {
            eprintln!("error: rustc ended with {status}");
        }
    }
    Ok(ExitCode::from(status.code().map_or(1, |code| code as u8)))
}

/// Until its backend has finished, rustc keeps a crate's bitcode under the name of a codegen unit.
fn unfinished_bitcode(record: &Path) -> Vec<PathBuf> {
    let start = format!("{}.", record.file_stem().unwrap_or_default().display());
    let is_unit = |name: &str| name.starts_with(&start) && name.ends_with(".rcgu.bc");
    let files = fs::read_dir(record.with_file_name("")).into_iter().flatten().flatten();
    files.filter(|file| file.file_name().to_str().is_some_and(is_unit)).map(|file| file.path()).collect()
}
