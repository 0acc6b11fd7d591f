//! Findings as a compiler prints them.

use std::io::{self, Write};

use annotate_snippets::{Annotation, AnnotationKind, Element, Group, Padding, Snippet};
use anstyle::{AnsiColor, Style};
use bstr::ByteSlice;

use super::Renderer;
use super::source::Sources;
use crate::model::{Finding, Level, Position, escape};

const BOLD: Style = Style::new().bold();
const LONGEST_INSTRUCTION: usize = 400;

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
        let (colour, kind) = match finding.level {
            Level::Error => (AnsiColor::BrightRed, annotate_snippets::Level::ERROR),
            _ => (AnsiColor::BrightYellow, annotate_snippets::Level::WARNING),
        };
        let accent = colour.on_default().bold();
        let (place, level, message) = (place(finding), finding.level.name(), escape(&finding.message));
        // Editors and scripts read this line, so it has clang's form and not that of annotate-snippets.
        writeln!(
            out,
            "{BOLD}{place}:{BOLD:#} {accent}{level}:{accent:#} {BOLD}{message}{BOLD:#} [{}]",
            finding.lint
        )?;
        let elements = self.elements(finding, sources);
        if !elements.is_empty() {
            let group = Group::with_level(kind).elements(elements);
            writeln!(out, "{}", annotate_snippets::Renderer::styled().render(&[group]))?;
        }
        writeln!(out)
    }

    /// The finding's own line, those of its other places, and then its notes and its help.
    fn elements(&self, finding: &Finding, sources: &mut Sources) -> Vec<Element<'static>> {
        let own = finding.site.position.as_ref().and_then(|at| snippet(sources, at, None));
        let mut elements: Vec<Element> = Vec::new();
        // Without a line of its own, another place would be taken for that of the fault.
        let has_own = own.is_some();
        elements.extend(own.or_else(|| instruction(finding)).map(Element::from));
        let mut unseen = Vec::new();
        for (other, note) in finding.all_related().zip(place_notes(finding)) {
            match snippet(sources, &other.position, Some(&other.message)).filter(|_| has_own) {
                Some(snippet) => {
                    elements.push(snippet.path(escape(&other.position.file).into_owned()).into())
                }
                None => unseen.push(note),
            }
        }
        if elements.is_empty() && finding.help.is_some() {
            elements.push(Padding.into());
        }
        for (label, remark) in self.remarks_with(finding, unseen) {
            let level = annotate_snippets::Level::NOTE.with_name(label);
            elements.push(level.message(escape(&remark).into_owned()).into());
        }
        elements
    }

    /// All that follows the message, for a format that shows no source. Each line has its label.
    pub fn remarks(&self, finding: &Finding) -> Vec<(&'static str, String)> {
        self.remarks_with(finding, place_notes(finding).collect())
    }

    fn remarks_with(&self, finding: &Finding, places: Vec<String>) -> Vec<(&'static str, String)> {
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
        let notes =
            whereabouts.into_iter().chain(places).chain(finding.notes.clone()).chain(pass).chain(confirmed);
        notes.map(|note| ("note", note)).chain(finding.help.clone().map(|help| ("help", help))).collect()
    }

    /// The message and the remarks as one text.
    pub(super) fn full_message(&self, finding: &Finding) -> String {
        let remarks = self.remarks(finding);
        let lines = remarks.iter().map(|(label, remark)| format!("\n{label}: {}", escape(remark)));
        escape(&finding.message).into_owned() + &lines.collect::<String>()
    }
}

/// One for each of [`Finding::all_related`].
fn place_notes(finding: &Finding) -> impl Iterator<Item = String> {
    let inlined = finding.site.inlined_at.iter().map(|at| format!("inlined at {}", position(at)));
    inlined.chain(finding.related.iter().map(|it| format!("{}: {}", position(&it.position), it.message)))
}

/// A place with a label is a secondary one.
fn snippet(
    sources: &mut Sources,
    at: &Position,
    label: Option<&str>,
) -> Option<Snippet<'static, Annotation<'static>>> {
    let line = sources.line(at)?;
    let shown = |bytes: &[u8]| bytes.to_str_lossy().split('\t').map(escape).collect::<Vec<_>>().join("\t");
    let [before, token, after] = [line.before, line.token, line.after].map(shown);
    let kind = if label.is_some() { AnnotationKind::Context } else { AnnotationKind::Primary };
    let mark = kind.span(before.len()..before.len() + token.len());
    let snippet = Snippet::source(before + &token + &after).line_start(at.line as usize);
    Some(snippet.annotation(mark.label(label.map(|label| escape(label).into_owned()))))
}

/// The IR stands in where there is no source to show.
fn instruction(finding: &Finding) -> Option<Snippet<'static, Annotation<'static>>> {
    let text: String = finding.site.instruction.as_ref()?.chars().take(LONGEST_INSTRUCTION).collect();
    Some(Snippet::source(escape(&text).into_owned()).line_numbering(false).fold(false))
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
