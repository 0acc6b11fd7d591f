//! All sides of a program: which device code makes up each image, and whose host side is whose.

mod containers;
mod device_link;
mod image;
mod pairing;
mod reach;
mod runtime;
mod separate;
mod whole;

use std::cell::OnceCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Resolution, resolve};
use crate::analysis::BuildOptions;
use crate::facts::offload::device::Device;
use crate::facts::offload::entry::Entry;
use crate::facts::offload::host::Host;
use crate::facts::offload::{HostDetail, RuntimeCalls};
use crate::facts::{Facts, Need, Side, Symbols};
pub use device_link::{DeviceLink, LinkExtent};
pub use image::{Image, Node};
pub use reach::KernelPath;
pub use runtime::EntryId;
use runtime::EntryIndex;
pub use whole::{is_device_runtime, is_reserved};

/// The facts that an [`OffloadProgram`] is made from.
pub const NEEDS: &[Need] =
    &[Need::of::<Side>(), Need::of::<Symbols>(), Need::of::<HostDetail>(), Need::of::<RuntimeCalls>()];
/// Those that are enough for its device links.
pub const LINK_NEEDS: &[Need] = &[Need::of::<Side>(), Need::of::<Symbols>()];

/// One side of a file.
pub struct SideOf<'a, T> {
    /// Its index in [`crate::link::Program::units`].
    pub index: usize,
    pub facts: &'a Facts,
    pub side: &'a T,
}

pub struct OffloadProgram<'a> {
    pub hosts: Vec<SideOf<'a, Host>>,
    pub images: Vec<Image<'a>>,
    /// PTX that has its cubin beside it. It has the same faults, but shows more of who uses what.
    pub compiled_ptx: Vec<Image<'a>>,
    /// All that the host's linker gets, with offloading or without, each with its index.
    host_side: Vec<(usize, &'a Facts)>,
    build: &'a BuildOptions,
    /// Of [`Self::host_side`].
    resolution: OnceCell<Resolution<'a>>,
    device_links: OnceCell<Vec<DeviceLink<'a>>>,
    undefined: OnceCell<FxHashSet<&'a str>>,
    unresolved: OnceCell<Vec<&'a str>>,
    registered: OnceCell<FxHashMap<&'a str, (usize, &'a Entry)>>,
    entry_index: OnceCell<EntryIndex<'a>>,
}

impl<T> Clone for SideOf<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for SideOf<'_, T> {}

impl<'a, T> SideOf<'a, T> {
    /// The same for a host side and the images that came packed with it.
    fn file(&self) -> (&'a str, Option<usize>) {
        (&self.facts.source.input, self.facts.source.packing.archive_slot)
    }
}

impl<'a> OffloadProgram<'a> {
    pub fn new(units: &[&'a Facts], build: &'a BuildOptions) -> Self {
        let (mut hosts, mut devices, mut host_side): (_, Vec<SideOf<Device>>, _) =
            (Vec::new(), Vec::new(), Vec::new());
        for (index, &facts) in units.iter().enumerate() {
            match facts.get::<Side>() {
                Side::Device(side) => devices.push(SideOf { index, facts, side }),
                Side::Host(side) => hosts.push(SideOf { index, facts, side: &**side }),
                Side::Neither => {}
            }
            host_side.extend((!matches!(facts.get::<Side>(), Side::Device(_))).then_some((index, facts)));
        }
        let (resolution, device_links, undefined, unresolved, registered, entry_index) = Default::default();
        let mut offload = Self {
            hosts,
            images: Vec::new(),
            host_side,
            build,
            resolution,
            device_links,
            undefined,
            unresolved,
            registered,
            entry_index,
            compiled_ptx: Vec::new(),
        };
        if devices.is_empty() {
            return offload;
        }
        let compiled = containers::compiled_ptx(&devices);
        let (compiled, devices): (Vec<_>, Vec<_>) =
            devices.into_iter().partition(|it| compiled.contains(&it.index));
        offload.images = pairing::images(&offload, &devices);
        offload.compiled_ptx = pairing::images(&offload, &compiled);
        offload
    }

    /// An entry of this name, and the index in [`Self::hosts`] of the first host that has one.
    pub fn registration(&self, name: &str) -> Option<(usize, &'a Entry)> {
        let all = || {
            let entries = |(place, host): (usize, &SideOf<'a, Host>)| {
                host.side.registrations.entries.iter().map(move |entry| (entry.name.as_str(), (place, entry)))
            };
            self.hosts.iter().enumerate().rev().flat_map(entries).collect()
        };
        self.registered.get_or_init(all).get(name).copied()
    }

    /// The unit that defines this symbol for the host, with its index.
    pub fn host_definer(&self, name: &str) -> Option<(usize, &'a Facts)> {
        Some(self.host_side[self.resolution().definer(name)?])
    }

    fn resolution(&self) -> &Resolution<'a> {
        self.resolution.get_or_init(|| resolve(self.host_side.iter().map(|&(_, facts)| facts), None))
    }

    pub fn has_several_mains(&self) -> bool {
        self.resolution().duplicates().iter().any(|&(name, _)| name == "main")
    }

    pub fn device_links(&self) -> &[DeviceLink<'a>] {
        self.device_links.get_or_init(|| self.find_device_links())
    }

    /// The symbols that some host unit takes from another.
    pub fn host_imports(&self) -> &FxHashSet<&'a str> {
        self.undefined.get_or_init(|| {
            self.host_side
                .iter()
                .flat_map(|(_, facts)| &facts.get::<Symbols>().undefined)
                .map(String::as_str)
                .collect()
        })
    }

    pub fn host_side(&self) -> &[(usize, &'a Facts)] {
        &self.host_side
    }
}
