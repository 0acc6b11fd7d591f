//! One JSON object a line.

use std::io::{self, Write};

use serde::Serialize;

use crate::model::{Finding, Related};

#[derive(Serialize)]
struct Line<'a> {
    lint: &'a str,
    level: &'a str,
    input: &'a str,
    symbol: Option<&'a str>,
    function: Option<&'a str>,
    pass: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
    column: Option<u32>,
    message: &'a str,
    help: Option<&'a str>,
    member: Option<&'a str>,
    notes: &'a [String],
    confirmed: bool,
    fingerprint: &'a str,
    related: Vec<RelatedPlace>,
}

#[derive(Serialize)]
struct RelatedPlace {
    file: String,
    line: u32,
    column: Option<u32>,
    message: String,
}

impl From<Related> for RelatedPlace {
    fn from(Related { position, message }: Related) -> Self {
        let column = Some(position.column).filter(|&column| column > 0);
        Self { file: position.file, line: position.line, column, message }
    }
}

pub fn write(out: &mut impl Write, findings: &[Finding]) -> io::Result<()> {
    for finding in findings {
        let position = finding.site.position.as_ref();
        let line = Line {
            lint: &finding.lint,
            level: finding.level.name(),
            input: &finding.input,
            symbol: finding.symbol.as_deref(),
            function: finding.site.function.as_deref(),
            pass: finding.pass.as_deref(),
            file: position.map(|at| at.file.as_str()),
            line: position.map(|at| at.line),
            column: position.map(|at| at.column).filter(|&column| column > 0),
            message: &finding.message,
            help: finding.help.as_deref(),
            member: finding.member.as_deref(),
            notes: &finding.notes,
            confirmed: finding.confirmed,
            fingerprint: &finding.fingerprint,
            related: finding.all_related().map(RelatedPlace::from).collect(),
        };
        writeln!(out, "{}", serde_json::to_string(&line)?)?;
    }
    Ok(())
}
