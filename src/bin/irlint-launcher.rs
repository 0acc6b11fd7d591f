//! Starts a wrapped compile without loading LLVM, which takes as long as a small compile does.
//! It hands everything else to the full program.

#[path = "../driver/options/search.rs"]
mod driver;
#[path = "../cli/installation.rs"]
mod installation;
#[path = "../cli/wrap/launch/mod.rs"]
mod launch;

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use installation::{plugin_path, program_path};

fn main() -> ExitCode {
    if let Some(Err(status)) = launch::Invocation::current().map(|mut invocation| invocation.launch()) {
        return status;
    }
    match program_path() {
        Ok(program) => {
            let error = Command::new(&program).args(std::env::args_os().skip(1)).exec();
            launch::cannot_run(program.as_ref(), &error)
        }
        Err(problem) => launch::fail(&problem),
    }
}
