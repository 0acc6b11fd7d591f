//! What it means for images that they came in bundles or fat binaries.
//!
//! A linked file has a container for each source file, each for its own processors, and an entry is
//! looked up only in the one that it was registered with.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Image, SideOf};
use crate::facts::offload::RuntimeCalls;
use crate::facts::offload::device::Device;
use crate::facts::offload::entry::OffloadKind;
use crate::facts::offload::host::Host;

/// The finished images of one host that the same entries go with.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum ContainerGroup {
    /// Those that the offload driver packed.
    Plain,
    /// Those that no entry is known to be registered with, as after a device link.
    Unclaimed,
    Claimed(u64),
}

pub(super) struct HostContainers<'a> {
    host: &'a Host,
    /// Indices of entries.
    entries: FxHashMap<Option<u64>, Vec<usize>>,
    containers: FxHashSet<Option<u64>>,
}

fn container(device: &SideOf<Device>) -> Option<u64> {
    device.facts.source.packing.target.as_ref()?.container
}

impl<'a> HostContainers<'a> {
    pub fn new(host: SideOf<'a, Host>) -> Self {
        let uses = host.facts.find::<RuntimeCalls>().map_or(&[][..], |calls| &calls.entries);
        let mut entries: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for index in 0..host.side.registrations.entries.len() {
            entries.entry(uses.get(index).and_then(|it| it.container)).or_default().push(index);
        }
        Self { host: host.side, entries, containers: FxHashSet::default() }
    }

    pub fn add(&mut self, device: &SideOf<Device>) -> ContainerGroup {
        self.containers.insert(container(device));
        match container(device) {
            None => ContainerGroup::Plain,
            Some(start) if self.entries.contains_key(&Some(start)) => ContainerGroup::Claimed(start),
            Some(_) => ContainerGroup::Unclaimed,
        }
    }

    /// The indices of the entries that an image of this group must satisfy.
    pub fn entries_for(&self, group: ContainerGroup, image: &Image) -> Vec<usize> {
        if let ContainerGroup::Claimed(start) = group {
            return self.entries[&Some(start)].clone();
        }
        let (all, mut loose) =
            (&self.host.registrations.entries, self.entries.get(&None).cloned().unwrap_or_default());
        // A library's container, or the empty one of nvcc's link, has nothing to do with them.
        if self.containers.len() > 1 {
            let defined =
                loose.iter().map(|&index| &all[index]).filter(|entry| !image.named(&entry.name).is_empty());
            let models: FxHashSet<_> = defined.map(|entry| entry.model).collect();
            let belongs = |model| {
                models.contains(&model) || (model, group) == (OffloadKind::OpenMp, ContainerGroup::Plain)
            };
            loose.retain(|&index| belongs(all[index].model));
        }
        loose
    }
}

/// Those that are PTX, and whose cubins are beside them, each with its index among the program's units.
pub(super) fn compiled_ptx(devices: &[SideOf<Device>]) -> FxHashSet<usize> {
    let key = |device: &SideOf<Device>, prefix| {
        let number = device.facts.source.packing.target.as_ref()?.processor.strip_prefix(prefix)?;
        let (input, slot) = device.file();
        Some((input.to_owned(), slot, container(device), number.trim_end_matches(['a', 'f']).to_owned()))
    };
    let cubins: FxHashSet<_> = devices.iter().filter_map(|device| key(device, "sm_")).collect();
    let is_compiled =
        |device: &&SideOf<Device>| key(device, "compute_").is_some_and(|key| cubins.contains(&key));
    devices.iter().filter(is_compiled).map(|device| device.index).collect()
}

/// Whether nvlink can make code for a processor from an image for this other one.
pub(super) fn can_stand_in(other: &str, processor: &str) -> bool {
    let major =
        |name: &str| Some(name.strip_prefix("sm_")?.trim_end_matches(['a', 'f']).parse::<u32>().ok()? / 10);
    major(other).is_none() || major(processor).is_none() || major(other) == major(processor)
}
