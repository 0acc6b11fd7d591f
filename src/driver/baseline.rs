//! `--baseline`: a file of the findings that are known, and are not to be reported again.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Options;
use crate::llvm::demangle;
use crate::model::{Finding, Identity, Report, list_some, set_fingerprints};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct BaselineFile {
    version: u32,
    findings: BTreeSet<BaselineEntry>,
}

/// Only the fingerprint counts. The rest is for the reader, and keeps a file's entries together.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct BaselineEntry {
    #[serde(flatten)]
    identity: Identity,
    fingerprint: String,
}

/// How much of a build a report is on.
#[derive(Clone, Copy, PartialEq)]
pub enum Coverage {
    /// One compile or link. Others may be using the baseline at the same time.
    Part,
    Whole,
}

/// Gives the findings their fingerprints, and takes out those that the baseline has, or is now to get.
/// The answer has notes for the user.
pub fn apply_baseline(
    options: &Options,
    report: &mut Report,
    coverage: Coverage,
) -> Result<Vec<String>, String> {
    set_fingerprints(&mut report.findings, demangle);
    let Some(path) = &options.baseline else {
        let problem =
            "--update-baseline: no file is named; give --baseline=FILE, or set `baseline` in irlint.toml";
        return if options.update_baseline { Err(problem.to_owned()) } else { Ok(Vec::new()) };
    };
    // What could not be checked is never accepted as known.
    let faults = report.findings.iter().filter(|finding| finding.gap.is_none());
    let entry = |finding: &Finding| BaselineEntry {
        identity: Identity::of(finding, demangle),
        fingerprint: finding.fingerprint.clone(),
    };
    let found: BTreeSet<_> = faults.map(entry).collect();
    let known = match options.update_baseline {
        true => update(path, &found, coverage),
        // A clean compile does not pay for reading the file.
        false if found.is_empty() && coverage == Coverage::Part => return Ok(Vec::new()),
        false => read(path),
    };
    let known = known.map_err(|problem| format!("{}: {problem}", path.display()))?;
    let is_known = fingerprints(&known);
    report.findings.retain(|finding| finding.gap.is_some() || !is_known.contains(&*finding.fingerprint));
    let is_found = fingerprints(&found);
    let stale: Vec<_> = known.iter().filter(|entry| !is_found.contains(&*entry.fingerprint)).collect();
    let note = match coverage {
        Coverage::Whole if options.update_baseline => {
            format!("the baseline now has {}", entries(known.len()))
        }
        Coverage::Whole if !stale.is_empty() => format!(
            "no finding matches {}: {}; --update-baseline drops what has been fixed",
            entries(stale.len()),
            list_some(stale.iter().map(|entry| entry.identity.describe()))
        ),
        _ => return Ok(Vec::new()),
    };
    Ok(vec![format!("{}: {note}", path.display())])
}

fn entries(count: usize) -> String {
    if count == 1 { "1 entry".to_owned() } else { format!("{count} entries") }
}

fn fingerprints(entries: &BTreeSet<BaselineEntry>) -> BTreeSet<&str> {
    entries.iter().map(|entry| entry.fingerprint.as_str()).collect()
}

type BaselineResult = Result<BTreeSet<BaselineEntry>, Box<dyn std::error::Error>>;

fn read(path: &Path) -> BaselineResult {
    let file = match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            return Err("there is no such baseline; --update-baseline writes one".into());
        }
        other => other?,
    };
    file.lock_shared()?;
    parse(&file)
}

/// Returns all that the file then has.
fn update(path: &Path, found: &BTreeSet<BaselineEntry>, coverage: Coverage) -> BaselineResult {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    file.lock()?;
    let before = parse(&file)?;
    let findings = if coverage == Coverage::Whole { found.clone() } else { &before | found };
    let baseline = BaselineFile { version: VERSION, findings };
    if baseline.findings != before || file.metadata()?.len() == 0 {
        // In place, since other processes wait for the lock of this very file.
        let text = serde_json::to_string_pretty(&baseline)? + "\n";
        file.write_all_at(text.as_bytes(), 0)?;
        file.set_len(text.len() as u64)?;
    }
    Ok(baseline.findings)
}

fn parse(file: &File) -> BaselineResult {
    #[derive(Deserialize)]
    struct BaselineHeader {
        version: u32,
    }
    const LARGEST: u64 = 256 << 20;
    let mut bytes = Vec::new();
    if file.take(LARGEST).read_to_end(&mut bytes)? as u64 == LARGEST {
        return Err("this is too large for a baseline".into());
    }
    // Another process may just have made it.
    if bytes.is_empty() {
        return Ok(BTreeSet::new());
    }
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let damaged = |error| format!("this is no baseline, or a damaged one: {error}");
    match serde_json::from_str(&text).map_err(damaged)? {
        BaselineHeader { version: VERSION } => {
            Ok(serde_json::from_str::<BaselineFile>(&text).map_err(damaged)?.findings)
        }
        BaselineHeader { version } => {
            Err(format!("this baseline has version {version}, and this irlint reads only version {VERSION}")
                .into())
        }
    }
}
