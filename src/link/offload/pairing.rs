//! Sorts device sides into images, and finds each host's side in them.
//!
//! The inputs may lack a file's device side, so a host is held only to an image that has it.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::containers::{HostContainers, can_stand_in};
use super::{Image, OffloadProgram, SideOf, separate};
use crate::facts::offload::device::{CodeForm, Device};
use crate::facts::offload::entry::OffloadKind;
use crate::facts::offload::host::Host;

pub fn images<'a>(offload: &OffloadProgram<'a>, devices: &[SideOf<'a, Device>]) -> Vec<Image<'a>> {
    let host_of_file: FxHashMap<_, _> =
        offload.hosts.iter().enumerate().map(|(place, host)| (host.file(), place)).collect();
    let owner = |device: &SideOf<Device>| {
        device.facts.source.packing.target.as_ref().and(host_of_file.get(&device.file()).copied())
    };
    let owners: FxHashSet<_> = devices.iter().filter_map(owner).collect();
    // An image that is linked already, and packed with its host, is linked with nothing else.
    let (mut links, mut containers) = (BTreeMap::<_, Vec<_>>::new(), FxHashMap::default());
    let mut awaiting_link: FxHashMap<usize, Vec<&str>> = FxHashMap::default();
    for device in devices {
        let closed = owner(device).filter(|_| device.side.form == CodeForm::Linked).map(|host| {
            (
                host,
                containers
                    .entry(host)
                    .or_insert_with(|| HostContainers::new(offload.hosts[host]))
                    .add(device),
            )
        });
        if let Some(host) = owner(device).filter(|_| closed.is_none()) {
            awaiting_link.entry(host).or_default().push(processor_of(device));
        }
        links.entry((closed, device.side.architecture.as_str())).or_default().push(*device);
    }
    let mut images = Vec::new();
    for ((closed, architecture), members) in links {
        for processor in processors(&members) {
            let name = if processor.is_empty() {
                format!("the {architecture} device")
            } else {
                processor.to_owned()
            };
            let units = members.iter().filter(|device| runs_on(processor_of(device), processor));
            let mut image = Image::new(name, units.copied().collect());
            let mut pairs: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
            let mut loose = Vec::new();
            for (unit, device) in image.units.iter().enumerate() {
                match owner(device) {
                    Some(host) => pairs.entry(host).or_default().push(unit),
                    None => loose.push(unit),
                }
            }
            if let Some((host, group)) = closed {
                image.entries = Some(containers[&host].entries_for(group, &image));
            } else {
                image.is_partial = !add_absent(offload, &awaiting_link, processor, &mut pairs);
                let candidates: Vec<_> = (0..offload.hosts.len())
                    .filter(|host| !owners.contains(host) && suits(offload.hosts[*host].side, &image))
                    .collect();
                pairs.extend(separate::pairs(offload, &image, &candidates, &loose));
            }
            image.pairs = pairs.into_iter().collect();
            images.push(image);
        }
    }
    images
}

fn processor_of<'a>(device: &SideOf<'a, Device>) -> &'a str {
    let of_container = device.facts.source.packing.target.as_ref().map(|target| target.processor.as_str());
    if device.side.is_gpu { of_container.unwrap_or(&device.side.processor) } else { "" }
}

/// Code for `gfx90a` runs on `gfx90a:xnack+`, and code for no processor in particular on any.
fn runs_on(code: &str, processor: &str) -> bool {
    code.split_terminator(':').all(|part| processor.split(':').any(|other| other == part))
}

/// The most specific of the processors that the sides are for.
fn processors<'a>(devices: &[SideOf<'a, Device>]) -> Vec<&'a str> {
    let mut all: Vec<_> = devices.iter().map(processor_of).collect();
    all.sort_unstable();
    all.dedup();
    all.iter()
        .copied()
        .filter(|&general| !all.iter().any(|&other| other != general && runs_on(general, other)))
        .collect()
}

fn model(host: &Host) -> Option<OffloadKind> {
    host.registrations.entries.first().map(|entry| entry.model)
}

fn suits(host: &Host, image: &Image) -> bool {
    let architecture = &image.units[0].side.architecture;
    match model(host) {
        Some(OffloadKind::Cuda) => architecture.starts_with("nvptx"),
        Some(OffloadKind::Hip) => architecture == "amdgcn" || architecture == "spirv64",
        Some(OffloadKind::OpenMp) | None => true,
    }
}

/// The entries of all objects go in one table, which each image must satisfy, also where an object
/// has no code for it. An archive's members neither ask for an image nor are sure to be linked.
///
/// But nvlink links only the processors that it is asked for, and can take code for another. Where
/// that may be meant, nothing is added and the answer is false.
fn add_absent(
    offload: &OffloadProgram,
    awaiting_link: &FxHashMap<usize, Vec<&str>>,
    processor: &str,
    pairs: &mut BTreeMap<usize, Vec<usize>>,
) -> bool {
    let model_of_object = |host: usize| {
        let host = &offload.hosts[host];
        model(host.side).filter(|_| host.facts.source.packing.archive_slot.is_none())
    };
    let models: FxHashSet<_> = pairs.keys().filter_map(|&host| model_of_object(host)).collect();
    let is_linked = |host: usize| model_of_object(host).is_some_and(|model| models.contains(&model));
    let linked = || awaiting_link.iter().filter(|&(&host, _)| is_linked(host));
    let absent: Vec<_> = linked().filter(|(host, _)| !pairs.contains_key(host)).collect();
    let may_be_meant =
        |other: &&str| can_stand_in(other, processor) || linked().all(|(_, own)| own.contains(other));
    if models.contains(&OffloadKind::Cuda) && absent.iter().any(|(_, others)| others.iter().any(may_be_meant))
    {
        return false;
    }
    pairs.extend(absent.into_iter().map(|(&host, _)| (host, Vec::new())));
    true
}
