//! Finds the native libraries and objects that rustc was told to link.

use std::fs;
use std::path::{Path, PathBuf};

use cargo_metadata::BuildScript;
use rustc_hash::FxHashSet;

use super::record::RustcRecord;
use crate::cli::project::paths;

/// Those of the crates of one program. What the linker finds in its own folders is the system's, and is left out.
pub(super) fn linked_by(crates: &[&RustcRecord], scripts: &[BuildScript], workspace: &Path) -> Vec<PathBuf> {
    let all_folders = Vec::from_iter(crates.iter().flat_map(|record| search_folders(record, workspace)));
    let mut files = Vec::new();
    for record in crates {
        // rustc looks for a static library at once, and the last link looks for any other.
        let folders = [search_folders(record, workspace), all_folders.clone()].concat();
        files.extend(record.values("-l").filter_map(|library| find(library, &folders)));
        let arguments = record.values("-C").filter_map(|option| option.strip_prefix("link-arg="));
        let is_code = |file: &PathBuf| has_extension(file, &["a", "o", "so"]) && file.is_file();
        files.extend(arguments.map(|argument| paths::resolved(&workspace.join(argument))).filter(is_code));
    }
    // A `#[link]` attribute is in no command. A script that names no library in its own folder relies on one.
    for out_dir in scripts.iter().map(|script| paths::resolved(script.out_dir.as_ref())) {
        if !files.iter().any(|file| file.starts_with(&out_dir)) {
            let own = all_folders.iter().filter(|folder| folder.starts_with(&out_dir));
            let found = own.flat_map(fs::read_dir).flatten().flatten().map(|file| file.path());
            let mut archives = Vec::from_iter(found.filter(|file| has_extension(file, &["a"])));
            archives.sort();
            files.extend(archives);
        }
    }
    let mut seen = FxHashSet::default();
    files.retain(|file| seen.insert(file.clone()));
    files
}

fn has_extension(file: &Path, extensions: &[&str]) -> bool {
    file.extension().is_some_and(|own| extensions.iter().any(|extension| own == *extension))
}

fn search_folders(record: &RustcRecord, workspace: &Path) -> Vec<PathBuf> {
    let native = record.values("-L").filter_map(|value| match value.split_once('=') {
        Some(("dependency" | "crate" | "framework", _)) => None,
        Some(("native" | "all", folder)) => Some(folder),
        _ => Some(value),
    });
    native.map(|folder| paths::resolved(&workspace.join(folder))).collect()
}

/// `library` is a value of `-l`, which is `[KIND[:MODIFIERS]=]NAME[:RENAME]`.
fn find(library: &str, folders: &[PathBuf]) -> Option<PathBuf> {
    let (kind, name) = library.split_once('=').unwrap_or(("", library));
    let name = name.rsplit(':').next()?;
    let names = match kind {
        _ if kind.contains("+verbatim") => vec![name.to_owned()],
        _ if kind.starts_with("static") => vec![format!("lib{name}.a")],
        _ => vec![format!("lib{name}.so"), format!("lib{name}.a")],
    };
    folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).find(|file| file.is_file())
}
