//! Where the plugin is installed.

use std::path::PathBuf;

/// Beside the command in a build folder, or where `scripts/install` puts it.
pub(super) fn plugin_path() -> Result<PathBuf, String> {
    let command = std::env::current_exe().map_err(|error| error.to_string())?;
    let places = ["libirlint.so", "../lib/irlint/libirlint.so"].map(|place| command.with_file_name(place));
    places.iter().find_map(|path| path.canonicalize().ok()).ok_or_else(|| {
        "the plugin is not installed beside this command, as `cargo install` copies only commands; \
         run `scripts/install PREFIX` in a clone of irlint, or install its .deb or tarball"
            .to_owned()
    })
}
