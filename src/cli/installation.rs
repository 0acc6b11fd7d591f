//! Where irlint's files are installed. The small commands in `src/bin` share this file, so it uses only `std`.
//!
//! | Layout            | Launcher          | Full program        | Plugin                    |
//! |-------------------|-------------------|---------------------|---------------------------|
//! | A build folder    | `irlint-launcher` | `irlint`            | `libirlint.so`            |
//! | `cargo install`   | `irlint-launcher` | `irlint`            | `irlint-plugin`           |
//! | `scripts/install` | `bin/irlint`      | `lib/irlint/irlint` | `lib/irlint/libirlint.so` |

use std::path::PathBuf;

pub fn plugin_path() -> Result<PathBuf, String> {
    find("the plugin", &["libirlint.so", "irlint-plugin", "../lib/irlint/libirlint.so"])
}

/// The program that holds the lints, as seen from one of the small commands.
#[allow(dead_code, reason = "the full program does not look for itself")]
pub fn program_path() -> Result<PathBuf, String> {
    find("irlint's main program", &["irlint", "../lib/irlint/irlint"])
}

/// The first of the places, from the running command's folder, that is not that command itself.
fn find(what: &str, places: &[&str]) -> Result<PathBuf, String> {
    let command = std::env::current_exe().map_err(|error| format!("cannot find {what}: {error}"))?;
    let mut found = places.iter().filter_map(|place| command.with_file_name(place).canonicalize().ok());
    found.find(|path| *path != command && path.is_file()).ok_or_else(|| {
        format!(
            "{what} is not installed beside {}; install all of irlint, with `cargo install --git`, \
             with `scripts/install PREFIX` in a clone, or from its .deb or tarball",
            command.display()
        )
    })
}
