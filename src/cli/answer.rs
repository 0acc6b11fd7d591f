//! What the command prints, and how it exits.

use std::io::{self, Write};
use std::process::ExitCode;

use anstream::AutoStream;
use anstream::stream::{AsLockedWrite, RawStream};

use super::reproducer::Reproducers;
use crate::driver::{self, Coverage, Options};
use crate::model::render::{Format, summarise};
use crate::model::{GapKind, Report, escape};

#[derive(Default)]
pub(super) struct Answer {
    pub output: Vec<u8>,
    pub has_error: bool,
    /// Inputs and options that could not be used, and checks that failed.
    pub problems: Vec<String>,
    /// What was passed over by design.
    pub notes: Vec<String>,
    colour: anstream::ColorChoice,
    reproducers: Reproducers,
}

impl Answer {
    /// For the answer to a query, which is printed as it is.
    pub fn verbatim(output: Vec<u8>) -> Self {
        Self { output, colour: anstream::ColorChoice::Always, ..Self::default() }
    }

    pub fn of_problem(problem: String) -> Self {
        Self { problems: vec![problem], ..Self::default() }
    }

    pub fn of_report(report: Report, problems: Vec<String>, options: &Options) -> Result<Self, String> {
        Self::new(report, problems, options, Reproducers::default())
    }

    pub fn with_reproducers(
        report: Report,
        mut problems: Vec<String>,
        options: &Options,
        mut reproducers: Reproducers,
    ) -> Result<Self, String> {
        problems.extend(reproducers.make_folder(options).err());
        Self::new(report, problems, options, reproducers)
    }

    fn new(
        mut report: Report,
        mut problems: Vec<String>,
        options: &Options,
        mut reproducers: Reproducers,
    ) -> Result<Self, String> {
        // A link sees only a part of the build, and so does a run in which an input or a check failed.
        let is_whole = !options.build.is_wrapped
            && problems.is_empty()
            && report.gaps_of(GapKind::Failure).next().is_none();
        let coverage = if is_whole { Coverage::Whole } else { Coverage::Part };
        let mut notes = driver::apply_baseline(options, &mut report, coverage).unwrap_or_else(|problem| {
            problems.push(problem);
            Vec::new()
        });
        if is_whole {
            notes.extend(options.unmatched());
        }
        reproducers.keep_only(&report.findings);
        let mut output = Vec::new();
        driver::renderer()
            .write(&mut output, options.format, &report, &problems)
            .map_err(|error| error.to_string())?;
        // Only text has colours to strip.
        let colour =
            if options.format == Format::Text { options.color } else { anstream::ColorChoice::Always };
        problems.extend(summarise(report.gaps_of(GapKind::Failure)));
        notes.extend(summarise(report.gaps_of(GapKind::Input)));
        Ok(Self { output, has_error: report.has_error(), problems, notes, colour, reproducers })
    }

    /// The findings go to `out`, and all else to standard error.
    pub fn print(mut self, out: impl RawStream + AsLockedWrite) -> ExitCode {
        let mut out = AutoStream::new(out, self.colour);
        // A reader that has seen enough, such as `head`, is no fault.
        if let Err(error) = out.write_all(&self.output).and_then(|()| out.flush())
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            self.problems.push(format!("cannot write the findings: {error}"));
        }
        self.problems.extend(self.reproducers.write().err());
        for (label, lines) in [("note", &self.notes), ("error", &self.problems)] {
            for line in lines {
                writeln!(io::stderr(), "irlint: {label}: {}", escape(line)).ok();
            }
        }
        ExitCode::from(if self.problems.is_empty() { self.has_error.into() } else { 2 })
    }
}
