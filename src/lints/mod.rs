//! The lints. Each has one file, which holds its name, level, documentation and checks.

/// Declares the file's `LINT`. The comment is its page: a summary, then Markdown. The tests run
/// the page's `sh` blocks, on the files of the blocks that follow a line with a file's name.
macro_rules! lint {
    ($(#[doc = $line:literal])+ $name:literal, $level:ident, [$($kind:ident($check:expr)),*]) => {
        pub const LINT: $crate::lints::Lint = $crate::lints::Lint {
            name: $name,
            level: $crate::report::Level::$level,
            documentation: &[$($line),+],
            checks: &[$($crate::lints::Check::$kind($check)),*],
        };
    };
}

mod backend;
mod global;
mod libcall;
mod offload;
mod pass;

pub use backend::merge_confirmations;
pub use global::dangling_handle;
pub use pass::crash;

use crate::facts::Program;
use crate::options::Options;
use crate::report::{Finding, Level};
use crate::subject::Subject;
use crate::watch::Watch;

const FAMILIES: &[&[Lint]] = &[global::LINTS, offload::LINTS, libcall::LINTS, backend::LINTS, pass::LINTS];

pub struct Lint {
    pub name: &'static str,
    pub level: Level,
    documentation: &'static [&'static str],
    pub checks: &'static [Check],
}

pub enum Check {
    /// Runs on what the watch saw passes do. `--watch-only` runs no other kind.
    History(fn(&Subject, &Watch, &mut Findings)),
    /// Runs while the module is loaded.
    Module(fn(&Subject, &mut Findings)),
    /// Runs on the facts of all modules.
    Program(fn(&Program, &mut Findings)),
}

impl Lint {
    fn lines(&self) -> impl Iterator<Item = &'static str> {
        self.documentation.iter().map(|line| line.strip_prefix(' ').unwrap_or(line))
    }

    pub fn summary(&self) -> String {
        self.lines().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    pub fn page(&self) -> String {
        let body = self.lines().collect::<Vec<_>>().join("\n");
        format!("# {}\n\nDefault level: {}.\n\n{body}\n", self.name, self.level.name())
    }

    /// Gives a finding this lint's name and level. None if the lint is off.
    pub fn claim(&self, finding: Finding, options: &Options) -> Option<Finding> {
        let level = options.level(self).min(finding.level);
        (level > Level::Allow).then(|| Finding { lint: self.name.to_owned(), level, ..finding })
    }
}

pub fn all() -> impl Iterator<Item = &'static Lint> {
    FAMILIES.iter().copied().flatten()
}

pub fn family(lint: &str) -> &str {
    lint.split('-').next().unwrap_or(lint)
}

/// What `-A`, `-W` and `-D` take.
pub fn selectors() -> Vec<&'static str> {
    let families = FAMILIES.iter().map(|lints| family(lints[0].name));
    all().map(|lint| lint.name).chain(families).chain(["all"]).collect()
}

/// The complaint about a name that is no lint's.
pub fn unknown(name: &str) -> String {
    let nearest = all().map(|lint| lint.name).min_by_key(|known| strsim::levenshtein(known, name));
    format!("no lint is called '{name}'; the nearest is '{}'", nearest.unwrap_or_default())
}

/// Collects what one check finds.
#[derive(Default)]
pub struct Findings(Vec<Finding>);

impl Findings {
    /// For a check of one module.
    pub fn add(&mut self, finding: Finding) {
        self.0.push(finding);
    }

    /// For a check of the program: `unit` is the index in [`Program::units`] of the module at fault.
    pub fn add_in(&mut self, unit: usize, finding: Finding) {
        self.0.push(Finding { unit, ..finding });
    }
}

/// Offers each check of each lint that is on to `run`, and returns what they found.
pub fn run_checks(options: &Options, run: impl Fn(&Check, &mut Findings)) -> Vec<Finding> {
    let mut claimed = Vec::new();
    for lint in all().filter(|lint| options.level(lint) > Level::Allow) {
        let mut findings = Findings::default();
        let is_wanted = |check: &&Check| !options.watch_only || matches!(check, Check::History(_));
        lint.checks.iter().filter(is_wanted).for_each(|check| run(check, &mut findings));
        claimed.extend(findings.0.into_iter().filter_map(|finding| lint.claim(finding, options)));
    }
    claimed
}
