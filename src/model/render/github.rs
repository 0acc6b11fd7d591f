//! The workflow commands of GitHub Actions, which show a finding beside its line in a pull request.

use std::io::{self, Write};

use super::Renderer;
use super::source::{Sources, path_in_checkout};
use crate::model::{Finding, escape};

impl Renderer {
    pub(super) fn write_github(&self, out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
        let mut sources = Sources::default();
        for finding in findings {
            let position = finding.site.position.as_ref();
            let file = position.map_or_else(|| finding.input.clone(), path_in_checkout);
            write!(out, "::{} file={}", finding.level.name(), property(&file))?;
            if let Some(at) = position {
                write!(out, ",line={0},endLine={0}", at.line)?;
            }
            if let Some(columns) = position.and_then(|at| sources.columns(at)) {
                write!(out, ",col={},endColumn={}", columns.start, columns.end)?;
            }
            // The job's log shows only the message, so that repeats the place.
            let message = format!("{}: {}", super::place(finding), self.full_message(finding));
            writeln!(out, ",title=irlint ({})::{}", finding.lint, data(&message))?;
        }
        Ok(())
    }
}

/// The runner decodes only these few escapes, so a URL's encoding would show.
fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&escape(text)).replace(':', "%3A").replace(',', "%2C")
}
