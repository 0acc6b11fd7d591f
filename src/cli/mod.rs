//! The front door for the command line. It knows files, workers and exit statuses, but nothing about
//! any lint.

mod blame;
mod catalogue;
mod failure;
mod load;
mod reproducer;
mod run;
mod worker;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anstream::AutoStream;
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::driver::{self, Options};
use crate::model::render::{Format, summarise};
use crate::model::{GapKind, escape};
use crate::{llvm, object, sys};

/// Lints for LLVM IR that verifies but will not compile, link or load
#[derive(Parser)]
#[command(name = "irlint", version = version(), after_help = "\
Options are also read from the nearest irlint.toml, then from IRLINT_OPTS.
Exit status: 0 for no error, 1 for an error-level finding, 2 if an input or option could not be used, \
or a check could not be run.")]
struct Arguments {
    /// Text IR, bitcode, an object or archive that holds bitcode, a folder of them, or `-`
    #[arg(value_name = "FILE", required_unless_present = "query")]
    files: Vec<PathBuf>,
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

fn command() -> clap::Command {
    Options::declare(Arguments::command())
}

/// What to print, and how to exit.
#[derive(Default)]
struct Answer {
    output: Vec<u8>,
    has_error: bool,
    /// Inputs and options that could not be used, and checks that failed.
    problems: Vec<String>,
    /// What was passed over by design.
    notes: Vec<String>,
    colour: anstream::ColorChoice,
}

pub fn main() -> ExitCode {
    let matches = command().get_matches();
    let arguments = Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let mut answer = answer(&arguments, &matches)
        .unwrap_or_else(|problem| Answer { problems: vec![problem], ..Answer::default() });
    let mut out = AutoStream::new(io::stdout().lock(), answer.colour);
    // A reader that has seen enough, such as `head`, is no fault.
    if let Err(error) = out.write_all(&answer.output).and_then(|()| out.flush())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        answer.problems.push(format!("cannot write the findings: {error}"));
    }
    for (label, lines) in [("note", &answer.notes), ("error", &answer.problems)] {
        for line in lines {
            writeln!(io::stderr(), "irlint: {label}: {}", escape(line)).ok();
        }
    }
    ExitCode::from(if answer.problems.is_empty() { answer.has_error.into() } else { 2 })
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
        Arguments { files, .. } => return lint(files, matches),
    }
    Ok(Answer { output, colour: anstream::ColorChoice::Always, ..Answer::default() })
}

fn lint(files: &[PathBuf], matches: &clap::ArgMatches) -> Result<Answer, String> {
    let mut options = Options::from_environment().map_err(|error| error.to_string())?;
    options.apply(matches);
    if options.watch_only && options.pipeline.is_none() {
        return Err("--watch-only: there is nothing to watch without --passes or -O".to_owned());
    }
    llvm::initialize_targets();
    sys::signals::receive_child_statuses();
    options.read_provides()?;
    if let Some(triple) =
        options.build.triple.as_ref().filter(|triple| !llvm::Triple::new(triple).has_backend())
    {
        return Err(format!("--mtriple: this LLVM has no backend for '{triple}'"));
    }
    let inputs: Vec<_> =
        files.iter().enumerate().flat_map(|(argument, path)| object::expand(argument, path)).collect();
    let run = run::lint(&inputs, &options, true);
    let (mut problems, fruitful) = (run.problems(), run.fruitful_arguments());
    for (_, path) in files.iter().enumerate().filter(|(argument, _)| !fruitful.contains(argument)) {
        let why = if path.is_dir() {
            "no LLVM IR in this folder"
        } else {
            "machine code with no LLVM IR in it; compile with -flto or -emit-llvm, or give it to --provides"
        };
        problems.push(format!("{}: nothing to lint: {why}", object::display_name(path)));
    }
    if let Some(folder) = &options.reproducer {
        problems.extend(reproducer::write_all(folder, &run).err());
    }
    let mut output = Vec::new();
    driver::renderer()
        .write(&mut output, options.format, &run.report, &problems)
        .map_err(|error| error.to_string())?;
    // Only text has colours to strip.
    let colour =
        if options.format == Format::Text { options.color_choice() } else { anstream::ColorChoice::Always };
    problems.extend(summarise(run.report.gaps_of(GapKind::Failure)));
    let notes = summarise(run.report.gaps_of(GapKind::Input));
    Ok(Answer { output, has_error: run.report.has_error(), problems, notes, colour })
}

/// Beside the command in a build folder, or where `scripts/install` puts it.
fn plugin_path() -> Result<PathBuf, String> {
    let command = std::env::current_exe().map_err(|error| error.to_string())?;
    let places = ["libirlint.so", "../lib/irlint/libirlint.so"].map(|place| command.with_file_name(place));
    places.iter().find_map(|path| path.canonicalize().ok()).ok_or_else(|| {
        "the plugin is not installed beside this command, as `cargo install` copies only commands; \
         run `scripts/install PREFIX` in a clone of irlint, or install its .deb or tarball"
            .to_owned()
    })
}
