//! Runs work in forked children, because LLVM answers bad input by aborting.
//!
//! A child sees the parent's memory, modules included, and writes each result to a file in memory.
//! When it dies, the parent blames the item that it was on and starts a new child after it.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::rc::Rc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

unsafe extern "C" {
    fn irlint_take_over_fatal_errors();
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

#[derive(Clone, Copy, PartialEq, Eq, Debug, Serialize, Deserialize)]
pub enum Death {
    /// LLVM, or our own code, gave up with a message.
    Aborted,
    Signal(i32),
    OutOfTime,
    /// The system could not run the child, or killed it for its size.
    OutOfResources,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Crash {
    pub death: Death,
    /// What the item wrote to standard error.
    pub output: String,
    farewell: Vec<u8>,
}

impl Crash {
    /// What the item last gave to [`Child::leave`].
    pub fn farewell<T: DeserializeOwned>(&self) -> Option<T> {
        postcard::from_bytes(&self.farewell).ok()
    }

    /// All that the item gave to [`Child::leave_also`].
    pub fn farewells<T: DeserializeOwned>(&self) -> Vec<T> {
        let mut rest = &self.farewell[..];
        std::iter::from_fn(|| {
            postcard::take_from_bytes(rest).map(|(value, after)| (value, rest = after).0).ok()
        })
        .collect()
    }

    /// LLVM's own words if there are any, else how the child died.
    pub fn reason(&self) -> String {
        let is_message = |line: &&str| {
            ["error: ", "LLVM ERROR: ", "Assertion", "UNREACHABLE", "memory allocation"]
                .iter()
                .any(|mark| line.contains(mark))
        };
        let mut lines = self.output.lines();
        match (lines.clone().find(is_message), self.death) {
            (Some(line), _) => {
                line.trim_start_matches("error: ").trim_start_matches("LLVM ERROR: ").trim().to_owned()
            }
            (None, Death::Aborted) => {
                lines.rfind(|line| !line.trim().is_empty()).unwrap_or("aborted").to_owned()
            }
            (None, Death::Signal(signal)) => format!("crashed with {}", ExitStatus::from_raw(signal)),
            (None, Death::OutOfTime) => "did not finish in time".to_owned(),
            (None, Death::OutOfResources) => {
                format!("ran out of memory or processes {}", self.output).trim().to_owned()
            }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Limits {
    /// How many children run at once. Above 1, this process must have no other children.
    pub jobs: usize,
    /// For each item; 0 for no limit.
    pub seconds: u32,
}

pub fn run<T: Serialize + DeserializeOwned>(
    seconds: u32,
    mut work: impl FnMut(&Child) -> T,
) -> Result<T, Crash> {
    map(&[()], Limits { jobs: 1, seconds }, |child, ()| work(child), |_| ()).remove(0)
}

/// The results are in the order of the items. `progress` is told how many more have ended.
pub fn map<I, T: Serialize + DeserializeOwned>(
    items: &[I],
    limits: Limits,
    mut work: impl FnMut(&Child, &I) -> T,
    mut progress: impl FnMut(usize),
) -> Vec<Result<T, Crash>> {
    // Batches spread the cost of a fork; many of them keep the cores equally busy.
    let batch = if limits.jobs > 1 { items.len().div_ceil(limits.jobs * 16) } else { items.len() }.max(1);
    let mut waiting: VecDeque<_> =
        (0..items.len()).step_by(batch).map(|start| start..items.len().min(start + batch)).collect();
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let mut running: Vec<Worker> = Vec::new();
    while !(waiting.is_empty() && running.is_empty()) {
        let (range, ended) = match (running.len() < limits.jobs).then(|| waiting.pop_front()).flatten() {
            Some(range) => match Worker::start(items, range.clone(), limits.seconds, &mut work) {
                Ok(worker) => {
                    running.push(worker);
                    continue;
                }
                Err(error) => (range, vec![Err(out_of_resources(&error))]),
            },
            None => {
                let (worker, status) = wait_for_one(&mut running);
                (
                    worker.range.clone(),
                    worker.results(status).unwrap_or_else(|error| vec![Err(out_of_resources(&error))]),
                )
            }
        };
        progress(ended.len());
        let rest = range.start + ended.len()..range.end;
        range.zip(ended).for_each(|(index, result)| results[index] = Some(result));
        if !rest.is_empty() {
            waiting.push_front(rest);
        }
    }
    results.into_iter().flatten().collect()
}

fn out_of_resources(error: &io::Error) -> Crash {
    Crash { death: Death::OutOfResources, output: format!("({error})"), farewell: Vec::new() }
}

struct Worker {
    process: libc::pid_t,
    range: Range<usize>,
    results: File,
    output: File,
    farewell: Rc<File>,
}

impl Worker {
    fn start<I, T: Serialize>(
        items: &[I],
        range: Range<usize>,
        seconds: u32,
        work: &mut impl FnMut(&Child, &I) -> T,
    ) -> io::Result<Self> {
        let (results, output, farewell) = (memory_file()?, memory_file()?, Rc::new(memory_file()?));
        // SAFETY: the child never returns to the host. It may block on a lock that another of
        // the host's threads held; the time limit then ends it.
        let process = unsafe { libc::fork() };
        if process < 0 {
            return Err(io::Error::last_os_error());
        }
        if process > 0 {
            return Ok(Self { process, range, results, output, farewell });
        }
        let child = Child { farewell };
        let finished = catch_unwind(AssertUnwindSafe(|| -> io::Result<()> {
            detach_from_host(&output);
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
    fn results<T: DeserializeOwned>(self, status: ExitStatus) -> io::Result<Vec<Result<T, Crash>>> {
        let bytes = content(&self.results)?;
        let (mut rest, mut ended) = (&bytes[..], Vec::new());
        while ended.len() < self.range.len() && (status.success() || !rest.is_empty()) {
            let Ok((result, after)) = postcard::take_from_bytes(rest) else { break };
            ended.push(Ok(result));
            rest = after;
        }
        if ended.len() < self.range.len() {
            let output = String::from_utf8_lossy(&content(&self.output)?).into_owned();
            let death = match status.signal() {
                _ if output.contains("out of memory") || output.contains("memory allocation") => {
                    Death::OutOfResources
                }
                None | Some(libc::SIGABRT) => Death::Aborted,
                Some(libc::SIGALRM) => Death::OutOfTime,
                Some(libc::SIGKILL) => Death::OutOfResources,
                Some(signal) => Death::Signal(signal),
            };
            ended.push(Err(Crash { death, output, farewell: content(&self.farewell)? }));
        }
        Ok(ended)
    }
}

fn wait_for_one(running: &mut Vec<Worker>) -> (Worker, ExitStatus) {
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
