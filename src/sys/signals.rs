//! Signal handlers. rustix leaves these to the C library.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

use super::child::{Child, exit};

/// The signals that a process brings on itself. Any other is sent from outside.
pub(super) const CRASHES: [c_int; 6] =
    [libc::SIGABRT, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGSEGV, libc::SIGTRAP];

/// For the command. An ignored `SIGCHLD` is inherited, and would hide how a worker died.
pub fn receive_child_statuses() {
    set_action(libc::SIGCHLD, libc::SIG_DFL);
}

/// Runs `handler` on a crash, in place of the host's handler. It must end the process.
pub fn on_crash(handler: extern "C" fn(c_int) -> !) {
    for signal in CRASHES {
        set_action(signal, handler as libc::sighandler_t);
    }
}

/// Runs `work`, and ends the process if that takes too long. For a crash handler, which may block
/// on a lock that the crashed code holds.
pub fn with_alarm(seconds: u32, work: impl FnOnce()) {
    // SAFETY: it only sets a timer.
    unsafe { libc::alarm(seconds) };
    work();
    // SAFETY: it only cancels that timer.
    unsafe { libc::alarm(0) };
}

/// For a crash handler. A child that crashes for want of memory says nothing about its input.
pub fn exit_if_out_of_memory() {
    if let Some(child) = Child::current().filter(|_| is_out_of_memory()) {
        child.exit_out_of_memory();
    }
}

/// For a crash handler.
pub fn is_out_of_memory() -> bool {
    std::io::Error::last_os_error().raw_os_error() == Some(libc::ENOMEM) || !can_grow()
}

/// Clears `errno`, which [`exit_if_out_of_memory`] reads.
pub(super) fn forget_failed_allocations() {
    // SAFETY: the C library gives each thread a valid place for it.
    unsafe { *libc::__errno_location() = 0 };
}

/// A stack that cannot grow causes a crash with no `errno`.
fn can_grow() -> bool {
    const SIZE: usize = 1 << 20;
    // SAFETY: the kernel picks the address, and nothing refers to the memory before it is unmapped.
    unsafe {
        mmap_anonymous(null_mut(), SIZE, ProtFlags::READ | ProtFlags::WRITE, MapFlags::PRIVATE)
            .and_then(|memory| munmap(memory, SIZE))
            .is_ok()
    }
}

pub(super) fn take_over_in_child() {
    extern "C" fn crashed(signal: c_int) -> ! {
        exit_if_out_of_memory();
        if let Some(child) = Child::current() {
            child.status().signal.store(signal, Relaxed);
        }
        exit(1)
    }
    use libc::{
        SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGSYS, SIGTERM, SIGUSR2, SIGXCPU, SIGXFSZ,
    };
    for signal in
        [SIGALRM, SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGSYS, SIGTERM, SIGUSR2, SIGXCPU, SIGXFSZ]
    {
        set_action(signal, libc::SIG_DFL);
    }
    on_crash(crashed);

    // A handler cannot run on a stack that has overflowed.
    const STACK_SIZE: usize = 256 << 10;
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: the kernel picks the stack's address, and it is never unmapped. A zeroed set is valid.
    unsafe {
        if let Ok(stack) = mmap_anonymous(null_mut(), STACK_SIZE, access, MapFlags::PRIVATE) {
            libc::sigaltstack(&libc::stack_t { ss_sp: stack, ss_flags: 0, ss_size: STACK_SIZE }, null_mut());
        }
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, null_mut());
    }
}

/// Returns the action that it replaces.
pub(super) fn set_action(signal: c_int, handler: libc::sighandler_t) -> libc::sigaction {
    // SAFETY: a zeroed action is valid.
    let mut action: libc::sigaction = unsafe { std::mem::zeroed() };
    (action.sa_sigaction, action.sa_flags) = (handler, libc::SA_ONSTACK);
    replace_action(signal, &action)
}

pub(super) fn replace_action(signal: c_int, action: &libc::sigaction) -> libc::sigaction {
    let mut old = *action;
    // SAFETY: each caller gives a default action, one that was in place before, or a function of one `int`.
    unsafe { libc::sigaction(signal, action, &mut old) };
    old
}
