//! A page that a child shares with its parent. Unlike a pipe, a signal handler can write to it
//! whatever the child was doing.

use std::io;
use std::ops::Deref;
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

/// All zeros is its initial state.
pub(super) struct ChildStatus {
    /// The signal that the child crashed with. A parent that ignores `SIGCHLD` gets no exit status.
    pub signal: AtomicI32,
    pub(super) is_out_of_memory: AtomicBool,
    /// Set while the child waits for children of its own, which have their own deadlines.
    pub(super) is_waiting: AtomicBool,
    /// The seconds of processor time that the child may use, from the last change of `deadline_count`.
    pub time_limit: AtomicU32,
    pub(super) deadline_count: AtomicU32,
}

pub(super) struct SharedStatus(NonNull<ChildStatus>);

impl SharedStatus {
    pub fn new() -> io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the kernel picks the address, so no existing memory is touched.
        let page = unsafe { mmap_anonymous(null_mut(), size_of::<ChildStatus>(), access, MapFlags::SHARED) }?;
        Ok(Self(NonNull::new(page.cast()).expect("mmap gives no null address")))
    }
}

impl Deref for SharedStatus {
    type Target = ChildStatus;

    fn deref(&self) -> &ChildStatus {
        // SAFETY: the page is mapped until `drop`, and holds only atomics, for which zero is valid.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for SharedStatus {
    fn drop(&mut self) {
        // SAFETY: `new` mapped it, and every reference to it borrows from `self`.
        unsafe { munmap(self.0.as_ptr().cast(), size_of::<ChildStatus>()) }.ok();
    }
}
