//! SARIF 2.1.0, with all that GitHub's code scanning asks for beyond the standard.

use std::collections::BTreeMap;
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_sarif::sarif::{
    self, ArtifactLocation, Invocation, Location, LogicalLocation, MultiformatMessageString, Notification,
    PhysicalLocation, PropertyBag, Region, ReportingConfiguration, ReportingDescriptor,
    ReportingDescriptorReference, ResultLevel, Run, Sarif, Tool, ToolComponent,
};

use super::Renderer;
use super::source::{Sources, path_in_checkout};
use crate::model::{Finding, GapKind, Level, LintInfo, Position, Related, Report, escape, family};

fn rule(lint: &LintInfo) -> ReportingDescriptor {
    let text = |text: &str| MultiformatMessageString::builder().text(plain(text)).build();
    let (name, description) = (lint.name, lint.description());
    let help = format!("{description}\n\n{}\n\n`irlint --explain {name}` shows an example.", lint.fix());
    let level = if lint.level == Level::Error { "error" } else { "warning" };
    let properties = [("tags", [family(name)].into()), ("problem.severity", level.into())];
    ReportingDescriptor::builder()
        .id(name)
        .short_description(text(&lint.summary()))
        .full_description(text(&description))
        .help(MultiformatMessageString { markdown: Some(doubled_braces(&help)), ..text(&help) })
        .default_configuration(
            ReportingConfiguration::builder().enabled(lint.level != Level::Allow).level(level).build(),
        )
        .properties(property_bag(properties))
        .build()
}

fn property_bag<'a>(properties: impl IntoIterator<Item = (&'a str, serde_json::Value)>) -> PropertyBag {
    let properties: BTreeMap<_, _> = properties.into_iter().map(|(key, value)| (key.into(), value)).collect();
    PropertyBag::builder().additional_properties(properties).build()
}

/// SARIF reads a single brace as a placeholder.
fn doubled_braces(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

/// In plain text it also reads brackets as a link.
fn plain(text: &str) -> String {
    doubled_braces(text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")
}

impl Renderer {
    pub(super) fn write_sarif(
        &self,
        out: &mut impl Write,
        report: &Report,
        errors: &[String],
    ) -> io::Result<()> {
        let sources = &mut Sources::default();
        let rules: Vec<_> = self.lints.iter().map(rule).collect();
        let driver =
            ToolComponent::builder().name("irlint").version(env!("CARGO_PKG_VERSION")).rules(rules).build();
        let results: Vec<_> = report.findings.iter().map(|finding| self.result(finding, sources)).collect();
        let run = Run::builder()
            .tool(Tool::builder().driver(driver).build())
            .invocations(vec![self.invocation(report, errors, sources)])
            .column_kind("unicodeCodePoints")
            .results(results)
            .build();
        let log = Sarif::builder().schema(sarif::SCHEMA_URL).version("2.1.0").runs(vec![run]).build();
        writeln!(out, "{}", serde_json::to_string_pretty(&log)?)
    }

    fn invocation(&self, report: &Report, errors: &[String], sources: &mut Sources) -> Invocation {
        let of_error =
            |error: &String| Notification::builder().level("error").message(&plain(&escape(error))).build();
        let of_gap = |gap: &Finding| {
            Notification::builder()
                .level(if gap.gap == Some(GapKind::Failure) { "error" } else { "note" })
                .message(&plain(&self.full_message(gap)))
                .associated_rule(ReportingDescriptorReference::builder().id(&gap.lint).build())
                .locations(vec![self.location(gap, sources)])
                .build()
        };
        let notifications: Vec<_> =
            errors.iter().map(of_error).chain(report.gaps.iter().map(of_gap)).collect();
        Invocation::builder()
            .execution_successful(errors.is_empty() && report.gaps_of(GapKind::Failure).next().is_none())
            .tool_execution_notifications(notifications)
            .build()
    }

    fn result(&self, finding: &Finding, sources: &mut Sources) -> sarif::Result {
        let properties = [
            ("input", Some(&finding.input)),
            ("symbol", finding.symbol.as_ref()),
            ("pass", finding.pass.as_ref()),
        ]
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?.as_str().into())));
        // SARIF wants the elements to differ, which the id sees to.
        let related = |(id, Related { position, message })| {
            let physical = physical_location(&position, sources);
            Location::builder().id(id).physical_location(physical).message(&plain(&escape(&message))).build()
        };
        let related: Vec<_> = (0_i64..).zip(finding.all_related()).map(related).collect();
        // GitHub reads no other key than the second.
        let fingerprints =
            ["irlint/v1", "primaryLocationLineHash"].map(|key| (key.to_owned(), finding.fingerprint.clone()));
        sarif::Result::builder()
            .rule_id(&finding.lint)
            .level(if finding.level == Level::Error { ResultLevel::Error } else { ResultLevel::Warning })
            .message(&plain(&self.full_message(finding)))
            .locations(vec![self.location(finding, sources)])
            .related_locations(related)
            .partial_fingerprints(fingerprints)
            .properties(property_bag(properties))
            .build()
    }

    fn location(&self, finding: &Finding, sources: &mut Sources) -> Location {
        let physical = match &finding.site.position {
            Some(position) => physical_location(position, sources),
            // GitHub wants a region even for a whole file.
            None => in_file(&finding.input, Region::builder().start_line(1).build()),
        };
        let mut location = Location::builder().physical_location(physical).build();
        location.logical_locations = finding.site.function.as_ref().map(|name| {
            vec![
                LogicalLocation::builder()
                    .fully_qualified_name((self.demangle)(name))
                    .decorated_name(name)
                    .kind("function")
                    .build(),
            ]
        });
        location
    }
}

fn physical_location(at: &Position, sources: &mut Sources) -> PhysicalLocation {
    let line = at.line.max(1);
    let mut region = Region::builder().start_line(line).end_line(line).build();
    (region.start_column, region.end_column) =
        sources.columns(at).map(|columns| (columns.start.into(), columns.end.into())).unzip();
    in_file(&path_in_checkout(at), region)
}

fn in_file(path: &str, region: Region) -> PhysicalLocation {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    let uri = format!("{scheme}{}", utf8_percent_encode(path, ESCAPED));
    PhysicalLocation::builder()
        .artifact_location(ArtifactLocation::builder().uri(uri).build())
        .region(region)
        .build()
}
