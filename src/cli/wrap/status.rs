//! Passes a wrapped tool's status on. `cargo-irlint` shares this file.

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

/// As a shell reports it.
pub fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
