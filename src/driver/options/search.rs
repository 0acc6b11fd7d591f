//! Where `irlint.toml` is looked for. The launcher shares this file, so it depends on `std` alone.

use std::path::{Path, PathBuf};

/// The nearest one above the working folder, or else above the first source file that has one.
pub fn find_config<P: AsRef<Path>>(working_folder: &Path, sources: &[P]) -> Option<PathBuf> {
    let above = |folder: &Path| {
        folder.ancestors().map(|folder| folder.join("irlint.toml")).find(|path| path.is_file())
    };
    let above_source = |source: &P| {
        // The folder's real path, since `..` may follow a link. The file itself may be a link out of the tree.
        above(&working_folder.join(source).parent()?.canonicalize().ok()?)
    };
    above(working_folder).or_else(|| sources.iter().find_map(above_source))
}
