//! What is known of a link that has really run.

mod bitcode;
mod liveness;
mod model;
mod units;

use rustc_hash::FxHashMap;

use super::LinkerRules;
pub use model::{LinkModel, LinkOutcome, LtoCoverage, bitcode_taken};

#[derive(Default)]
pub struct RealLink {
    pub rules: LinkerRules,
    /// The symbols that kept code refers to in vain.
    pub missing: FxHashMap<String, MissingSymbol>,
    /// The files that the linker was given. Empty unless a symbol is missing.
    pub files: Vec<String>,
    pub has_failed: bool,
}

/// Why a symbol has no definition. Each string names a file.
#[derive(Clone)]
pub enum MissingSymbol {
    /// The linker says so too.
    Undefined,
    /// A shared library that links to no other leaves it to whatever loads it.
    Imported,
    /// LTO dropped this file's definition before the call came to be.
    Dropped(String),
    /// This member is bitcode, and the call came too late for it to take part in LTO.
    Late(String),
    /// This member's archive comes before the caller on the command line.
    Passed(String),
}
