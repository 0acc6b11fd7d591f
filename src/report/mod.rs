//! One [`Finding`], and the formats that it is printed in.

mod finding;
mod json;
mod sarif;
pub mod text;

use std::io::{self, Write};

pub use finding::{Finding, Level, Position, Site, Trace, quoted};

#[derive(Clone, Copy, PartialEq, Eq, Default, Debug, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Sarif,
}

/// Text has colours, which `out` strips unless they are wanted.
pub fn write(out: &mut impl Write, format: Format, findings: &[Finding]) -> io::Result<()> {
    match format {
        Format::Text => text::write_findings(out, findings).and_then(|()| text::write_count(out, findings)),
        Format::Json => json::write(out, findings),
        Format::Sarif => sarif::write(out, findings),
    }
}

pub fn has_error(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.level == Level::Error)
}
