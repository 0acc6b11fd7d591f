//! One forked child, and the files in memory through which it answers.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Crash, deadlock};

unsafe extern "C" {
    fn irlint_take_over_fatal_errors();
}

static IS_CHILD: AtomicBool = AtomicBool::new(false);

pub fn is_child() -> bool {
    IS_CHILD.load(Ordering::Relaxed)
}

/// Proof that this process is a child, which may ruin whatever it likes.
#[derive(Clone)]
pub struct Child {
    farewell: Rc<File>,
}

impl Child {
    /// Leaves a value for the parent to read should this item crash, in place of the last one.
    pub fn leave(&self, value: &impl Serialize) {
        replace(&self.farewell, &postcard::to_stdvec(value).unwrap_or_default()).ok();
    }

    /// As [`Self::leave`], but in addition to the earlier values.
    pub fn leave_also(&self, value: &impl Serialize) {
        (&*self.farewell).write_all(&postcard::to_stdvec(value).unwrap_or_default()).ok();
    }

    /// For a child of a crash handler, which runs on a stack too small for LLVM.
    pub fn on_fresh_stack<T: Send>(&self, work: impl FnOnce() -> T) -> Option<T> {
        struct Sole<F>(F);
        // SAFETY: the only other thread of this process waits until the work is done.
        unsafe impl<F> Send for Sole<F> {}
        let work = Sole(work);
        let thread = std::thread::Builder::new().stack_size(16 << 20);
        std::thread::scope(|scope| thread.spawn_scoped(scope, move || { work }.0()).ok()?.join().ok())
    }
}

pub struct Worker {
    process: libc::pid_t,
    pub range: Range<usize>,
    results: File,
    output: File,
    farewell: Rc<File>,
}

impl Worker {
    pub fn start<I, T: Serialize>(
        items: &[I],
        range: Range<usize>,
        seconds: u32,
        work: &mut impl FnMut(&Child, &I) -> T,
    ) -> io::Result<Self> {
        let (results, output, farewell) = (memory_file()?, memory_file()?, Rc::new(memory_file()?));
        let may_deadlock = deadlock::thread_count() > 1;
        // SAFETY: the child never returns to the host. If it blocks on a lock that another of the
        // host's threads held, its watchdog ends it.
        let process = unsafe { libc::fork() };
        if process < 0 {
            return Err(io::Error::last_os_error());
        }
        if process > 0 {
            return Ok(Self { process, range, results, output, farewell });
        }
        IS_CHILD.store(true, Ordering::Relaxed);
        let child = Child { farewell };
        let finished = catch_unwind(AssertUnwindSafe(|| -> io::Result<()> {
            detach_from_host(&output);
            if may_deadlock {
                deadlock::start_watchdog();
            }
            for item in &items[range] {
                replace(&output, b"")?;
                replace(&child.farewell, b"")?;
                // SAFETY: only sets a timer.
                unsafe { libc::alarm(seconds) };
                let result = postcard::to_stdvec(&work(&child, item)).map_err(io::Error::other)?;
                (&results).write_all(&result)?;
            }
            Ok(())
        }));
        // SAFETY: ends the process without running the host's destructors.
        unsafe { libc::_exit(i32::from(!matches!(finished, Ok(Ok(()))))) }
    }

    /// The results of the items that ended, then the crash of the next one, if any.
    pub fn results<T: DeserializeOwned>(self, status: ExitStatus) -> io::Result<Vec<Result<T, Crash>>> {
        let bytes = content(&self.results)?;
        let (mut rest, mut ended) = (&bytes[..], Vec::new());
        while ended.len() < self.range.len() && (status.success() || !rest.is_empty()) {
            let Ok((result, after)) = postcard::take_from_bytes(rest) else { break };
            ended.push(Ok(result));
            rest = after;
        }
        if ended.len() < self.range.len() {
            let output = String::from_utf8_lossy(&content(&self.output)?).into_owned();
            ended.push(Err(Crash::new(status, output, content(&self.farewell)?)));
        }
        Ok(ended)
    }
}

pub fn wait_for_one(running: &mut Vec<Worker>) -> (Worker, ExitStatus) {
    let wanted = if let [only] = &running[..] { only.process } else { -1 };
    loop {
        let mut status = 0;
        // SAFETY: `status` is a valid place for the result.
        let ended = unsafe { libc::waitpid(wanted, &mut status, 0) };
        if let Some(index) = running.iter().position(|worker| worker.process == ended) {
            return (running.swap_remove(index), ExitStatus::from_raw(status));
        }
        if ended < 0 && io::Error::last_os_error().kind() != io::ErrorKind::Interrupted {
            // With SIGCHLD ignored there is no status to be had, but the children have ended.
            return (running.swap_remove(0), ExitStatus::from_raw(libc::SIGKILL));
        }
    }
}

/// Drops the host's handlers, which would print a crash dump and delete the host's outputs.
fn detach_from_host(output: &File) {
    use libc::{SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGSEGV, SIGTERM, SIGTRAP};
    // SAFETY: these calls change only the child's own signals, limits and descriptors.
    unsafe {
        for signal in [SIGABRT, SIGALRM, SIGBUS, SIGFPE, SIGHUP, SIGILL, SIGINT, SIGSEGV, SIGTERM, SIGTRAP] {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::zeroed();
        libc::sigemptyset(&mut none);
        libc::sigprocmask(libc::SIG_SETMASK, &none, std::ptr::null_mut());
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
        libc::dup2(output.as_raw_fd(), libc::STDOUT_FILENO);
        libc::dup2(output.as_raw_fd(), libc::STDERR_FILENO);
        irlint_take_over_fatal_errors();
    }
}

fn memory_file() -> io::Result<File> {
    // SAFETY: the name is a C string, and the new descriptor has no other owner.
    unsafe {
        match libc::memfd_create(c"irlint".as_ptr(), libc::MFD_CLOEXEC) {
            -1 => Err(io::Error::last_os_error()),
            descriptor => Ok(File::from_raw_fd(descriptor)),
        }
    }
}

fn replace(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    file.set_len(0)?;
    file.rewind()?;
    file.write_all(bytes)
}

fn content(mut file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
