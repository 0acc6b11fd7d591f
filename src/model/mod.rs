//! What irlint reports, and the formats that it is printed in. It knows neither LLVM nor any lint.

mod finding;
mod gap;
mod lint;
mod pattern;
pub mod render;
mod text;

pub use finding::{BlameMethod, Finding, Position, Site, Symptom, origin};
pub use gap::{Gap, GapKind};
pub use lint::{Level, LintInfo, family, selects};
pub use pattern::{FileNames, PathPattern, matches_name};
pub use text::{escape, list_some, to_text};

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
