//! The lints. Each has one file, which holds its name, level, page and condition. No lint knows
//! how the options are given, or how the pass to blame is found.

/// Declares the file's `LINT`. The comment is its page, whose form `docs/contributing.md` describes.
macro_rules! lint {
    ($(#[doc = $line:literal])+ $name:literal, $level:ident, [$($kind:ident($($argument:expr),+)),+]) => {
        // A static has a name, by which the linker can set it apart from what a clean compile reads.
        static LINT_PAGE: [u8; concat!($($line, "\n"),+).len()] =
            *concat!($($line, "\n"),+).as_bytes().first_chunk().expect("it has this length");

        pub(in crate::lints) const LINT: $crate::lints::Lint = $crate::lints::Lint {
            info: $crate::model::LintInfo {
                name: $name,
                level: $crate::model::Level::$level,
                documentation: &LINT_PAGE,
            },
            checks: &[$($crate::lints::Check::$kind($($argument),+)),+],
        };
    };
}

mod abi;
mod backend;
mod check;
mod global;
mod libcall;
mod link;
mod offload;
mod pass;
mod rejections;
mod spelling;
mod ub;
mod unchecked;

pub use check::{Check, Findings, PassCrash, ProgramFindings};
use rejections::Rank;
pub use rejections::{report_rejections, symptom_of};
use rustc_hash::FxHashSet;

use crate::model::{Finding, LintInfo, family, nearest};

const FAMILIES: &[&[Lint]] = &[
    global::LINTS,
    offload::LINTS,
    libcall::LINTS,
    link::LINTS,
    abi::LINTS,
    ub::LINTS,
    backend::LINTS,
    pass::LINTS,
    unchecked::LINTS,
];

pub struct Lint {
    pub info: LintInfo,
    pub checks: &'static [Check],
}

pub fn all() -> impl Iterator<Item = &'static Lint> {
    FAMILIES.iter().copied().flatten()
}

/// What `-A`, `-W` and `-D` take.
pub fn selectors() -> Vec<&'static str> {
    let families = FAMILIES.iter().map(|lints| family(lints[0].info.name));
    all().map(|lint| lint.info.name).chain(families).chain(["all"]).collect()
}

/// The complaint about a name that is no lint's.
pub fn unknown(name: &str) -> String {
    format!(
        "no lint is called '{name}'; the nearest is '{}'",
        nearest(all().map(|lint| lint.info.name), name)
    )
}

/// A size, as messages give it.
fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

/// One fault gets one finding: drops those of the `lesser` lints whose symbol a `greater` one reports.
fn drop_repeats(findings: &mut Vec<Finding>, lesser: &[&str], greater: &[&str]) {
    let is_of = |lints: &[&str], finding: &Finding| lints.contains(&finding.lint.as_str());
    let reported: FxHashSet<_> = findings
        .iter()
        .filter(|finding| is_of(greater, finding))
        .filter_map(|finding| finding.symbol.clone())
        .collect();
    findings.retain(|finding| {
        !is_of(lesser, finding) || finding.symbol.as_ref().is_none_or(|name| !reported.contains(name))
    });
}
