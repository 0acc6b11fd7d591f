//! The facts of several modules, seen as a linker would see them.

use std::cell::OnceCell;

use rustc_hash::FxHashSet;

use super::offload::Contract;
use super::{Facts, Platform};
use crate::options::Options;

pub struct Program<'a> {
    pub units: Vec<&'a Facts>,
    pub options: &'a Options,
    pub links: Vec<Link<'a>>,
    pub offload: Contract<'a>,
}

/// The units that end up in one image: the host's, or one kind of device's.
pub struct Link<'a> {
    pub platform: &'a Platform,
    /// Each with its index in [`Program::units`].
    pub units: Vec<(usize, &'a Facts)>,
    defined: OnceCell<FxHashSet<&'a str>>,
}

impl<'a> Program<'a> {
    pub fn new(units: Vec<&'a Facts>, options: &'a Options) -> Self {
        let together = |left: &Platform, right: &Platform| {
            (&left.family, left.is_device) == (&right.family, right.is_device)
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
        Self { offload: Contract::new(&units, options), units, options, links }
    }
}

impl<'a> Link<'a> {
    pub fn defines(&self, symbol: &str) -> bool {
        let all =
            || self.units.iter().flat_map(|(_, facts)| &facts.symbols.defined).map(String::as_str).collect();
        self.defined.get_or_init(all).contains(symbol)
    }
}
