//! SARIF 2.1.0, for code-scanning services.

use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_sarif::sarif::{
    self, ArtifactLocation, Invocation, Location, LogicalLocation, MultiformatMessageString, Notification,
    PhysicalLocation, PropertyBag, Region, ReportingDescriptor, ReportingDescriptorReference, ResultLevel,
    Run, Sarif, Tool, ToolComponent,
};

use super::Renderer;
use crate::model::{Finding, GapKind, Level, LintInfo, Position, Related, Report};

fn rule(lint: &LintInfo) -> ReportingDescriptor {
    ReportingDescriptor::builder()
        .id(lint.name)
        .short_description(MultiformatMessageString::builder().text(lint.summary()).build())
        .help(MultiformatMessageString::builder().text(lint.page()).markdown(lint.page()).build())
        .build()
}

/// SARIF reads brackets as links.
fn plain(text: &str) -> String {
    text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]")
}

impl Renderer {
    pub(super) fn write_sarif(
        &self,
        out: &mut impl Write,
        report: &Report,
        errors: &[String],
    ) -> io::Result<()> {
        let rules: Vec<_> = self.lints.iter().map(rule).collect();
        let driver =
            ToolComponent::builder().name("irlint").version(env!("CARGO_PKG_VERSION")).rules(rules).build();
        let results: Vec<_> = report.findings.iter().map(|finding| self.result(finding)).collect();
        let run = Run::builder()
            .tool(Tool::builder().driver(driver).build())
            .invocations(vec![self.invocation(report, errors)])
            .results(results)
            .build();
        let log = Sarif::builder().schema(sarif::SCHEMA_URL).version("2.1.0").runs(vec![run]).build();
        writeln!(out, "{}", serde_json::to_string_pretty(&log)?)
    }

    fn invocation(&self, report: &Report, errors: &[String]) -> Invocation {
        let of_error = |error: &String| Notification::builder().level("error").message(&plain(error)).build();
        let of_gap = |gap: &Finding| {
            Notification::builder()
                .level(if gap.gap == Some(GapKind::Failure) { "error" } else { "note" })
                .message(&self.message(gap))
                .associated_rule(ReportingDescriptorReference::builder().id(&gap.lint).build())
                .locations(vec![self.location(gap)])
                .build()
        };
        let notifications: Vec<_> =
            errors.iter().map(of_error).chain(report.gaps.iter().map(of_gap)).collect();
        Invocation::builder()
            .execution_successful(errors.is_empty() && report.gaps_of(GapKind::Failure).next().is_none())
            .tool_execution_notifications(notifications)
            .build()
    }

    fn message(&self, finding: &Finding) -> String {
        let lines = self.remarks(finding).into_iter().map(|(label, remark)| format!("\n{label}: {remark}"));
        plain(&(finding.message.clone() + &lines.collect::<String>()))
    }

    fn result(&self, finding: &Finding) -> sarif::Result {
        let properties = [
            ("input", Some(&finding.input)),
            ("symbol", finding.symbol.as_ref()),
            ("pass", finding.pass.as_ref()),
        ]
        .into_iter()
        .filter_map(|(key, value)| Some((key.to_owned(), value?.as_str().into())));
        sarif::Result::builder()
            .rule_id(&finding.lint)
            .level(if finding.level == Level::Error { ResultLevel::Error } else { ResultLevel::Warning })
            .message(&self.message(finding))
            .locations(vec![self.location(finding)])
            .related_locations((0..).zip(finding.all_related()).map(related_location).collect::<Vec<_>>())
            .partial_fingerprints([("irlint/v1".to_owned(), finding.fingerprint.clone())])
            .properties(
                PropertyBag::builder()
                    .additional_properties(properties.collect::<std::collections::BTreeMap<_, _>>())
                    .build(),
            )
            .build()
    }

    fn location(&self, finding: &Finding) -> Location {
        let position = finding.site.position.as_ref();
        let physical = physical_location(position.map_or(&finding.input, |at| &at.file), position);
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

fn physical_location(file: &str, position: Option<&Position>) -> PhysicalLocation {
    let mut physical = PhysicalLocation::builder()
        .artifact_location(ArtifactLocation::builder().uri(uri(file)).build())
        .build();
    physical.region = position.map(|at| {
        let mut region = Region::builder().start_line(at.line).build();
        region.start_column = (at.column > 0).then_some(at.column.into());
        region
    });
    physical
}

/// SARIF wants the elements to differ, which the id sees to.
fn related_location((id, Related { position, message }): (i64, Related)) -> Location {
    let physical = physical_location(&position.file, Some(&position));
    Location::builder().id(id).physical_location(physical).message(&plain(&message)).build()
}

fn uri(path: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path, ESCAPED))
}
