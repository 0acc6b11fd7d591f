//! From an argument on the command line to the files that it stands for.

use std::io;
use std::path::{Path, PathBuf};

use super::file::{display_name, read_file, read_limited};
use super::folder::{self, FolderEntry};
use crate::model::Gap;

/// One file to lint.
pub struct Input {
    /// The path as the user gave it.
    pub name: String,
    /// The index of the command-line argument that it came from.
    pub argument: usize,
    /// The pipeline to run on it, in place of the one that the options give.
    pub pipeline: Option<String>,
    /// Neighbours with the same number are one program.
    pub program: usize,
    /// An earlier input that is the same file, in another program. The file is examined once.
    pub repeats: Option<usize>,
    pub(super) content: Content,
}

pub(super) enum Content {
    /// `is_in_folder` means that it was not named, so it may be of any kind.
    File {
        path: PathBuf,
        is_in_folder: bool,
    },
    /// For what can be read only once, such as a pipe.
    Bytes(Vec<u8>),
    PassedOver(Gap),
    Unreadable(String),
}

impl Input {
    fn new(name: String, argument: usize, content: Content) -> Self {
        Self { name, argument, pipeline: None, program: 0, repeats: None, content }
    }

    pub fn from_bytes(name: String, argument: usize, content: Vec<u8>) -> Self {
        Self::new(name, argument, Content::Bytes(content))
    }

    /// A file that irlint had a compiler write. Findings call it by the name of its source.
    pub fn from_compiler(name: String, path: PathBuf) -> Self {
        Self::new(name, 0, Content::File { path, is_in_folder: false })
    }
}

pub fn expand(argument: usize, path: &Path) -> Vec<Input> {
    let input = |path: &Path, content| Input::new(display_name(path), argument, content);
    let bytes = |read: io::Result<_>| {
        read.map_or_else(|error| Content::Unreadable(error.to_string()), Content::Bytes)
    };
    let of_entry = |entry| match entry {
        FolderEntry::File(path) => input(&path.clone(), Content::File { path, is_in_folder: true }),
        FolderEntry::NotAFile(path) => input(
            &path,
            Content::PassedOver(Gap::input(
                "an entry of a folder",
                "it is a broken link, a pipe or a device",
            )),
        ),
        FolderEntry::Unreadable(path, problem) => input(&path, Content::Unreadable(problem)),
    };
    let content = match path.to_str() {
        Some("-") => bytes(read_limited(io::stdin().lock(), 0)),
        _ if path.is_dir() => return folder::entries(path).into_iter().map(of_entry).collect(),
        _ if path.is_file() => Content::File { path: path.to_owned(), is_in_folder: false },
        _ => bytes(read_file(path)),
    };
    vec![input(path, content)]
}
