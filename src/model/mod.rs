//! What irlint reports, and the formats that it is printed in. It knows neither LLVM nor any lint.

mod finding;
mod fingerprint;
mod gap;
mod lint;
mod pattern;
pub mod render;
mod text;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

pub use finding::{BlameMethod, Finding, Position, Related, Site, Symptom, origin};
pub use fingerprint::{Identity, set_fingerprints};
pub use gap::{Gap, GapKind};
pub use lint::{Level, LintInfo, family, selects};
pub use pattern::{FileNames, PathPattern, matches_name};
pub use text::{escape, list_some, nearest, rust_path, to_text};

/// The result of linting some modules.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Report {
    pub findings: Vec<Finding>,
    /// What was not checked, whatever its level. A gap whose lint is on is among the findings too.
    pub gaps: Vec<Finding>,
}

impl Report {
    pub fn has_error(&self) -> bool {
        self.findings.iter().any(|finding| finding.level == Level::Error)
    }

    /// Puts both lists in their stable order, without repeats.
    pub fn sort(&mut self) {
        for list in [&mut self.findings, &mut self.gaps] {
            list.sort_by(|left, right| left.key().cmp(&right.key()));
            list.dedup_by(|left, right| left.key() == right.key());
        }
    }

    /// Joins the findings of each [`Finding::line_group`]. It comes after the exemptions, so that
    /// one for a symbol or a function does not hide the rest of the line.
    pub fn merge_lines(&mut self) {
        let mut groups: BTreeMap<_, Vec<Finding>> = BTreeMap::new();
        for finding in self.findings.extract_if(.., |finding| finding.line_group.is_some()) {
            let line = finding.site.position.as_ref().map(|at| (at.path(), at.line));
            // A generic function of Rust's library is made anew for each of the user's types.
            let is_shared = line.as_ref().is_none_or(|(path, _)| path.starts_with("/rustc"));
            let function = is_shared.then(|| (finding.origin(), finding.site.function.clone()));
            groups
                .entry((finding.lint.clone(), finding.line_group, line, function))
                .or_default()
                .push(finding);
        }
        for mut group in groups.into_values() {
            // By name, so that an edit of the line seldom changes the fingerprint.
            group.sort_by_cached_key(|finding| {
                (Reverse(finding.level), finding.symbol.clone(), finding.site.function.clone())
            });
            let mut first = group.remove(0);
            let others: BTreeSet<_> = group.into_iter().map(|finding| finding.symbol).collect();
            let others = others.into_iter().filter(|symbol| *symbol != first.symbol).flatten();
            let others: Vec<_> = others.map(|symbol| format!("`{symbol}`")).collect();
            if !others.is_empty() {
                first.notes.insert(0, format!("the same holds for {}", others.join(", ")));
            }
            self.findings.push(first);
        }
    }

    pub fn gaps_of(&self, kind: GapKind) -> impl Iterator<Item = &Finding> {
        self.gaps.iter().filter(move |gap| gap.gap == Some(kind))
    }
}

/// Makes a property test try the same cases in every run.
#[cfg(test)]
pub fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
