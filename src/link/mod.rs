//! The facts of several modules, seen as a linker would see them. It reads no IR.

pub mod offload;
mod tracking;

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use crate::analysis::BuildOptions;
use crate::facts::{Facts, Platform, Symbols};
use offload::OffloadProgram;
pub use tracking::symbols_to_track;

/// What is known of a link that `--wrap` has run.
pub struct RealLink;

pub struct Program<'a> {
    pub units: Vec<&'a Facts>,
    pub build: &'a BuildOptions,
    pub links: Vec<Link<'a>>,
    offload: OnceCell<OffloadProgram<'a>>,
}

/// The units that end up in one image: the host's, or one kind of device's.
pub struct Link<'a> {
    pub platform: &'a Platform,
    /// Each with its index in [`Program::units`].
    pub units: Vec<(usize, &'a Facts)>,
    defined: OnceCell<FxHashSet<&'a str>>,
}

impl<'a> Program<'a> {
    pub fn new(units: Vec<&'a Facts>, build: &'a BuildOptions, _real: Option<&'a RealLink>) -> Self {
        let together = |left: &Platform, right: &Platform| {
            (&left.intrinsic_prefix, left.is_device) == (&right.intrinsic_prefix, right.is_device)
        };
        let mut links: Vec<Link> = Vec::new();
        for platform in units.iter().filter_map(|facts| facts.platform.as_ref()) {
            if !links.iter().any(|link| together(link.platform, platform)) {
                let belongs =
                    |facts: &Facts| facts.platform.as_ref().is_none_or(|own| together(own, platform));
                let members = units.iter().copied().enumerate().filter(|(_, facts)| belongs(facts)).collect();
                links.push(Link { platform, units: members, defined: OnceCell::new() });
            }
        }
        Self { units, build, links, offload: OnceCell::new() }
    }

    /// It needs [`offload::NEEDS`].
    pub fn offload(&self) -> &OffloadProgram<'a> {
        self.offload.get_or_init(|| OffloadProgram::new(&self.units, self.build))
    }
}

impl<'a> Link<'a> {
    pub fn defines(&self, symbol: &str) -> bool {
        let all = || {
            self.units
                .iter()
                .flat_map(|(_, facts)| &facts.get::<Symbols>().defined)
                .map(String::as_str)
                .collect()
        };
        self.defined.get_or_init(all).contains(symbol)
    }
}
