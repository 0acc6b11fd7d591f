//! Files that are too many or too large to read whole.

use std::fs::File;
use std::io;
use std::path::Path;

pub use memmap2::Mmap;

use super::Child;

pub fn map_file(_: &Child, path: &Path) -> io::Result<Mmap> {
    // SAFETY: these are a linker's inputs, which a build leaves alone during the link. If one
    // shrinks even so, the signal ends only this child.
    unsafe { Mmap::map(&File::open(path)?) }
}
