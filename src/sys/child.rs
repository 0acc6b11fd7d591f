//! The child's side of a fork.

use std::fs::File;
use std::io::Write;
use std::marker::PhantomData;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use rustix::process::{Resource, Rlimit, Signal, set_parent_process_death_signal, setrlimit};
use serde::{Deserialize, Serialize};

use super::status::{ChildStatus, SharedStatus};
use super::{Termination, panics, signals};

/// Written to the child's output before each item, so that the parent can tell whose words follow.
pub(super) const ITEM_MARK: &[u8] = b"\0\x0c\0";

#[derive(Serialize, Deserialize)]
pub(super) enum Message<'a> {
    /// It ends the item.
    Result(&'a [u8]),
    Checkpoint(&'a [u8]),
    Error(&'a [u8]),
    /// The child is about to exit, for a cause that its exit status would not show.
    Ending(Termination),
    Log(&'a str),
}

struct Connection {
    messages: File,
    status: SharedStatus,
    may_have_orphaned_locks: bool,
}

/// Null in the first process. Each child sets its own, and never frees it.
static CONNECTION: AtomicPtr<Connection> = AtomicPtr::new(std::ptr::null_mut());

/// Proof that this process is a child, whose crash harms nobody. Whatever can abort asks for one.
#[derive(Clone, Copy)]
pub struct Child(&'static Connection, PhantomData<*const ()>);

impl Child {
    pub fn current() -> Option<Self> {
        // SAFETY: the pointer is null, or comes from a box that was leaked.
        unsafe { CONNECTION.load(Relaxed).as_ref() }.map(|connection| Self(connection, PhantomData))
    }

    /// Makes this process count as a child. It is for one that irlint started only to ask it something.
    pub(super) fn adopt_process() -> std::io::Result<Self> {
        let messages = File::options().write(true).open("/dev/null")?;
        Ok(Self::connect(Connection {
            messages,
            status: SharedStatus::new()?,
            may_have_orphaned_locks: false,
        }))
    }

    fn connect(connection: Connection) -> Self {
        let connection = Box::leak(Box::new(connection));
        CONNECTION.store(connection, Relaxed);
        Self(connection, PhantomData)
    }

    /// Sends a value that the parent can read if this item crashes.
    pub fn checkpoint(&self, value: &impl Serialize) {
        self.send(&Message::Checkpoint(&encode(value)));
    }

    /// Tells the parent why this item is about to abort.
    pub fn report_error(&self, error: &impl Serialize) {
        self.send(&Message::Error(&encode(error)));
    }

    /// Replaces the deadline with one that is this many seconds of processor time away.
    pub fn set_time_limit(&self, seconds: u32) {
        self.status().time_limit.store(seconds, Relaxed);
        self.status().deadline_count.fetch_add(1, Relaxed);
    }

    /// Ends the child without a result. The parent sees `Exited(0)`, and the checkpoints.
    pub fn exit(&self) -> ! {
        exit(0)
    }

    pub fn exit_out_of_memory(&self) -> ! {
        self.status().is_out_of_memory.store(true, Relaxed);
        exit(1)
    }

    pub(super) fn end(&self, termination: Termination) -> ! {
        self.send(&Message::Ending(termination));
        exit(1)
    }

    /// Whether it descends from a process with several threads. A lock that one of those held at the
    /// fork is held for ever, here and in each child of this one.
    pub(super) fn may_have_orphaned_locks(&self) -> bool {
        self.0.may_have_orphaned_locks
    }

    /// For a child of a crash handler, which runs on a stack too small for LLVM.
    pub fn on_fresh_stack<T: Send>(&self, work: impl FnOnce() -> T) -> std::io::Result<T> {
        struct Sole<F>(F);
        // SAFETY: the only other thread of this process waits until the work is done.
        unsafe impl<F> Send for Sole<F> {}
        let work = Sole(work);
        let thread = std::thread::Builder::new().stack_size(16 << 20);
        std::thread::scope(|scope| {
            let result = thread.spawn_scoped(scope, move || panics::catch({ work }.0))?.join();
            result.expect("the thread catches its panics").map_err(std::io::Error::other)
        })
    }

    pub(super) fn status(&self) -> &ChildStatus {
        &self.0.status
    }

    pub(super) fn forward_log(&self, line: &str) {
        self.send(&Message::Log(line));
    }

    fn send(&self, message: &Message) {
        // It fails only if the parent has gone.
        if (&self.0.messages).write_all(&encode(message)).is_err() {
            exit(1);
        }
    }
}

pub(super) fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("postcard takes every type that irlint sends")
}

/// What a new child owns.
pub(super) struct ChildEnds {
    pub(super) messages: OwnedFd,
    pub output: OwnedFd,
    pub status: SharedStatus,
    pub(super) may_have_orphaned_locks: bool,
}

/// The whole life of a child.
pub(super) fn serve<I, T: Serialize>(
    ends: ChildEnds,
    items: &[I],
    seconds: u32,
    mut work: impl FnMut(&Child, &I) -> T,
) -> ! {
    let ChildEnds { messages, output, status, may_have_orphaned_locks } = ends;
    let child = Child::connect(Connection { messages: messages.into(), status, may_have_orphaned_locks });
    detach_from_host(output);
    for item in items {
        rustix::io::write(std::io::stderr(), ITEM_MARK).ok();
        child.set_time_limit(seconds);
        signals::forget_failed_allocations();
        match panics::catch(|| encode(&work(&child, item))) {
            Ok(result) => child.send(&Message::Result(&result)),
            Err(panic) => child.end(Termination::Panicked(panic)),
        }
    }
    exit(0)
}

/// Keeps the child from acting as its host would: printing a crash dump, or deleting outputs.
fn detach_from_host(output: OwnedFd) {
    signals::take_over_in_child();
    // None of these can fail with these arguments.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) }).ok();
    set_parent_process_death_signal(Some(Signal::KILL)).ok();
    rustix::stdio::dup2_stdout(&output).ok();
    rustix::stdio::dup2_stderr(&output).ok();
}

/// Ends the process without running the host's destructors.
pub(super) fn exit(code: i32) -> ! {
    // SAFETY: it has no preconditions.
    unsafe { libc::_exit(code) }
}
