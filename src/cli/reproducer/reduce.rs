//! Shrinks the bodies of functions with llvm-reduce.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, io};

use super::Subject;
use super::shrink::Shrinker;
use crate::cli::llvm_tool;
use crate::sys::log;

/// A module with no more instructions than this is easy to read already.
const SMALL_ENOUGH: usize = 10;

const TIME_LIMIT: Duration = Duration::from_secs(60);

/// The others change signatures and attributes, and take most of the time for little gain.
const DELTA_PASSES: &str = "simplify-conditionals-true,simplify-conditionals-false,unreachable-basic-blocks,\
                            basic-blocks,simplify-cfg,instructions,functions,global-variables,metadata,named-metadata";

pub(super) struct Reducer {
    program: Option<PathBuf>,
    has_said_it_is_missing: bool,
}

impl Reducer {
    pub fn new() -> Self {
        let program = llvm_tool("llvm-reduce").or_else(|| which::which("llvm-reduce").ok());
        Self { program, has_said_it_is_missing: false }
    }

    /// A module stays as it is unless the smaller one gives the same finding.
    pub fn reduce(&mut self, subject: &Subject, modules: &mut [Vec<u8>]) -> io::Result<()> {
        let shrinker = Shrinker::new(subject);
        for index in 0..modules.len() {
            if shrinker.count_instructions(&modules[index]) <= SMALL_ENOUGH {
                continue;
            }
            let Some(program) = &self.program else {
                if !std::mem::replace(&mut self.has_said_it_is_missing, true) {
                    eprintln!("irlint: note: install llvm-reduce, and --reproducer shrinks functions too");
                }
                return Ok(());
            };
            let Some(reduced) = run(program, subject, modules, index)? else { continue };
            let whole = std::mem::replace(&mut modules[index], reduced);
            if !shrinker.shows(modules) {
                modules[index] = whole;
            }
        }
        Ok(())
    }
}

fn run(program: &Path, subject: &Subject, modules: &[Vec<u8>], index: usize) -> io::Result<Option<Vec<u8>>> {
    let scratch = tempfile::Builder::new().prefix("irlint-").tempdir()?;
    let (folder, name) = (scratch.path(), |index: usize| format!("{index}.ll"));
    for (index, module) in modules.iter().enumerate() {
        fs::write(folder.join(name(index)), module)?;
    }
    // llvm-reduce adds the file to try as the last argument. The modules keep their order, as in a link.
    let files =
        (0..modules.len()).map(|other| if other == index { "\"$1\"".to_owned() } else { name(other) });
    let flags = shlex::try_join(subject.flags().iter().map(String::as_str)).map_err(io::Error::other)?;
    let command = format!("\"$IRLINT\" {flags} {}", files.collect::<Vec<_>>().join(" "));
    fs::write(folder.join("test.sh"), command + " | grep -qFf expected\n")?;
    fs::write(folder.join("expected"), subject.expected_json())?;
    // It hides any in the folders above.
    fs::write(folder.join("irlint.toml"), "")?;
    log!("running {} on a reproducer", program.display());
    let mut process = Command::new(program)
        .args(["--test=/bin/sh", "--test-arg=test.sh", "--max-pass-iterations=2", "-o", "reduced.ll"])
        .args([format!("--delta-passes={DELTA_PASSES}"), name(index)])
        .current_dir(folder)
        .envs([("IRLINT", std::env::current_exe()?), ("TMPDIR", folder.to_owned())])
        .env_remove("IRLINT_OPTS")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()?;
    // It saves its best result as it goes, so there is one even if it is stopped.
    let start = Instant::now();
    let status = loop {
        if let Some(status) = process.try_wait()? {
            break status;
        }
        if start.elapsed() > TIME_LIMIT {
            process.kill()?;
        }
        std::thread::sleep(Duration::from_millis(10));
    };
    if !status.success() {
        let cause = match start.elapsed() > TIME_LIMIT {
            true => format!("was stopped after {} s", TIME_LIMIT.as_secs()),
            false => format!("failed ({status})"),
        };
        eprintln!("irlint: note: llvm-reduce {cause}, so a reproducer may be larger than it need be");
    }
    Ok(fs::read(folder.join("reduced.ll")).ok())
}
