//! From what a CUDA or HIP host names in its calls to its entries, and from those to the device's symbols.

use rustc_hash::FxHashMap;

use super::{Image, Node, OffloadProgram};
use crate::facts::offload::RuntimeCalls;
use crate::facts::offload::entry::{Entry, EntryKind, OffloadKind};
use crate::facts::offload::runtime_calls::{EntryUse, HostObject, KernelLaunch, SymbolCall};

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntryId {
    /// An index in [`OffloadProgram::hosts`].
    pub host: usize,
    pub entry: usize,
}

pub(super) struct EntryIndex<'a> {
    /// By the names of stubs and shadows.
    exported: FxHashMap<&'a str, EntryId>,
    /// Each with an index in [`OffloadProgram::images`].
    definitions: FxHashMap<EntryId, Vec<(usize, Node)>>,
}

impl<'a> OffloadProgram<'a> {
    fn entry_index(&self) -> &EntryIndex<'a> {
        self.entry_index.get_or_init(|| {
            let (mut exported, mut definitions) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
            // In a folder of several programs, a name may be another program's.
            for (host, side) in self.hosts.iter().enumerate().rev().filter(|_| !self.has_several_mains()) {
                for (entry, uses) in side.facts.get::<RuntimeCalls>().entries.iter().enumerate() {
                    exported
                        .extend(uses.host_names.iter().map(|name| (name.as_str(), EntryId { host, entry })));
                }
            }
            for (place, image) in self.images.iter().enumerate() {
                for (host, units) in &image.pairs {
                    for (id, entry) in
                        self.entries_in(image, *host).filter(|(_, it)| it.model != OffloadKind::OpenMp)
                    {
                        let found = image.look_up(&entry.storage(), units);
                        definitions.entry(id).or_default().extend(found.map(|node| (place, node)));
                    }
                }
            }
            EntryIndex { exported, definitions }
        })
    }

    pub fn entry(&self, id: EntryId) -> &'a Entry {
        &self.hosts[id.host].side.registrations.entries[id.entry]
    }

    /// Those of a paired host that the image must satisfy.
    pub fn entries_in(&self, image: &Image, host: usize) -> impl Iterator<Item = (EntryId, &'a Entry)> {
        let all = || (0..self.hosts[host].side.registrations.entries.len()).collect();
        let ids =
            image.entries.clone().unwrap_or_else(all).into_iter().map(move |entry| EntryId { host, entry });
        ids.map(|id| (id, self.entry(id)))
    }

    /// None if the host's code could not be read.
    pub fn entry_use(&self, id: EntryId) -> Option<&'a EntryUse> {
        self.hosts[id.host].facts.get::<RuntimeCalls>().entries.get(id.entry)
    }

    /// Whether some input is seen to do more with the entry than register it.
    pub fn is_used(&self, id: EntryId) -> bool {
        let is_imported = |name: &String| self.host_imports().contains(name.as_str());
        self.entry_use(id).is_some_and(|uses| uses.is_used || uses.host_names.iter().any(is_imported))
    }

    /// Its definition in each image that has one.
    pub fn device_symbols(&self, id: EntryId) -> impl Iterator<Item = (&Image<'a>, Node)> {
        let found = self.entry_index().definitions.get(&id).into_iter().flatten();
        found.map(|&(image, node)| (&self.images[image], node))
    }

    /// Those of each host unit, with the unit's index. A file without device code can make them too.
    pub fn runtime_calls(&self) -> impl Iterator<Item = (usize, &'a RuntimeCalls)> {
        self.host_side.iter().map(|&(unit, facts)| (unit, facts.get::<RuntimeCalls>()))
    }

    /// The index in [`Self::hosts`] of the unit with this index.
    pub fn host_of_unit(&self, unit: usize) -> Option<usize> {
        self.hosts.binary_search_by_key(&unit, |host| host.index).ok()
    }

    /// The entry behind what a unit names, in that unit or another.
    pub fn entry_of(&self, unit: usize, object: &HostObject) -> Option<EntryId> {
        match object {
            &HostObject::Entry(entry) => Some(EntryId { host: self.host_of_unit(unit)?, entry }),
            HostObject::Global { name, is_local: false, .. } => {
                self.entry_index().exported.get(name.as_str()).copied()
            }
            _ => None,
        }
    }

    /// Each call that names an entry's variable as its symbol, with the call's unit.
    pub fn symbol_calls(&self) -> impl Iterator<Item = (usize, &'a SymbolCall, EntryId)> {
        let all = self
            .runtime_calls()
            .flat_map(|(unit, calls)| calls.symbol_calls.iter().map(move |it| (unit, it)));
        all.filter(|(_, call)| call.symbol.offset == Some(0))
            .filter_map(|(unit, call)| Some((unit, call, self.entry_of(unit, &call.symbol.object)?)))
    }

    /// Each launch of a kernel that some input registers, with the launch's unit.
    pub fn launches(&self) -> impl Iterator<Item = (usize, &'a KernelLaunch, EntryId)> {
        let all =
            self.runtime_calls().flat_map(|(unit, calls)| calls.launches.iter().map(move |it| (unit, it)));
        all.filter_map(|(unit, launch)| Some((unit, launch, self.entry_of(unit, &launch.kernel)?)))
            .filter(|&(.., kernel)| self.entry(kernel).kind == EntryKind::Kernel)
    }
}
