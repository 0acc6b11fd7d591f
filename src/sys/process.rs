//! The parent's side of one child.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;

use bstr::ByteSlice;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::{OFlags, fcntl_setfl};
use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, getpid, kill_process, waitpid};

use super::child::{ChildEnds, ITEM_MARK, Message};
use super::signals::CRASHES;
use super::status::SharedStatus;
use super::watchdog::{Watchdog, threads};
use super::{Child, ChildFailure, Termination, write_log};

/// How much of an item's output is kept, from its end.
const OUTPUT_LIMIT: usize = 1 << 20;

pub(super) enum Fork {
    Parent(Box<Process>),
    Child(ChildEnds),
}

/// The reading end of a pipe, and what has come through it.
struct Inbox {
    pipe: File,
    bytes: Vec<u8>,
    is_closed: bool,
}

impl Inbox {
    /// Also returns the writing end. A pipe, unlike a file, is not bound by `ulimit -f`.
    fn open() -> io::Result<(Self, OwnedFd)> {
        // In a host whose standard descriptors are closed, a new one would take their place.
        let lift = |end: OwnedFd| if end.as_raw_fd() > 2 { Ok(end) } else { fcntl_dupfd_cloexec(&end, 3) };
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        let (reader, writer) = (lift(reader)?, lift(writer)?);
        fcntl_setfl(&reader, OFlags::NONBLOCK)?;
        Ok((Self { pipe: reader.into(), bytes: Vec::new(), is_closed: false }, writer))
    }

    /// Takes what is in the pipe now, but not so much that an endless writer holds the parent up.
    fn fill(&mut self) {
        if !self.is_closed {
            let read = (&self.pipe).take(OUTPUT_LIMIT as u64).read_to_end(&mut self.bytes);
            self.is_closed = read.is_ok_and(|count| count < OUTPUT_LIMIT);
        }
    }
}

pub(super) struct Process {
    id: Pid,
    messages: Inbox,
    output: Inbox,
    status: SharedStatus,
    watchdog: Watchdog,
    /// The encoded results of the items that have ended.
    pub results: Vec<Vec<u8>>,
    checkpoints: Vec<Vec<u8>>,
    error: Option<Vec<u8>>,
    /// Known ahead of the exit status if the child has said it, or the watchdog has killed it.
    termination: Option<Termination>,
    exit_status: Option<WaitStatus>,
    pub(super) has_ended: bool,
}

pub(super) fn fork(seconds: u32) -> io::Result<Fork> {
    let ((messages, message_writer), (output, output_writer)) = (Inbox::open()?, Inbox::open()?);
    let status = SharedStatus::new()?;
    status.time_limit.store(seconds, Relaxed);
    let may_have_orphaned_locks = Child::current().is_some_and(|child| child.may_have_orphaned_locks())
        || threads(getpid()).count() > 1;
    // SAFETY: the child never returns to the host. If it blocks on a lock that another of the
    // host's threads held, the watchdog ends it.
    let id = unsafe { libc::fork() };
    if id < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(match Pid::from_raw(id) {
        None => Fork::Child(ChildEnds {
            messages: message_writer,
            output: output_writer,
            status,
            may_have_orphaned_locks,
        }),
        Some(id) => Fork::Parent(Box::new(Process {
            id,
            messages,
            output,
            status,
            watchdog: Watchdog::default(),
            results: Vec::new(),
            checkpoints: Vec::new(),
            error: None,
            termination: None,
            exit_status: None,
            has_ended: false,
        })),
    })
}

impl Process {
    pub(super) fn pipes(&self) -> impl Iterator<Item = PollFd<'_>> {
        let open = [&self.messages, &self.output].into_iter().filter(|inbox| !inbox.is_closed);
        open.map(|inbox| PollFd::new(&inbox.pipe, PollFlags::IN))
    }

    /// Reads what the child has sent, and reaps it once its exit has closed the pipe.
    pub(super) fn advance(&mut self) {
        self.receive();
        if self.messages.is_closed {
            self.kill();
        }
    }

    pub(super) fn tick(&mut self) {
        // A fork of another thread may hold the pipes open, so their closing cannot be counted on.
        self.reap(WaitOptions::NOHANG);
        if !self.has_ended
            && let Some(termination) = self.watchdog.check(self.id, &self.status)
        {
            self.termination.get_or_insert(termination);
            self.kill();
        }
    }

    /// A child that is exiting already keeps its own status.
    fn kill(&mut self) {
        self.reap(WaitOptions::NOHANG);
        if !self.has_ended {
            kill_process(self.id, Signal::KILL).ok();
        }
        while !self.has_ended {
            self.reap(WaitOptions::empty());
        }
    }

    fn reap(&mut self, options: WaitOptions) {
        if self.has_ended {
            return;
        }
        match waitpid(Some(self.id), options) {
            Ok(None) | Err(Errno::INTR) => return,
            Ok(Some((_, status))) => self.exit_status = Some(status),
            // The host ignores SIGCHLD, or has reaped the child itself.
            Err(_) => {}
        }
        self.has_ended = true;
        self.receive();
    }

    fn receive(&mut self) {
        self.output.fill();
        let excess = self.output.bytes.len().saturating_sub(OUTPUT_LIMIT);
        self.output.bytes.drain(..excess);

        self.messages.fill();
        let mut rest = &self.messages.bytes[..];
        while let Ok((message, after)) = postcard::take_from_bytes(rest) {
            rest = after;
            match message {
                Message::Result(result) => {
                    self.results.push(result.to_vec());
                    self.checkpoints.clear();
                }
                Message::Checkpoint(value) => self.checkpoints.push(value.to_vec()),
                Message::Error(error) => _ = self.error.get_or_insert_with(|| error.to_vec()),
                Message::Ending(termination) => self.termination = Some(termination),
                Message::Log(line) => write_log(line),
            }
        }
        let used = self.messages.bytes.len() - rest.len();
        self.messages.bytes.drain(..used);
    }

    /// Why the item after the last result has none.
    pub(super) fn into_failure(self) -> ChildFailure {
        let recorded = Some(self.status.signal.load(Relaxed)).filter(|&signal| signal != 0);
        let signal = recorded.or_else(|| self.exit_status?.terminating_signal());
        let termination = match (self.termination, signal) {
            _ if self.status.is_out_of_memory.load(Relaxed) => Termination::OutOfMemory,
            (Some(known), _) => known,
            (None, Some(signal)) if let Some(small) = Termination::small_stack(signal) => small,
            (None, Some(signal)) if CRASHES.contains(&signal) => Termination::Crashed(signal),
            (None, Some(signal)) => Termination::Killed(signal),
            (None, None) => self
                .exit_status
                .and_then(|status| status.exit_status())
                .map_or(Termination::Vanished, Termination::Exited),
        };
        let output = self.output.bytes.rsplit_str(ITEM_MARK).next().unwrap_or_default();
        let output = output.to_str_lossy().into_owned();
        ChildFailure { termination, output, checkpoints: self.checkpoints, error: self.error }
    }
}
