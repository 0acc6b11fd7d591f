//! Lists the files below a folder.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use walkdir::WalkDir;

pub(super) enum FolderEntry {
    File(PathBuf),
    /// A pipe, a socket, a device, or a link that leads nowhere.
    NotAFile(PathBuf),
    Unreadable(PathBuf, String),
}

/// In a stable order. Links are followed, and a folder that several lead to is listed once.
pub fn entries(folder: &Path) -> Vec<FolderEntry> {
    let mut seen = FxHashSet::default();
    let is_new = |entry: &walkdir::DirEntry| {
        !entry.file_type().is_dir() || seen.insert(entry.path().canonicalize().ok())
    };
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_new);
    let entry = |entry: Result<walkdir::DirEntry, walkdir::Error>| match entry {
        Ok(entry) if entry.file_type().is_dir() => None,
        Ok(entry) if entry.file_type().is_file() => Some(FolderEntry::File(entry.into_path())),
        Ok(entry) => Some(FolderEntry::NotAFile(entry.into_path())),
        Err(error) => {
            let path = error.path().unwrap_or(folder).to_owned();
            // It has none for a link to a folder above, whose files are listed anyway.
            let error = error.into_io_error()?;
            Some(match path.is_symlink() && !path.exists() {
                true => FolderEntry::NotAFile(path),
                false => FolderEntry::Unreadable(path, error.to_string()),
            })
        }
    };
    walk.filter_map(entry).collect()
}
