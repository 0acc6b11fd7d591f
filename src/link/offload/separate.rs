//! Matches host sides with device sides that came in files of their own.

use std::ffi::OsStr;
use std::path::{Component, Path};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Image, OffloadProgram, SideOf};
use crate::facts::Symbols;
use crate::facts::offload::device::{Device, SymbolKind};
use crate::facts::offload::entry::OffloadKind;
use crate::facts::offload::host::Host;
use crate::facts::offload::names::{FLANG_SOURCE_FILE, Region};

/// What the two sides of one file have in common.
#[derive(PartialEq, Eq, Hash)]
enum Token<'a> {
    SourceName(&'a OsStr),
    /// A symbol that only one file can define.
    Definition(&'a str),
    /// The numbers in the names of target regions. Files that include one header share them.
    RegionFile(&'a str),
}

/// For those of `hosts` that have any, their sides among the image's `units`.
pub fn pairs(
    offload: &OffloadProgram,
    image: &Image,
    hosts: &[usize],
    units: &[usize],
) -> Vec<(usize, Vec<usize>)> {
    if hosts.is_empty() {
        return Vec::new();
    }
    let index = Index::new(image, units);
    let found = hosts.iter().map(|&host| (host, index.sides_of(&offload.hosts[host])));
    let pairs: Vec<_> = found.filter(|(_, units)| !units.is_empty()).collect();
    let ([host], &[unit], []) = (&offload.hosts[..], units, &pairs[..]) else { return pairs };
    // One host and one device go together, unless their sources show otherwise.
    let is_anonymous = |file: &str| source_name(file).is_none() && file != FLANG_SOURCE_FILE;
    let are_one_file =
        is_anonymous(&host.side.source_file) || is_anonymous(index.source_file(unit)) || offload.is_whole();
    Vec::from_iter(are_one_file.then(|| (0, vec![unit])))
}

struct Index<'i, 'a> {
    image: &'i Image<'a>,
    holders: FxHashMap<Token<'a>, Vec<usize>>,
    are_all_named: bool,
}

impl<'i, 'a> Index<'i, 'a> {
    fn new(image: &'i Image<'a>, units: &[usize]) -> Self {
        let mut holders: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for &unit in units {
            tokens(image.units[unit].side)
                .into_iter()
                .for_each(|token| holders.entry(token).or_default().push(unit));
        }
        let are_all_named =
            units.iter().all(|&unit| source_name(&image.units[unit].side.source_file).is_some());
        Self { image, holders, are_all_named }
    }

    fn source_file(&self, unit: usize) -> &'a str {
        &self.image.units[unit].side.source_file
    }

    fn sides_of(&self, host: &SideOf<'a, Host>) -> Vec<usize> {
        let holding = |token| self.holders.get(&token).into_iter().flatten().copied();
        let (source, entries) = (&host.side.source_file, &host.side.registrations.entries);
        // CUDA and HIP keep the host's shadow of a device variable local.
        let shadows =
            entries.iter().filter(|entry| entry.model != OffloadKind::OpenMp).map(|entry| &entry.name);
        let names = shadows.chain(&host.facts.get::<Symbols>().defined);
        let mut units: Vec<_> = names.flat_map(|name| holding(Token::Definition(name))).collect();
        let is_namesake = |&unit: &usize| may_be_one_file(source, self.source_file(unit));
        if source_name(source).is_some() && units.iter().any(is_namesake) {
            units.retain(is_namesake);
        } else if let Some(name) = source_name(source) {
            units.extend(holding(Token::SourceName(name)).filter(is_namesake));
        }
        if source_name(source).is_none() || !self.are_all_named {
            let files: FxHashSet<_> =
                entries.iter().filter_map(|entry| Some(Region::parse(&entry.name)?.file)).collect();
            let sharers = files.into_iter().flat_map(|file| holding(Token::RegionFile(file)));
            units.extend(
                sharers
                    .filter(|&unit| source_name(source).and(source_name(self.source_file(unit))).is_none()),
            );
        }
        units.sort_unstable();
        units.dedup();
        units
    }
}

fn tokens(device: &Device) -> FxHashSet<Token<'_>> {
    let mut tokens = FxHashSet::from_iter(source_name(&device.source_file).map(Token::SourceName));
    let region = |name| Region::parse(name).map(|region| Token::RegionFile(region.file));
    tokens.extend(device.listed.iter().filter_map(|row| region(&row.name)));
    for symbol in device.symbols.iter().filter(|symbol| symbol.is_defined && !symbol.is_local()) {
        tokens.extend((!symbol.is_weak).then_some(Token::Definition(&symbol.name)));
        tokens.extend(region(&symbol.name).filter(|_| symbol.kind == SymbolKind::Kernel));
    }
    tokens
}

/// The name of the source file, unless a tool has put something else in its place.
fn source_name(source_file: &str) -> Option<&OsStr> {
    let path = Path::new(source_file);
    path.extension().filter(|&extension| !["ll", "bc", "o"].iter().any(|other| extension == *other))?;
    path.file_name()
}

/// Whether the paths agree as far as both go, from their ends.
fn may_be_one_file(left: &str, right: &str) -> bool {
    let names =
        |path| Path::new(path).components().rev().take_while(|part| matches!(part, Component::Normal(_)));
    names(left).zip(names(right)).all(|(left, right)| left == right)
}
