//! Puts `cargo-irlint` in front of each C and C++ compiler on the `PATH`, under that compiler's name.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use super::note::is_compiler_name;

/// The `PATH` for the build. The links stay in one place, because CMake remembers where its compiler is.
pub(super) fn path_with_links(target_folder: &Path, wrapper: &Path) -> io::Result<OsString> {
    let links = target_folder.join("compilers");
    let mut folders = Vec::from_iter(env::split_paths(&env::var_os("PATH").ok_or(io::ErrorKind::NotFound)?));
    folders.retain(|folder| *folder != links);
    let path = env::join_paths([&links].into_iter().chain(&folders)).map_err(io::Error::other)?;
    let names = compilers_in(&folders);

    if !target_folder.exists() {
        // Cargo keeps backups out of its target folder only if it has made that folder itself.
        fs::create_dir_all(target_folder)?;
        fs::write(target_folder.join("CACHEDIR.TAG"), "Signature: 8a477f597d28d172789f06886806bc55\n")?;
    }
    fs::create_dir_all(&links)?;
    // Another run may be using the links, so those that are right stay.
    for link in fs::read_dir(&links)?.flatten() {
        if !names.contains(&link.file_name()) || fs::read_link(link.path()).ok().as_deref() != Some(wrapper) {
            fs::remove_file(link.path())?;
        }
    }
    for name in names {
        match symlink(wrapper, links.join(name)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error),
            _ => {}
        }
    }
    Ok(path)
}

fn compilers_in(folders: &[PathBuf]) -> BTreeSet<OsString> {
    let names = folders.iter().flat_map(fs::read_dir).flatten().flatten().map(|file| file.file_name());
    names.filter(|name| name.to_str().is_some_and(is_compiler_name) && which::which(name).is_ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_compiler_is_known_with_a_target_and_a_version() {
        for name in ["cc", "c++", "clang++-22", "arm-none-eabi-gcc-12.2.1", "musl-gcc"] {
            assert!(is_compiler_name(name), "{name}");
        }
        for name in ["", "gcc-ar-12", "clang-format", "clang-cl", "nvcc", "ccache", "cargo-irlint"] {
            assert!(!is_compiler_name(name), "{name}");
        }
    }
}
