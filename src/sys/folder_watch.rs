//! Tells which files of a folder other processes have used.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

pub struct FolderWatch {
    folder: PathBuf,
    events: OwnedFd,
}

impl FolderWatch {
    pub fn new(folder: &Path) -> io::Result<Self> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(&events, folder, WatchFlags::OPEN | WatchFlags::MOVED_TO)?;
        Ok(Self { folder: folder.to_owned(), events })
    }

    /// Those that have been opened, or moved into it. None if they were too many for the kernel to list.
    pub fn used_files(self) -> Option<BTreeSet<PathBuf>> {
        let (mut buffer, mut files) = ([MaybeUninit::uninit(); 4096], BTreeSet::new());
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        while let Ok(event) = reader.next() {
            if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
                return None;
            }
            files.extend(event.file_name().map(|name| self.folder.join(OsStr::from_bytes(name.to_bytes()))));
        }
        Some(files)
    }
}
