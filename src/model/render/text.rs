//! Findings as a compiler prints them.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;

use anstyle::{AnsiColor, Style};
use bstr::ByteSlice;
use rustc_hash::FxHashMap;
use unicode_width::UnicodeWidthStr;

use super::Renderer;
use crate::model::{Finding, Level, Position, escape};

const BOLD: Style = Style::new().bold();
const MARGIN: Style = AnsiColor::BrightBlue.on_default().bold();
const LARGEST_SOURCE: u64 = 64 << 20;
const LONGEST_LINE: usize = 400;

pub fn write_count(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    let count = |level| findings.iter().filter(|finding| finding.level == level).count();
    let totals = [Level::Error, Level::Warning].into_iter().filter_map(|level| match count(level) {
        0 => None,
        1 => Some(format!("1 {}", level.name())),
        many => Some(format!("{many} {}s", level.name())),
    });
    match totals.collect::<Vec<_>>().join(" and ") {
        none if none.is_empty() => Ok(()),
        totals => writeln!(out, "{BOLD}irlint: {totals}{BOLD:#}"),
    }
}

impl Renderer {
    pub fn write_text(&self, out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
        let mut sources = Sources::default();
        findings.iter().try_for_each(|finding| self.write_finding(out, finding, &mut sources))
    }

    fn write_finding(
        &self,
        out: &mut impl Write,
        finding: &Finding,
        sources: &mut Sources,
    ) -> io::Result<()> {
        let colour =
            if finding.level == Level::Error { AnsiColor::BrightRed } else { AnsiColor::BrightYellow };
        let accent = colour.on_default().bold();
        let (place, level, message) = (place(finding), finding.level.name(), escape(&finding.message));
        writeln!(
            out,
            "{BOLD}{place}:{BOLD:#} {accent}{level}:{accent:#} {BOLD}{message}{BOLD:#} [{}]",
            finding.lint
        )?;
        let position = finding.site.position.as_ref();
        if let Some((at, line)) = position.and_then(|at| Some((at, sources.line(at)?))) {
            let shown = |bytes: &[u8]| escape(&bytes.to_str_lossy().replace('\t', "    ")).into_owned();
            writeln!(out, "{MARGIN}{:>5} |{MARGIN:#} {}", at.line, shown(line))?;
            if let Some(before) = (at.column as usize).checked_sub(1).and_then(|end| line.get(..end)) {
                let margin = " ".repeat(at.line.to_string().len().max(5));
                writeln!(
                    out,
                    "{MARGIN}{margin} |{MARGIN:#} {}{accent}^{accent:#}",
                    " ".repeat(shown(before).width())
                )?;
            }
        } else if let Some(instruction) = &finding.site.instruction {
            let shown: String = instruction.chars().take(LONGEST_LINE).collect();
            writeln!(out, "{MARGIN}      |{MARGIN:#} {}", escape(&shown))?;
        }
        for (label, remark) in self.remarks(finding) {
            writeln!(out, "      {MARGIN}={MARGIN:#} {BOLD}{label}:{BOLD:#} {}", escape(&remark))?;
        }
        writeln!(out)
    }

    /// The lines after the message, each with its label.
    pub fn remarks(&self, finding: &Finding) -> Vec<(&'static str, String)> {
        let function = finding.site.function.as_deref().map(|name| match name {
            "" => "in an unnamed global".to_owned(),
            _ => format!("in `{}`", (self.demangle)(name)),
        });
        let input = finding
            .site
            .position
            .as_ref()
            .filter(|at| at.file != finding.input)
            .map(|_| format!("in {}", finding.origin()));
        let whereabouts =
            [function, input].into_iter().flatten().reduce(|function, input| format!("{function}, {input}"));
        let pass = finding.pass.as_ref().map(|pass| format!("caused by the pass `{pass}`"));
        let confirmed = finding.confirmed.then(|| "confirmed by running the backend".to_owned());
        let inlined = finding.site.inlined_at.iter().map(|at| format!("inlined at {}", position(at)));
        let notes = whereabouts
            .into_iter()
            .chain(inlined)
            .chain(
                finding
                    .related
                    .iter()
                    .map(|other| format!("{}: {}", position(&other.position), other.message)),
            )
            .chain(finding.notes.iter().cloned())
            .chain(pass)
            .chain(confirmed);
        notes.map(|note| ("note", note)).chain(finding.help.clone().map(|help| ("help", help))).collect()
    }
}

/// `file:line:column`, or else the input.
pub fn place(finding: &Finding) -> String {
    escape(&finding.site.position.as_ref().map_or_else(|| finding.origin(), position)).into_owned()
}

fn position(at: &Position) -> String {
    match at {
        Position { file, line, column: 0, .. } => format!("{file}:{line}"),
        Position { file, line, column, .. } => format!("{file}:{line}:{column}"),
    }
}

#[derive(Default)]
struct Sources(FxHashMap<PathBuf, Vec<Vec<u8>>>);

impl Sources {
    fn line(&mut self, at: &Position) -> Option<&[u8]> {
        let lines = self.0.entry(at.path()).or_insert_with_key(|path| {
            // The IR names the file, so it may be a device or a pipe.
            let is_source =
                fs::metadata(path).is_ok_and(|file| file.is_file() && file.len() <= LARGEST_SOURCE);
            let content = is_source.then(|| fs::read(path).ok()).flatten().unwrap_or_default();
            content.lines().map(<[u8]>::to_vec).collect()
        });
        lines
            .get(at.line.checked_sub(1)? as usize)
            .map(Vec::as_slice)
            .filter(|line| line.len() <= LONGEST_LINE)
    }
}
