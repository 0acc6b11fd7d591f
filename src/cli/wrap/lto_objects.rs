//! Gets hold of the objects that LTO makes inside a linker.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::launch::file_name;
use crate::facts::record;
use crate::link::LtoCoverage;
use crate::object::linker::LinkerInputs;
use crate::sys::mapped::map_file;
use crate::sys::{Child, FolderWatch};

#[derive(Default)]
pub(super) struct LtoObjects {
    written: Vec<PathBuf>,
    /// How many went through the ThinLTO cache instead, if that is known.
    cached: Option<usize>,
    /// The cache's entries that were used during the link, perhaps by another link.
    entries: Vec<PathBuf>,
    has_cache: bool,
}

/// The linker does not say which entries it uses, so the folder is watched while it runs.
pub(super) fn watch_cache(folder: &Path) -> Option<FolderWatch> {
    std::fs::create_dir_all(folder).and_then(|()| FolderWatch::new(folder)).ok()
}

impl LtoObjects {
    /// `first` is the linker's `obj-path`. Each further task adds its number to that name, and lld
    /// leaves the file empty if the cache has the object.
    pub fn collect(first: &Path, has_cache: bool, watch: Option<FolderWatch>) -> Self {
        let name = file_name(first);
        let task = |path: &Path| match file_name(path).strip_prefix(&name)? {
            "" => Some(0),
            number => number.parse::<usize>().ok(),
        };
        let paths = std::fs::read_dir(first.with_file_name("."))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let mut tasks: Vec<_> = paths.filter_map(|path| Some((task(&path)?, path))).collect();
        tasks.sort();
        let (written, empty): (Vec<_>, Vec<_>) =
            tasks.into_iter().partition(|(_, path)| path.metadata().is_ok_and(|file| file.len() > 0));
        let used = watch.and_then(FolderWatch::used_files);
        Self {
            written: written.into_iter().map(|(_, path)| path).collect(),
            cached: used.is_some().then(|| empty.iter().filter(|&&(task, _)| task > 0).count()),
            entries: used
                .into_iter()
                .flatten()
                .filter(|path| file_name(path).starts_with("llvmcache-"))
                .collect(),
            has_cache,
        }
    }

    /// Adds those that are known to be this link's.
    pub fn add_to(&self, child: &Child, inputs: &mut LinkerInputs) -> LtoCoverage {
        let sources: FxHashSet<_> =
            inputs.files.iter().filter_map(|file| file.bitcode_source.as_ref()).collect();
        let is_ours = |entry: &&PathBuf| {
            let records = map_file(child, entry).ok().and_then(|object| record::read(&object).ok());
            records.into_iter().flatten().any(|record| sources.contains(&record.source_file.0))
        };
        let mut entries: Vec<_> = self.entries.iter().filter(is_ours).collect();
        // With more, another link has used the same modules at the same time.
        let is_whole = !self.has_cache || self.cached == Some(entries.len());
        entries.retain(|_| is_whole);
        self.written.iter().chain(entries).for_each(|path| inputs.add_object(path));
        if is_whole { LtoCoverage::Whole } else { LtoCoverage::Partial }
    }
}
