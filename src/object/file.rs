//! Reads a file, up to a limit on its size.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

const LARGEST_FILE: u64 = 2 << 30;

pub fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let file = File::open(path)?;
    let size = file.metadata()?.len();
    read_limited(file, size)
}

pub(super) fn read_limited(source: impl Read, size: u64) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    if size <= LARGEST_FILE {
        content.try_reserve_exact(size as usize + 1)?;
        source.take(LARGEST_FILE + 1).read_to_end(&mut content)?;
    }
    if size.max(content.len() as u64) > LARGEST_FILE {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("larger than the limit of {} GiB", LARGEST_FILE >> 30),
        ));
    }
    Ok(content)
}

/// Enough of a file to tell its kind.
pub(super) fn read_start(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(4096).read_to_end(&mut start)?;
    Ok(start)
}

pub fn display_name(path: &Path) -> String {
    crate::model::to_text(path.as_os_str().as_encoded_bytes()).into_owned()
}
