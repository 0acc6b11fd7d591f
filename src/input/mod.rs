//! From the paths on the command line to the modules in them.

pub mod images;
pub mod native;
mod parts;
pub mod relocations;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub use parts::{Packing, Part, Payload};

pub const LARGEST_FILE: u64 = 2 << 30;

/// One file to lint.
pub struct Input {
    /// The path as the user gave it.
    pub name: String,
    pub path: PathBuf,
    /// For what can be read only once, such as a pipe.
    pub content: Option<Vec<u8>>,
    /// The index of the command-line argument that it came from.
    pub argument: usize,
    /// Whether it was only found in a folder, where files of other kinds are to be expected.
    pub is_incidental: bool,
}

/// The files that an argument stands for, in a stable order, or why it cannot be read.
pub fn expand(argument: usize, path: &Path) -> Vec<Result<Input, (String, io::Error)>> {
    let name = |path: &Path| crate::llvm::to_text(path.as_os_str().as_encoded_bytes()).into_owned();
    let input = |path: &Path, content, is_incidental| Input {
        name: name(path),
        path: path.to_owned(),
        content,
        argument,
        is_incidental,
    };
    if path.is_dir() && path != Path::new("-") {
        let entries = WalkDir::new(path).sort_by_file_name().into_iter();
        let files = entries.filter(|entry| entry.as_ref().map_or(true, |entry| entry.path().is_file()));
        return files
            .map(|entry| {
                entry.map(|file| input(file.path(), None, true)).map_err(|error| (name(path), error.into()))
            })
            .collect();
    }
    let content = match path.to_str() {
        Some("-") => read_limited(io::stdin().lock(), 0).map(Some),
        _ if path.is_file() => Ok(None),
        _ => read_file(path).map(Some),
    };
    vec![content.map(|content| input(path, content, false)).map_err(|error| (name(path), error))]
}

pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    read_limited(file, size)
}

fn read_limited(source: impl Read, size: u64) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    if size <= LARGEST_FILE {
        content.try_reserve_exact(size as usize + 1)?;
        source.take(LARGEST_FILE + 1).read_to_end(&mut content)?;
    }
    if size.max(content.len() as u64) > LARGEST_FILE {
        return Err(io::Error::other(format!("larger than the limit of {} GiB", LARGEST_FILE >> 30)));
    }
    Ok(content)
}
