//! Where `irlint.toml` is looked for. The launcher shares this file, so it depends on `std` alone.

use std::path::{Path, PathBuf};

/// The nearest one above the working folder, or else above the first source file that has one.
pub fn find_config<P: AsRef<Path>>(working_folder: &Path, sources: &[P]) -> Option<PathBuf> {
    working_folder.ancestors().find_map(config_in).or_else(|| find_config_of_sources(working_folder, sources))
}

/// For when there is none above the working folder.
pub fn find_config_of_sources<P: AsRef<Path>>(working_folder: &Path, sources: &[P]) -> Option<PathBuf> {
    let is_new = |folder: &&Path| !working_folder.starts_with(folder);
    sources.iter().find_map(|source| {
        // The folder's real path, since `..` may follow a link. The file itself may be a link out of the tree.
        let folder = working_folder.join(source).parent().filter(is_new)?.canonicalize().ok()?;
        folder.ancestors().take_while(is_new).find_map(config_in)
    })
}

fn config_in(folder: &Path) -> Option<PathBuf> {
    Some(folder.join("irlint.toml")).filter(|path| path.is_file())
}
