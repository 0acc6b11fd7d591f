//! Lints a project from its build system's description.

mod cargo;
mod database;
mod paths;

use std::ffi::OsString;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use super::answer::Answer;
use super::reproducer::Reproducers;
use super::run::LintRun;
use crate::driver::{Driver, Options, Scope};
use crate::facts::Source;
use crate::lints::{self, Check};
use crate::model::{Finding, Gap, Level, Report};

// The flags that name a project. Clap would take a doc comment for the command's description.
#[derive(clap::Args)]
pub(super) struct ProjectArguments {
    /// Lint the files of DIR/compile_commands.json, each with its own flags. Each FILE then selects a source file or a folder
    #[arg(short = 'p', long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// How many files -p works on at once [default: one for each core]
    #[arg(short, long, value_name = "N", requires = "project")]
    jobs: Option<NonZero<usize>>,
    /// From `cargo irlint`: all that the user wrote after it
    #[arg(long, hide = true, num_args = 0.., allow_hyphen_values = true, exclusive = true)]
    cargo: Option<Vec<OsString>>,
}

impl ProjectArguments {
    /// None unless a project is named. `files` are the other arguments.
    pub fn lint(&self, files: &[PathBuf], matches: &clap::ArgMatches) -> Option<Result<Answer, String>> {
        if let Some(words) = &self.cargo {
            return Some(cargo::lint(words));
        }
        let path = self.project.as_ref()?;
        Some(super::options(matches).and_then(|options| database::lint(path, files, self.jobs, options)))
    }
}

/// With the `irlint.toml` above the sources, unless there is a nearer one.
fn near_sources(options: Options, sources: &[&Path]) -> Result<Options, String> {
    let Some(mut found) = options.near_sources(sources).map_err(|error| error.to_string())? else {
        return Ok(options);
    };
    found.read_provides()?;
    Ok(found)
}

/// As if `--provides` also named these files.
fn with_provides(options: &Options, files: &[PathBuf]) -> Result<Options, String> {
    let parameters: Vec<_> = files.iter().map(|file| format!("provides={}", file.display())).collect();
    let mut options = options.with_parameters(&parameters.join(";")).map_err(|error| error.to_string())?;
    options.read_provides()?;
    Ok(options)
}

/// Whether its lint looks at all the files of a program, so that another file could change it.
fn rests_on_program(finding: &Finding) -> bool {
    let checks = lints::all().filter(|lint| lint.info.name == finding.lint).flat_map(|lint| lint.checks);
    checks.map(Check::inner).any(|check| matches!(check, Check::Program(..) | Check::Offload(..)))
}

/// Makes an error a warning, and says why.
fn cast_doubt(finding: &mut Finding, reason: &str) {
    if finding.level == Level::Error && finding.gap.is_none() {
        finding.level = Level::Warning;
        finding.notes.push(reason.to_owned());
    }
}

/// What has been learnt of a project so far.
#[derive(Default)]
struct ProjectReport {
    report: Report,
    problems: Vec<String>,
    reproducers: Reproducers,
}

impl ProjectReport {
    fn add_run(&mut self, run: LintRun) {
        self.problems.extend(run.problems());
        self.reproducers.add(&run);
        self.report.findings.extend(run.report.findings);
        self.report.gaps.extend(run.report.gaps);
    }

    fn add_gap(&mut self, input: &str, gap: &Gap, options: &Options) {
        let source = Source { input: input.to_owned(), ..Source::default() };
        Driver::new(options, Scope::All).add_gap(&mut self.report, &source, gap);
    }

    fn into_answer(mut self, options: &Options) -> Result<Answer, String> {
        self.report.findings.iter_mut().chain(&mut self.report.gaps).for_each(paths::relocate);
        self.report.sort();
        self.problems.sort();
        self.problems.dedup();
        Answer::with_reproducers(self.report, self.problems, options, self.reproducers)
    }
}

fn llvm_major() -> u32 {
    env!("IRLINT_LLVM_MAJOR").parse().expect("the build script gives a number")
}
