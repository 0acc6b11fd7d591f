//! The library calls that the user forbids, and where.

use serde::Deserialize;

use super::HelperKind;
use crate::llvm::{Function, demangle};
use crate::model::{PathPattern, matches_name};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum BanPreset {
    DoublePrecision,
    FloatingPoint,
    #[serde(rename = "64-bit-division")]
    Division64,
    Linux,
}

impl BanPreset {
    fn kinds(self) -> &'static [HelperKind] {
        use HelperKind::*;
        match self {
            Self::DoublePrecision => &[Double, LongDouble],
            Self::FloatingPoint => &[Half, Float, Double, LongDouble],
            Self::Division64 | Self::Linux => &[Division64, Division128],
        }
    }
}

pub enum BannedSymbols {
    Patterns(Vec<String>),
    Preset(BanPreset),
}

/// A `[[ban]]` table. An empty list does not narrow it.
pub struct Ban {
    pub symbols: BannedSymbols,
    pub paths: Vec<PathPattern>,
    pub functions: Vec<String>,
    pub sections: Vec<String>,
    pub help: Option<String>,
    /// The folder of its file. The code below it is the user's own.
    pub tree: PathPattern,
}

impl Ban {
    pub fn has_symbol(&self, symbol: &str) -> bool {
        match &self.symbols {
            BannedSymbols::Preset(preset) => {
                HelperKind::all_of(symbol).iter().any(|kind| preset.kinds().contains(kind))
            }
            BannedSymbols::Patterns(patterns) => {
                any_matches(patterns, symbol)
                    || c_name(symbol).is_some_and(|name| any_matches(patterns, name))
            }
        }
    }

    /// Whether it picks this function out by name, so that it need not be a library's. `*` does not.
    pub fn names(&self, symbol: &str) -> bool {
        let BannedSymbols::Patterns(patterns) = &self.symbols else { return false };
        patterns.iter().any(|pattern| pattern != "*" && matches_name(pattern, symbol, demangle))
    }

    /// Whether it holds in this function, as far as its name and its section tell.
    pub fn holds_in(&self, function: Function) -> bool {
        (self.functions.is_empty() || any_matches(&self.functions, &function.name()))
            && (self.sections.is_empty() || self.has_section_of(function))
    }

    pub fn has_section_of(&self, function: Function) -> bool {
        any_matches(&self.sections, &function.section())
    }
}

fn any_matches(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| matches_name(pattern, name, demangle))
}

/// The function that the programmer wrote, where Arm's ABI has another name for it.
fn c_name(symbol: &str) -> Option<&str> {
    let name =
        symbol.strip_prefix("__aeabi_").filter(|name| name.starts_with("mem"))?.trim_end_matches(['4', '8']);
    Some(if name == "memclr" { "memset" } else { name })
}
