//! Runs this very command again, with a question for the irlint in it. The question and the answer
//! travel through a scratch folder, which also takes the command's output.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use bstr::ByteSlice;
use rustix::process::{Signal, set_parent_process_death_signal};
use rustix::time::{ClockId, clock_gettime};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::child::encode;
use super::watchdog::TIME_FACTOR;
use super::{Child, log};

/// Names the scratch folder in the second run.
const VARIABLE: &str = "IRLINT_RERUN";
/// Work that has taken longer than this is not done twice.
const LONGEST: Duration = Duration::from_secs(60);

/// `arguments` are added to the command's own, and `-o` too. The error says why there is no answer.
pub fn ask<A: DeserializeOwned>(
    purpose: &str,
    question: &impl Serialize,
    arguments: &[String],
) -> Result<A, String> {
    let spent = Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    if spent > LONGEST.mul_f64(*TIME_FACTOR) {
        return Err("a second run would take too long".to_owned());
    }
    let words: Vec<_> = std::env::args_os().collect();
    if let Some(word) =
        words.iter().zip(&words[1..]).find(|(last, word)| *last != "-o" && is_unrepeatable(word))
    {
        return Err(format!("a second run would disturb {}", word.1.display()));
    }
    log!("starting a child to {purpose}");
    let limit = (Duration::from_secs(30) + 30 * spent).mul_f64(*TIME_FACTOR);
    let answer = run(&words, arguments, &encode(question), limit).map_err(|error| error.to_string())?;
    answer.and_then(|bytes| postcard::from_bytes(&bytes).ok()).ok_or("a second run gave no answer".to_owned())
}

fn run(
    words: &[OsString],
    arguments: &[String],
    question: &[u8],
    limit: Duration,
) -> io::Result<Option<Vec<u8>>> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("question"), question)?;
    let (options, files) = words.split_at(words.iter().position(|word| word == "--").unwrap_or(words.len()));
    // A file can be read again, but not a pipe.
    let input =
        Some("/proc/self/fd/0").filter(|path| Path::new(path).is_file()).map(File::open).transpose()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0(&options[0]).args(&options[1..]).args(arguments).arg("-o").arg(folder.path().join("output"));
    command.args(files).env(VARIABLE, folder.path()).env("TMPDIR", folder.path());
    command.stdin(input.map_or(Stdio::null(), Stdio::from)).stdout(Stdio::null()).stderr(Stdio::null());
    // SAFETY: the closure makes one system call.
    unsafe { command.pre_exec(|| Ok(set_parent_process_death_signal(Some(Signal::KILL))?)) };
    let (mut process, start) = (command.spawn()?, Instant::now());
    // An error means that the host has reaped it.
    while let Ok(None) = process.try_wait() {
        if start.elapsed() > limit {
            process.kill()?;
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(fs::read(folder.path().join("answer")).ok())
}

/// Whether an argument names a pipe, or a file that this process is writing.
fn is_unrepeatable(word: &OsStr) -> bool {
    let is_being_written = |descriptor: fs::DirEntry| {
        let is_writable = descriptor.metadata().ok()?.permissions().mode() & 0o200 != 0;
        let file = fs::read_link(descriptor.path()).ok().filter(|file| is_writable && file.is_file())?;
        word.as_encoded_bytes().ends_with_str(file.file_name()?.as_encoded_bytes()).then_some(())
    };
    fs::metadata(word).is_ok_and(|file| file.file_type().is_fifo())
        || fs::read_dir("/proc/self/fd").into_iter().flatten().flatten().find_map(is_being_written).is_some()
}

/// The second run's side.
pub struct Rerun(PathBuf);

impl Rerun {
    /// None unless this process is a second run. If it is, it counts as a [`Child`] from now on.
    pub fn current<Q: DeserializeOwned>() -> Option<(Self, Q)> {
        let folder = PathBuf::from(std::env::var_os(VARIABLE)?);
        let question = postcard::from_bytes(&fs::read(folder.join("question")).ok()?).ok()?;
        Child::current().or_else(|| Child::adopt_process().ok())?;
        Some((Self(folder), question))
    }

    pub fn answer(&self, answer: &impl Serialize) {
        // The first run reports that there is none.
        fs::write(self.0.join("answer"), encode(answer)).ok();
    }
}
