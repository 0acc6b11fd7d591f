//! `--wrap`: runs a compile or link command, and checks it.

mod check;
mod driver_link;
mod launch;
mod linker;
mod lto_objects;
mod preview;
mod status;

use std::process::ExitCode;

use super::installation::plugin_path;
pub(super) use launch::tool::LAUNCHERS;
use launch::tool::ToolKind;
pub(super) use launch::words::WrappedWords;
use launch::{Invocation, PendingLink};
use status::exit_code;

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
