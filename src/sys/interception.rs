//! Gets a host's crashes before the host does, for a while.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

use super::signals::{CRASHES, replace_action, set_action};

/// A handler cannot run on a stack that has overflowed. Pages that stay untouched cost nothing.
const STACK_SIZE: usize = 8 << 20;

/// How many threads are intercepting, and the host's own actions.
static ACTIVE: Mutex<(usize, Vec<libc::sigaction>)> = Mutex::new((0, Vec::new()));

/// The handler gets the crashes of every thread. It must not drop this, since it runs on its stack.
pub struct Interception {
    stack: *mut c_void,
    host_stack: libc::stack_t,
}

impl Interception {
    pub fn start(handler: extern "C" fn(c_int)) -> Option<Self> {
        let (access, kind) = (ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE | MapFlags::STACK);
        // SAFETY: the kernel picks the address, and the stack stays mapped for as long as it is in use.
        let this = unsafe {
            let stack = mmap_anonymous(null_mut(), STACK_SIZE, access, kind).ok()?;
            let mut host_stack = std::mem::zeroed();
            libc::sigaltstack(
                &libc::stack_t { ss_sp: stack, ss_flags: 0, ss_size: STACK_SIZE },
                &mut host_stack,
            );
            Self { stack, host_stack }
        };
        let (threads, host_actions) = &mut *ACTIVE.lock().unwrap_or_else(PoisonError::into_inner);
        if *threads == 0 {
            *host_actions = CRASHES.map(|signal| set_action(signal, handler as libc::sighandler_t)).into();
        }
        *threads += 1;
        Some(this)
    }

    /// For the handler: once it returns, the host gets the signal.
    pub fn leave_to_host(signal: c_int) {
        restore(&ACTIVE.lock().unwrap_or_else(PoisonError::into_inner).1);
        // SAFETY: it has no preconditions.
        unsafe { libc::raise(signal) };
    }
}

impl Drop for Interception {
    fn drop(&mut self) {
        let (threads, host_actions) = &mut *ACTIVE.lock().unwrap_or_else(PoisonError::into_inner);
        *threads -= 1;
        if *threads == 0 {
            restore(host_actions);
        }
        // SAFETY: the stack is unmapped only once the kernel has agreed that it is not in use.
        unsafe {
            if libc::sigaltstack(&self.host_stack, null_mut()) == 0 {
                munmap(self.stack, STACK_SIZE).ok();
            }
        }
    }
}

fn restore(actions: &[libc::sigaction]) {
    CRASHES.into_iter().zip(actions).for_each(|(signal, action)| _ = replace_action(signal, action));
}
