//! Gets hold of the objects that LTO makes inside a linker, without changing what it links.
//!
//! `obj-path` writes them all, but makes LTO add an empty module if there is no full LTO. That
//! module has no flags, so it can fail the link or switch BTI off. ThinLTO's objects are then taken
//! from a cache instead.

use std::path::{Path, PathBuf};
use std::process::Command;

use rustc_hash::FxHashMap;

use super::launch::{file_name, joined};
use crate::facts::record;
use crate::link::LtoCoverage;
use crate::object::linker::{LinkerArguments, LinkerInput, LinkerInputs};
use crate::sys::mapped::map_file;
use crate::sys::{Child, FolderWatch};

/// Where a link that is about to run will leave them.
pub(super) struct LtoPlaces {
    object_path: Option<PathBuf>,
    own_cache: Option<PathBuf>,
    /// On the user's cache. The linker does not say which entries it uses.
    watch: Option<FolderWatch>,
}

impl LtoPlaces {
    /// Adds the flags that it takes to the command of lld, or of a linker with LLVMgold.
    pub fn arrange(
        command: &mut Command,
        arguments: &LinkerArguments,
        scratch: &Path,
        is_lld: bool,
        has_full_lto: bool,
    ) -> Self {
        let mut object_path = arguments.lto_object_path.clone();
        if has_full_lto && object_path.is_none() {
            command.arg(joined("-plugin-opt=obj-path=", object_path.insert(scratch.join("lto"))));
        }
        let own_cache =
            (object_path.is_none() && arguments.thin_lto_cache.is_none()).then(|| scratch.join("cache"));
        let flag = if is_lld { "--thinlto-cache-dir=" } else { "-plugin-opt=cache-dir=" };
        command.args(own_cache.iter().map(|folder| joined(flag, folder)));
        let watch =
            |folder: &PathBuf| std::fs::create_dir_all(folder).and_then(|()| FolderWatch::new(folder)).ok();
        Self { object_path, own_cache, watch: arguments.thin_lto_cache.as_ref().and_then(watch) }
    }

    pub fn collect(self) -> LtoObjects {
        let is_entry = |path: &PathBuf| file_name(path).starts_with("llvmcache-");
        let mut made = self.object_path.as_deref().map(written_objects).unwrap_or_default();
        made.extend(self.own_cache.iter().flat_map(|folder| files_in(folder)).filter(is_entry));
        let used = self.watch.and_then(FolderWatch::used_files).into_iter().flatten();
        LtoObjects {
            made,
            shared: used.filter(is_entry).collect(),
            has_object_path: self.object_path.is_some(),
        }
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.sort();
    files
}

/// Each task after the first adds its number to the name. Its file is empty if a cache has the object.
fn written_objects(first: &Path) -> Vec<PathBuf> {
    let name = file_name(first);
    let is_object = |path: &PathBuf| {
        let is_task = file_name(path)
            .strip_prefix(&name)
            .is_some_and(|rest| rest.bytes().all(|byte| byte.is_ascii_digit()));
        is_task && path.metadata().is_ok_and(|file| file.len() > 0)
    };
    files_in(&first.with_file_name(".")).into_iter().filter(is_object).collect()
}

#[derive(Default)]
pub(super) struct LtoObjects {
    made: Vec<PathBuf>,
    /// The entries of the user's cache that were used during the link, perhaps by another link.
    shared: Vec<PathBuf>,
    has_object_path: bool,
}

impl LtoObjects {
    /// Adds those that are known to be this link's. `bitcode` is what LTO is sure to have had.
    pub fn add_to(&self, child: &Child, inputs: &mut LinkerInputs, bitcode: &[LinkerInput]) -> LtoCoverage {
        let mut modules: FxHashMap<_, isize> = FxHashMap::default();
        for file in
            inputs.files.iter().filter_map(|file| file.bitcode.as_ref()).filter(|file| file.has_thin_module)
        {
            *modules.entry(file.source_file.clone()).or_default() += 1;
        }
        let is_ours = |entry: &&PathBuf| {
            let record = map_file(child, entry).ok().and_then(|object| record::read(&object).ok()?.pop());
            record.and_then(|record| modules.get_mut(&record.source_file.0).map(|left| *left -= 1)).is_some()
        };
        let mut shared: Vec<_> = self.shared.iter().filter(is_ours).collect();
        // Another link has used the same modules at the same time.
        if modules.values().any(|&left| left < 0) {
            shared.clear();
        }
        let kinds = || bitcode.iter().filter_map(|file| file.bitcode.as_ref());
        let has_full = kinds().any(|file| file.has_full_module);
        let expected = kinds().filter(|file| file.has_thin_module).count() + usize::from(has_full);
        let is_whole = (self.has_object_path || !has_full) && self.made.len() + shared.len() >= expected;
        self.made.iter().chain(shared).for_each(|path| inputs.add_object(path));
        if is_whole { LtoCoverage::Whole } else { LtoCoverage::Partial }
    }
}
