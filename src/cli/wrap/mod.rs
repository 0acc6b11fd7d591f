//! `--wrap`: runs a compile or link command, and checks it.

mod check;
mod driver_link;
mod launch;
mod linker;
mod lto_objects;
mod preview;

use std::os::unix::process::ExitStatusExt;
use std::process::{ExitCode, ExitStatus};

use super::installation::plugin_path;
use launch::tool::ToolKind;
pub(super) use launch::words::WrappedWords;
use launch::{Invocation, PendingLink};

/// None unless this process was started to wrap a command.
pub(super) fn run() -> Option<ExitCode> {
    let mut invocation = driver_link::as_linker().or_else(Invocation::current)?;
    Some(match invocation.launch() {
        Err(status) => status,
        Ok(PendingLink { tool, words }) if tool.kind == ToolKind::Linker => {
            linker::run(&invocation, &tool, &words)
        }
        Ok(PendingLink { tool, words }) => driver_link::run(invocation, &tool, &words),
    })
}

/// As a shell reports it.
fn exit_code(status: ExitStatus) -> ExitCode {
    ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}
