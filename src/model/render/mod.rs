//! Prints a [`Report`] as text, JSON, SARIF or commands for GitHub Actions.

mod github;
mod json;
mod sarif;
mod source;
mod summary;
mod text;

use std::io::{self, Write};

pub use summary::summarise;
pub use text::{place, write_count};

use super::{LintInfo, Report};

#[derive(Clone, Copy, PartialEq, Eq, Default, Debug)]
pub enum Format {
    #[default]
    Text,
    Json,
    Sarif,
    Github,
}

/// What the formats need from the layers above.
pub struct Renderer {
    pub lints: Vec<LintInfo>,
    pub demangle: fn(&str) -> String,
}

impl Renderer {
    /// Text has colours, which `out` strips unless they are wanted. `errors` tell of the inputs and
    /// options that could not be used; only SARIF has a place for them.
    pub fn write(
        &self,
        out: &mut impl Write,
        format: Format,
        report: &Report,
        errors: &[String],
    ) -> io::Result<()> {
        match format {
            Format::Text => {
                self.write_text(out, &report.findings)?;
                write_count(out, &report.findings)
            }
            Format::Json => json::write(out, &report.findings),
            Format::Sarif => self.write_sarif(out, report, errors),
            Format::Github => self.write_github(out, &report.findings),
        }
    }
}
