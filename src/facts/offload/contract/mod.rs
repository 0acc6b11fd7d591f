//! All halves of a program: which device code makes up each image, and whose host half is whose.

mod image;
mod pairing;
mod reach;
mod separate;
mod whole;

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Half;
use super::device::Device;
use super::entry::Entry;
use super::host::Host;
use crate::facts::Facts;
use crate::options::Options;
pub use image::{Image, Node};
pub use reach::Path;
pub use whole::is_reserved;

/// One side of a file.
pub struct Unit<'a, T> {
    /// Its index in [`crate::facts::Program::units`].
    pub index: usize,
    pub facts: &'a Facts,
    pub half: &'a T,
}

pub struct Contract<'a> {
    pub hosts: Vec<Unit<'a, Host>>,
    pub images: Vec<Image<'a>>,
    /// All that the host's linker gets, with offloading or without, each with its index.
    host_side: Vec<(usize, &'a Facts)>,
    options: &'a Options,
    definers: OnceCell<FxHashMap<&'a str, (usize, &'a Facts)>>,
    undefined: OnceCell<FxHashSet<&'a str>>,
    unresolved: OnceCell<Vec<&'a str>>,
    registered: OnceCell<FxHashMap<&'a str, (usize, &'a Entry)>>,
}

impl<T> Clone for Unit<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Unit<'_, T> {}

impl<'a, T> Unit<'a, T> {
    /// The same for a host half and the images that came packed with it.
    fn file(&self) -> (&'a str, Option<usize>) {
        (&self.facts.source.input, self.facts.source.packing.archive_slot)
    }
}

impl<'a> Contract<'a> {
    pub fn new(units: &[&'a Facts], options: &'a Options) -> Self {
        let (mut hosts, mut devices, mut host_side): (_, Vec<Unit<Device>>, _) =
            (Vec::new(), Vec::new(), Vec::new());
        for (index, &facts) in units.iter().enumerate() {
            match &facts.offload {
                Half::Device(half) => devices.push(Unit { index, facts, half }),
                Half::Host(half) => hosts.push(Unit { index, facts, half: &**half }),
                Half::Neither => {}
            }
            host_side.extend((!matches!(facts.offload, Half::Device(_))).then_some((index, facts)));
        }
        let (definers, undefined, unresolved, registered) = Default::default();
        let mut contract = Self {
            hosts,
            images: Vec::new(),
            host_side,
            options,
            definers,
            undefined,
            unresolved,
            registered,
        };
        contract.images = pairing::images(&contract, &devices);
        contract
    }

    /// An entry of this name, and the index in [`Self::hosts`] of the first host that has one.
    pub fn registration(&self, name: &str) -> Option<(usize, &'a Entry)> {
        let all = || {
            let entries = |(place, host): (usize, &Unit<'a, Host>)| {
                host.half.registrations.entries.iter().map(move |entry| (entry.name.as_str(), (place, entry)))
            };
            self.hosts.iter().enumerate().rev().flat_map(entries).collect()
        };
        self.registered.get_or_init(all).get(name).copied()
    }

    /// The unit that defines this symbol for the host, with its index.
    pub fn host_definer(&self, name: &str) -> Option<(usize, &'a Facts)> {
        let all = || {
            let definitions = |&unit: &(usize, &'a Facts)| {
                unit.1.symbols.defined.iter().map(move |name| (name.as_str(), unit))
            };
            // The first object wins, and any object over a linked file.
            let (linked, objects): (Vec<_>, Vec<_>) =
                self.host_side.iter().rev().partition(|(_, facts)| facts.symbols.is_shared);
            linked.into_iter().chain(objects).flat_map(definitions).collect()
        };
        self.definers.get_or_init(all).get(name).copied()
    }

    /// The symbols that some host unit takes from another.
    pub fn host_imports(&self) -> &FxHashSet<&'a str> {
        self.undefined.get_or_init(|| {
            self.host_side
                .iter()
                .flat_map(|(_, facts)| &facts.symbols.undefined)
                .map(String::as_str)
                .collect()
        })
    }

    pub fn host_side(&self) -> &[(usize, &'a Facts)] {
        &self.host_side
    }
}
