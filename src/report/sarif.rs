//! SARIF 2.1.0, for code-scanning services.

use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_sarif::sarif::{
    self, ArtifactLocation, Location, LogicalLocation, MultiformatMessageString, PhysicalLocation,
    PropertyBag, Region, ReportingDescriptor, ResultLevel, Run, Sarif, Tool, ToolComponent,
};

use super::{Finding, Level, text};
use crate::lints::{self, Lint};
use crate::llvm::demangle;

pub fn write(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    let rules: Vec<_> = lints::all().map(rule).collect();
    let driver =
        ToolComponent::builder().name("irlint").version(env!("CARGO_PKG_VERSION")).rules(rules).build();
    let results: Vec<_> = findings.iter().map(result).collect();
    let run = Run::builder().tool(Tool::builder().driver(driver).build()).results(results).build();
    let log = Sarif::builder().schema(sarif::SCHEMA_URL).version("2.1.0").runs(vec![run]).build();
    writeln!(out, "{}", serde_json::to_string_pretty(&log)?)
}

fn rule(lint: &Lint) -> ReportingDescriptor {
    ReportingDescriptor::builder()
        .id(lint.name)
        .short_description(MultiformatMessageString::builder().text(lint.summary()).build())
        .help(MultiformatMessageString::builder().text(lint.page()).markdown(lint.page()).build())
        .build()
}

fn result(finding: &Finding) -> sarif::Result {
    let lines = text::remarks(finding).into_iter().map(|(label, remark)| format!("\n{label}: {remark}"));
    let message = finding.message.clone() + &lines.collect::<String>();
    // SARIF reads brackets as links.
    let message = message.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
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
        .message(&message)
        .locations(vec![location(finding)])
        .properties(
            PropertyBag::builder()
                .additional_properties(properties.collect::<std::collections::BTreeMap<_, _>>())
                .build(),
        )
        .build()
}

fn location(finding: &Finding) -> Location {
    let position = finding.site.position.as_ref();
    let file = position.map_or(&finding.input, |at| &at.file);
    let mut physical = PhysicalLocation::builder()
        .artifact_location(ArtifactLocation::builder().uri(uri(file)).build())
        .build();
    physical.region = position.map(|at| {
        let mut region = Region::builder().start_line(at.line).build();
        region.start_column = (at.column > 0).then_some(at.column.into());
        region
    });
    let mut location = Location::builder().physical_location(physical).build();
    location.logical_locations = finding.site.function.as_ref().map(|name| {
        vec![
            LogicalLocation::builder()
                .fully_qualified_name(demangle(name))
                .decorated_name(name)
                .kind("function")
                .build(),
        ]
    });
    location
}

fn uri(path: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
    let scheme = if path.starts_with('/') { "file://" } else { "" };
    format!("{scheme}{}", utf8_percent_encode(path, ESCAPED))
}
