//! How a child died, and what it left behind.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{assertion, deadlock};

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum Death {
    /// LLVM, or our own code, gave up with a message.
    Aborted,
    Signal(i32),
    OutOfTime,
    /// The system could not run the child, or killed it for its size.
    OutOfResources,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crash {
    pub death: Death,
    /// What the item wrote to standard error.
    pub output: String,
    farewell: Vec<u8>,
}

impl Crash {
    pub(super) fn new(status: ExitStatus, output: String, farewell: Vec<u8>) -> Self {
        let death = match status.signal() {
            _ if output.contains("out of memory") || output.contains("memory allocation") => {
                Death::OutOfResources
            }
            None if status.code() == Some(deadlock::EXIT_CODE) => Death::OutOfResources,
            None | Some(libc::SIGABRT) => Death::Aborted,
            Some(libc::SIGALRM) => Death::OutOfTime,
            Some(libc::SIGKILL) => Death::OutOfResources,
            Some(signal) => Death::Signal(signal),
        };
        Self { death, output, farewell }
    }

    pub(super) fn out_of_resources(error: &io::Error) -> Self {
        Self { death: Death::OutOfResources, output: format!("({error})"), farewell: Vec::new() }
    }

    /// What the item last gave to [`super::Child::leave`].
    pub fn farewell<T: DeserializeOwned>(&self) -> Option<T> {
        postcard::from_bytes(&self.farewell).ok()
    }

    /// All that the item gave to [`super::Child::leave_also`].
    pub fn farewells<T: DeserializeOwned>(&self) -> Vec<T> {
        let mut rest = &self.farewell[..];
        std::iter::from_fn(|| {
            postcard::take_from_bytes(rest).map(|(value, after)| (value, rest = after).0).ok()
        })
        .collect()
    }

    /// LLVM's own words if there are any, else how the child died.
    pub fn reason(&self) -> String {
        if let Some(assertion) = assertion::find(&self.output) {
            return assertion;
        }
        let is_message = |line: &&str| {
            ["error: ", "LLVM ERROR: ", "Assertion", "memory allocation"]
                .iter()
                .any(|mark| line.contains(mark))
        };
        let mut lines = self.output.lines();
        match (lines.clone().find(is_message), self.death) {
            (Some(line), _) => {
                line.trim_start_matches("error: ").trim_start_matches("LLVM ERROR: ").trim().to_owned()
            }
            (None, Death::Aborted) => {
                lines.rfind(|line| !line.trim().is_empty()).unwrap_or("aborted").to_owned()
            }
            (None, Death::Signal(signal)) => format!("crashed with {}", ExitStatus::from_raw(signal)),
            (None, Death::OutOfTime) => "did not finish in time".to_owned(),
            (None, Death::OutOfResources) => {
                format!("ran out of memory or processes {}", self.output).trim().to_owned()
            }
        }
    }
}
