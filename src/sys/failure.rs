//! Why a child gave no result, and what it left behind.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use rustix::process::{Resource, getrlimit};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::panics::Panic;
use crate::model::Gap;

#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
pub enum Termination {
    /// It brought this signal on itself.
    #[error("a child process crashed with {}", ExitStatus::from_raw(*.0))]
    Crashed(i32),
    #[error("a child process exited early with status {0}")]
    Exited(i32),
    #[error("{0}")]
    Panicked(Panic),
    #[error("a child process ran out of memory")]
    OutOfMemory,
    /// It crashed under a limit that is too low to tell a fault from an overflow.
    #[error("a child process crashed, with a stack of only {0} KiB")]
    SmallStack(u64),
    /// A signal came from outside.
    #[error("a child process was killed by {}", ExitStatus::from_raw(*.0))]
    Killed(i32),
    /// It did not crash, and a host that ignores `SIGCHLD` or reaps children took its status.
    #[error("a child process was killed")]
    Vanished,
    #[error("a child process did not finish in {0:.1} s of processor time")]
    TimedOut(f64),
    #[error("a child process was stopped or blocked, and made no progress")]
    Stalled,
    #[error("each child process that was tried waited for a lock that another thread of the host held")]
    Deadlocked,
    /// With the `errno`.
    #[error("no child process could be started: {}", explain(*.0))]
    NotStarted(i32),
}

fn explain(errno: i32) -> String {
    match errno {
        libc::EAGAIN => "the limit on processes is reached".to_owned(),
        libc::EMFILE | libc::ENFILE => "the limit on open files is reached".to_owned(),
        libc::ENOMEM => "there is too little memory".to_owned(),
        _ => io::Error::from_raw_os_error(errno).to_string(),
    }
}

impl Termination {
    /// If the limit on the stack is so low that ordinary work may have caused this signal.
    pub fn small_stack(signal: i32) -> Option<Self> {
        let bytes = getrlimit(Resource::Stack).current.filter(|&bytes| bytes < 1 << 20)?;
        (signal == libc::SIGSEGV).then_some(Self::SmallStack(bytes >> 10))
    }

    /// Whether the work itself ended the child, and not the system or a fault of irlint's.
    pub fn is_crash(&self) -> bool {
        matches!(self, Self::Crashed(_) | Self::Exited(_))
    }

    pub fn gap(&self, what: impl Into<String>) -> Gap {
        let cure = match self {
            Self::NotStarted(libc::EAGAIN) => Some("raise `ulimit -u`, or run fewer jobs"),
            Self::NotStarted(libc::EMFILE) => Some("raise `ulimit -n`"),
            Self::NotStarted(libc::ENOMEM) | Self::OutOfMemory => {
                Some("raise `ulimit -v`, or run fewer jobs")
            }
            Self::SmallStack(_) => Some("raise `ulimit -s`"),
            Self::Killed(libc::SIGKILL) => Some("if the system killed it for its size, run fewer jobs"),
            Self::Killed(libc::SIGXCPU) => Some("raise `ulimit -t`"),
            Self::TimedOut(_) => Some("set IRLINT_TIME_FACTOR above 1 to allow more time"),
            Self::Deadlocked => Some("run the host with one thread"),
            Self::Panicked(_) => Some(Panic::CURE),
            _ => None,
        };
        Gap { cure: cure.map(str::to_owned), ..Gap::failure(what, self.to_string()) }
    }
}

#[derive(Clone, Debug)]
pub struct ChildFailure {
    pub termination: Termination,
    /// What the item wrote to standard output and standard error.
    pub output: String,
    pub(super) checkpoints: Vec<Vec<u8>>,
    pub(super) error: Option<Vec<u8>>,
}

impl ChildFailure {
    pub(super) fn new(termination: Termination) -> Self {
        Self { termination, output: String::new(), checkpoints: Vec::new(), error: None }
    }

    /// What the item gave to [`super::Child::checkpoint`], in order.
    pub fn checkpoints<T: DeserializeOwned>(&self) -> impl DoubleEndedIterator<Item = T> {
        self.checkpoints.iter().map(|bytes| decode(bytes))
    }

    /// What the item first gave to [`super::Child::report_error`].
    pub fn error<T: DeserializeOwned>(&self) -> Option<T> {
        self.error.as_deref().map(decode)
    }
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> T {
    postcard::from_bytes(bytes).expect("a child sends the type that its parent reads")
}
