//! The front door for the command line. It knows files, workers and exit statuses, but nothing about
//! any lint.

mod answer;
mod blame;
mod catalogue;
mod failure;
mod files;
mod installation;
mod load;
mod lto;
mod project;
mod reproducer;
mod run;
mod worker;
mod wrap;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::driver::Options;
use crate::{llvm, sys};
use answer::Answer;
use installation::plugin_path;
use project::ProjectArguments;

/// Finds LLVM IR that passes the Verifier and then fails to compile, link or run
#[derive(Parser)]
#[command(name = "irlint", version = version(), after_help = "\
Options are also read from the nearest irlint.toml, then from IRLINT_OPTS.
Exit status: 0 for no error, 1 for an error-level finding, 2 if an input or option could not be used, \
or a check could not be run.")]
struct Arguments {
    /// Text IR, bitcode, an object or archive that holds bitcode, a folder of them, or `-`
    #[arg(value_name = "FILE", required_unless_present_any = ["query", "wrap", "ProjectArguments"])]
    files: Vec<PathBuf>,
    #[command(flatten)]
    project: ProjectArguments,
    /// Run a compile or link command, and check it. Options go before this one
    #[arg(long, value_name = "COMMAND", num_args = 1.., allow_hyphen_values = true, conflicts_with = "files")]
    wrap: Vec<OsString>,
    /// List the lints
    #[arg(long, group = "query", help_heading = "Queries")]
    list: bool,
    /// Print a lint's page
    #[arg(long, group = "query", help_heading = "Queries", value_name = "LINT")]
    explain: Option<String>,
    /// Print the path of the pass plugin
    #[arg(long, group = "query", help_heading = "Queries")]
    print_plugin: bool,
    /// Print a completion script
    #[arg(long, group = "query", help_heading = "Queries", value_name = "SHELL")]
    completions: Option<clap_complete::Shell>,
    /// Print the manual page
    #[arg(long, group = "query", help_heading = "Queries")]
    man: bool,
}

fn version() -> String {
    format!("{} (LLVM {})", env!("CARGO_PKG_VERSION"), llvm::version())
}

/// A program of the LLVM that irlint was built for, such as clang.
fn llvm_tool(name: &str) -> Option<PathBuf> {
    let beside_llvm = Path::new(env!("IRLINT_LLVM_BINDIR")).join(name);
    which::which(beside_llvm).or_else(|_| which::which(format!("{name}-{}", env!("IRLINT_LLVM_MAJOR")))).ok()
}

fn command() -> clap::Command {
    Options::declare(Arguments::command())
}

pub fn main() -> ExitCode {
    if let Some(status) = wrap::run() {
        return status;
    }
    let matches = command().get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    answer(&arguments, &matches).unwrap_or_else(Answer::of_problem).print(std::io::stdout().lock())
}

fn answer(arguments: &Arguments, matches: &clap::ArgMatches) -> Result<Answer, String> {
    let mut output = Vec::new();
    match arguments {
        Arguments { list: true, .. } => output = catalogue::list().into(),
        Arguments { explain: Some(lint), .. } => output = catalogue::page(lint)?.into(),
        Arguments { print_plugin: true, .. } => {
            output = [plugin_path()?.as_os_str().as_encoded_bytes(), b"\n"].concat()
        }
        Arguments { completions: Some(shell), .. } => {
            clap_complete::generate(*shell, &mut command(), "irlint", &mut output)
        }
        Arguments { man: true, .. } => {
            clap_mangen::Man::new(command()).render(&mut output).map_err(|error| error.to_string())?
        }
        Arguments { files, project, .. } => {
            return project.lint(files, matches).unwrap_or_else(|| files::lint(files, &options(matches)?));
        }
    }
    Ok(Answer::verbatim(output))
}

/// From all their sources. It also makes the process ready to lint.
fn options(matches: &clap::ArgMatches) -> Result<Options, String> {
    let mut options = Options::of_command(matches).map_err(|error| error.to_string())?;
    llvm::initialize_targets();
    sys::signals::receive_child_statuses();
    options.read_provides()?;
    if let Some(triple) =
        options.build.triple.as_ref().filter(|triple| !llvm::Triple::new(triple).has_backend())
    {
        return Err(format!("--mtriple: this LLVM has no backend for '{triple}'"));
    }
    Ok(options)
}
