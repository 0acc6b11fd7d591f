//! The target regions that a file has compiled for the host alone.

use std::borrow::Cow;

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::host::Host;
use super::names::{REGION_PREFIX, Region};
use crate::analysis::ModuleContext;
use crate::analysis::host_code::HostCode;
use crate::facts::Fact;
use crate::model::Position;

/// The first of each source file.
#[derive(Default, Serialize, Deserialize)]
pub struct HostRegions(pub Vec<HostRegion>);

#[derive(Serialize, Deserialize)]
pub struct HostRegion {
    /// The function that has it.
    pub parent: String,
    pub line: u64,
    pub position: Option<Position>,
}

impl HostRegions {
    /// A region under `if(false)` has no entry either, so a file counts only if it has none at all.
    pub(super) fn among<'a>(
        functions: impl Iterator<Item = (Cow<'a, str>, Option<Position>)>,
        host: Option<&Host>,
    ) -> Self {
        let entries = host.into_iter().flat_map(|host| &host.registrations.entries);
        let mut files: FxHashSet<_> =
            entries.filter_map(|entry| Some(Region::parse(&entry.name)?.file.to_owned())).collect();
        // An object that awaits an offloading link was compiled for a device.
        if files.is_empty() && host.is_some_and(|host| host.is_relocatable == Some(true)) {
            return Self::default();
        }
        let first_of_file = |(name, position): (Cow<str>, _)| {
            // What is outlined from a region has the region's name and a suffix.
            let region = Region::parse(name.split('.').next()?)?;
            let is_new = files.insert(region.file.to_owned());
            is_new.then(|| HostRegion { parent: region.parent.to_owned(), line: region.line, position })
        };
        Self(functions.filter_map(first_of_file).collect())
    }
}

impl Fact for HostRegions {
    fn gather(cx: &ModuleContext) -> Self {
        if cx.module.flag("openmp").is_none() || super::is_device(cx) || HostCode::is_in(cx.module) {
            return Self::default();
        }
        let functions = cx.module.functions().filter(|function| function.name_starts_with(REGION_PREFIX));
        // A region with no parallel work is inlined, and leaves no other trace.
        let mut erased = cx.compilation.history.map(|it| it.removed_names(REGION_PREFIX)).unwrap_or_default();
        erased.sort_unstable();
        let present = functions.map(|function| (function.name(), function.position()));
        Self::among(present.chain(erased.into_iter().map(|name| (name.into(), None))), None)
    }
}
