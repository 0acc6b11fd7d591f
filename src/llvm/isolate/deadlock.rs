//! A fork copies the locks that other threads hold, but not the threads that would release them.
//! Under ThinLTO this is common: each thread's backend keeps taking the lock of LLVM's pass registry.

use std::time::Duration;
use std::{fs, thread};

/// With this a child says that it was stuck through no fault of its item.
pub const EXIT_CODE: i32 = 75;

pub fn thread_count() -> usize {
    fs::read_dir("/proc/self/task").map_or(1, Iterator::count)
}

/// Ends this child once its work waits for a lock, with no thread left that could release it.
pub fn start_watchdog() {
    let watch = || {
        while !(waits_for_lock() && thread_count() == 2) {
            thread::sleep(Duration::from_millis(10));
        }
        // SAFETY: ends the process without running the host's destructors.
        unsafe { libc::_exit(EXIT_CODE) }
    };
    // Should this fail, the time limit is left.
    thread::Builder::new().stack_size(1 << 20).spawn(watch).ok();
}

/// Whether the first thread sleeps in the system call behind every lock.
fn waits_for_lock() -> bool {
    let call = fs::read_to_string("/proc/self/syscall").unwrap_or_default();
    call.split(' ').next().and_then(|number| number.parse().ok()) == Some(libc::SYS_futex)
}
