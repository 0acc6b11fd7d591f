//! The facts of several modules, seen as a linker would see them. It reads no IR.

pub mod abi;
mod lto;
pub mod mapping;
pub mod offload;
mod real;
mod resolver;
mod tracking;

use std::cell::OnceCell;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use crate::analysis::BuildOptions;
use crate::facts::{Fact, Facts, Platform, Symbols};
use abi::AbiMismatches;
pub use lto::LateReference;
use mapping::MappingReport;
use offload::OffloadProgram;
pub use real::{LinkModel, LinkOutcome, LtoCoverage, MissingSymbol, RealLink, bitcode_taken};
pub use resolver::{AbsenceCause, LinkerFile, LinkerRules, Resolution, prevailing};
pub use tracking::symbols_to_track;

pub struct Program<'a> {
    pub units: Vec<&'a Facts>,
    pub build: &'a BuildOptions,
    pub links: Vec<Link<'a>>,
    offload: OnceCell<OffloadProgram<'a>>,
    abi: OnceCell<AbiMismatches<'a>>,
    mapping: OnceCell<MappingReport>,
}

/// The units that end up in one image: the host's, or one kind of device's.
pub struct Link<'a> {
    pub platform: &'a Platform,
    /// Each with its index in [`Program::units`], in that order.
    pub units: Vec<(usize, &'a Facts)>,
    /// None for a link that is only guessed from the inputs.
    pub real: Option<&'a RealLink>,
    resolution: OnceCell<Resolution<'a>>,
}

impl<'a> Program<'a> {
    pub fn new(units: Vec<&'a Facts>, build: &'a BuildOptions, real: Option<&'a RealLink>) -> Self {
        let is_real = |platform: &Platform| real.is_some() && !platform.is_device;
        let together =
            |left: &Platform, right: &Platform| (is_real(left) && is_real(right)) || left.links_with(right);
        // Code for no particular system joins that for any, so it must not found a link first.
        let mut platforms: Vec<_> = units.iter().filter_map(|facts| facts.platform.as_ref()).collect();
        platforms.sort_by_key(|platform| platform.system.is_none());
        let mut links: Vec<Link> = Vec::new();
        for platform in platforms {
            if !links.iter().any(|link| together(link.platform, platform)) {
                let real = real.filter(|_| is_real(platform));
                links.push(Link { platform, units: Vec::new(), real, resolution: OnceCell::new() });
            }
        }
        for (unit, &facts) in units.iter().enumerate() {
            // Machine code of no known target supplies every link.
            let homes = links
                .iter_mut()
                .filter(|link| facts.platform.as_ref().is_none_or(|own| together(own, link.platform)));
            let count = if facts.platform.is_some() { 1 } else { usize::MAX };
            homes.take(count).for_each(|link| link.units.push((unit, facts)));
        }
        Self { units, build, links, offload: OnceCell::new(), abi: OnceCell::new(), mapping: OnceCell::new() }
    }

    /// The links in which some unit has what a lint looks for.
    pub fn links_with<F: Fact>(&self, has: impl Fn(&F) -> bool) -> impl Iterator<Item = &Link<'a>> {
        self.links.iter().filter(move |link| link.units.iter().any(|(_, facts)| has(facts.get())))
    }

    /// Whether it is a link under `--wrap`, whose compiles have each reported what their own file shows.
    pub fn follows_compiles(&self) -> bool {
        self.links.iter().any(|link| link.real.is_some())
    }

    /// It needs [`abi::NEEDS`].
    pub fn abi(&self) -> &AbiMismatches<'a> {
        self.abi.get_or_init(|| AbiMismatches::of(self))
    }

    /// It needs [`mapping::NEEDS`].
    pub fn mapping(&self) -> &MappingReport {
        self.mapping.get_or_init(|| MappingReport::of(self))
    }

    /// It needs [`offload::NEEDS`].
    pub fn offload(&self) -> &OffloadProgram<'a> {
        self.offload.get_or_init(|| OffloadProgram::new(&self.units, self.build))
    }
}

/// Resolves units that may be only a part of their link. Its indices are those of `units`.
pub fn resolve<'a>(units: impl IntoIterator<Item = &'a Facts>, real: Option<&'a RealLink>) -> Resolution<'a> {
    static NO_RULES: LazyLock<LinkerRules> = LazyLock::new(LinkerRules::default);
    let mut archives = FxHashMap::default();
    let file = |facts: &'a Facts| {
        // The units of a real link are those that it has extracted.
        let is_member = facts.source.packing.archive_slot.is_some() && real.is_none();
        let count = archives.len();
        let archive = is_member.then(|| *archives.entry(&facts.source.input).or_insert(count));
        LinkerFile { symbols: facts.get::<Symbols>(), archive, is_bitcode: false }
    };
    let rules = real.map_or(&*NO_RULES, |real| &real.rules);
    let mut resolution = Resolution::new(units.into_iter().map(file).collect(), rules);
    resolution.assume_all_members();
    resolution
}

impl<'a> Link<'a> {
    /// Its indices are places in [`Self::units`].
    pub fn resolution(&self) -> &Resolution<'a> {
        self.resolution.get_or_init(|| resolve(self.units.iter().map(|&(_, facts)| facts), self.real))
    }

    pub fn defines(&self, symbol: &str) -> bool {
        self.definer(symbol).is_some()
    }

    /// The index in [`Program::units`] of the unit whose definition prevails.
    pub fn definer(&self, symbol: &str) -> Option<usize> {
        Some(self.units[self.resolution().definer(symbol)?].0)
    }

    /// The name whose definition this unit's reference to `symbol` gets.
    pub fn referent(&self, symbol: &'a str, unit: usize) -> &'a str {
        let place =
            self.units.binary_search_by_key(&unit, |&(unit, _)| unit).ok().filter(|_| self.real.is_some());
        place.map_or(symbol, |place| self.resolution().referent(symbol, place))
    }
}
