//! What a host registers with its runtime, whichever way the compiler wrote it down.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::names::POINTER_SUFFIX;
use crate::model::{Gap, Position};

/// The bit of the `requires` flags for `unified_shared_memory`.
pub(super) const UNIFIED_MEMORY: u64 = 8;
/// The flags of the entry for a virtual table, which the runtime does not look up.
pub(super) const VIRTUAL_TABLE: u64 = 32;

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum OffloadKind {
    OpenMp,
    Cuda,
    Hip,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum EntryKind {
    Kernel,
    Variable,
    /// In HIP, the device has a pointer of this name, and the storage under `NAME.managed`.
    Managed,
    /// The pointer of a `declare target link` variable, which a mapping sets.
    LinkPointer,
    /// The pointer of a variable in unified memory, which the runtime sets at load.
    SharedPointer,
    /// An indirect function, a texture or a surface: only its name matters.
    Other,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub name: String,
    pub model: OffloadKind,
    pub kind: EntryKind,
    pub size: Option<u64>,
    pub position: Option<Position>,
}

/// The fields of a `__tgt_offload_entry`.
pub struct EntryRecord {
    pub model: OffloadKind,
    pub name: String,
    pub flags: u64,
    pub size: u64,
    pub data: u64,
    pub position: Option<Position>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Registrations {
    pub entries: Vec<Entry>,
    /// The flags of the `requires` directives, if the file registers any.
    pub requires: Option<u64>,
    /// How many entries are of a kind, a layout or a version that irlint does not know.
    pub unread: usize,
}

impl OffloadKind {
    /// The model of the records in a section, unless they name their own. None for other sections.
    pub(super) fn of_section(section: &str) -> Option<Self> {
        match Some(section).filter(|name| !name.is_empty())?.split('$').next()? {
            "llvm_offload_entries" | "omp_offloading_entries" => Some(Self::OpenMp),
            "cuda_offloading_entries" => Some(Self::Cuda),
            "hip_offloading_entries" => Some(Self::Hip),
            // `clang -r` adds a hash, so that no later link takes the entries up again.
            name => Self::of_section(name.rsplit_once('_').filter(|(rest, _)| rest.ends_with("_entries"))?.0),
        }
    }

    pub(super) fn of_record(kind: u64) -> Option<Self> {
        match kind {
            1 => Some(Self::OpenMp),
            2 => Some(Self::Cuda),
            // LLVM 20 numbers the kinds; later ones give each a bit.
            3 | 4 => Some(Self::Hip),
            _ => None,
        }
    }
}

/// A function that nvcc and the old CUDA and HIP driver call at start-up, and the places of its arguments.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Registrar {
    pub function: &'static str,
    pub model: OffloadKind,
    pub kind: EntryKind,
    pub size: Option<u32>,
}

impl Registrar {
    pub(super) const ADDRESS: u32 = 1;
    pub const NAME: u32 = 3;
    pub(super) const ALL: &'static [Self] = &[
        Self {
            function: "__cudaRegisterFunction",
            model: OffloadKind::Cuda,
            kind: EntryKind::Kernel,
            size: None,
        },
        Self {
            function: "__cudaRegisterVar",
            model: OffloadKind::Cuda,
            kind: EntryKind::Variable,
            size: Some(5),
        },
        Self {
            function: "__cudaRegisterManagedVar",
            model: OffloadKind::Cuda,
            kind: EntryKind::Managed,
            size: Some(5),
        },
        Self {
            function: "__hipRegisterFunction",
            model: OffloadKind::Hip,
            kind: EntryKind::Kernel,
            size: None,
        },
        Self {
            function: "__hipRegisterVar",
            model: OffloadKind::Hip,
            kind: EntryKind::Variable,
            size: Some(5),
        },
        Self {
            function: "__hipRegisterManagedVar",
            model: OffloadKind::Hip,
            kind: EntryKind::Managed,
            size: Some(4),
        },
    ];

    /// The place of the flag which says that another file defines the variable.
    pub(super) fn extern_flag(&self) -> Option<u32> {
        self.size.filter(|&size| size == 5).map(|size| size - 1)
    }
}

impl Entry {
    /// The device's symbol that has the entry's size.
    pub fn storage(&self) -> Cow<'_, str> {
        match (self.model, self.kind) {
            (OffloadKind::Hip, EntryKind::Managed) => format!("{}.managed", self.name).into(),
            _ => self.name.as_str().into(),
        }
    }
}

impl Registrations {
    pub fn has_openmp_kernel(&self) -> bool {
        self.entries.iter().any(|entry| (entry.model, entry.kind) == (OffloadKind::OpenMp, EntryKind::Kernel))
    }

    pub fn gap(&self) -> Option<Gap> {
        (self.unread > 0).then(|| {
            Gap::input("some of the host's offload entries", "irlint does not know their kind or layout")
        })
    }

    pub fn is_unified(&self) -> bool {
        self.requires.is_some_and(|flags| flags & UNIFIED_MEMORY != 0)
    }

    pub fn add(&mut self, EntryRecord { model, name, flags, size, data, position }: EntryRecord) {
        const LINK: u64 = 1;
        const INDIRECT: u64 = 8;
        const REQUIRES: u64 = 16;
        const EXTERN: u64 = 8;
        let kind = match model {
            OffloadKind::OpenMp if flags & REQUIRES != 0 => return self.requires = Some(data),
            OffloadKind::OpenMp if flags == VIRTUAL_TABLE => return,
            _ if size == 0 => EntryKind::Kernel,
            OffloadKind::OpenMp if flags >= INDIRECT => EntryKind::Other,
            OffloadKind::OpenMp if !name.ends_with(POINTER_SUFFIX) => EntryKind::Variable,
            OffloadKind::OpenMp if flags == LINK => EntryKind::LinkPointer,
            OffloadKind::OpenMp => EntryKind::SharedPointer,
            _ if flags & EXTERN != 0 => return,
            _ => [EntryKind::Variable, EntryKind::Managed]
                .get(flags as usize & 7)
                .copied()
                .unwrap_or(EntryKind::Other),
        };
        let size = matches!(
            kind,
            EntryKind::Variable | EntryKind::Managed | EntryKind::LinkPointer | EntryKind::SharedPointer
        )
        .then_some(size);
        self.entries.push(Entry { name, model, kind, size, position });
    }
}
