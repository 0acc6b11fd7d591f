//! The parent's watch on a child's progress. A child cannot keep its own deadline: it may block
//! before it sets one, or a pass may take the signal.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use rustix::process::Pid;

use super::Termination;
use super::status::ChildStatus;

/// How often [`Watchdog::check`] is called.
pub(super) const TICK: Duration = Duration::from_millis(20);
/// Ticks are counted, and not time, since Ctrl-Z stops the parent together with its child.
const TICKS_UNTIL_STALLED: f64 = 500.0;

/// Multiplies every time limit, for a slow machine or a run under valgrind.
pub(super) static TIME_FACTOR: LazyLock<f64> = LazyLock::new(|| {
    let factor = std::env::var("IRLINT_TIME_FACTOR").ok().and_then(|text| text.parse().ok());
    factor.filter(|&factor| factor > 0.0).unwrap_or(1.0)
});

#[derive(Default)]
pub(super) struct Watchdog {
    deadline_count: u32,
    /// The child's processor time when it last set a deadline, and at the last tick.
    started: Duration,
    used: Duration,
    idle_ticks: u32,
}

impl Watchdog {
    /// Why the child must be killed, if it must.
    pub fn check(&mut self, child: Pid, status: &ChildStatus) -> Option<Termination> {
        // Without the clock, all time counts.
        let used = processor_time(child).unwrap_or(self.used + TICK);
        let is_idle = used == self.used && !status.is_waiting.load(Relaxed);
        self.used = used;
        let deadline_count = status.deadline_count.load(Relaxed);
        if deadline_count != self.deadline_count {
            (self.deadline_count, self.started) = (deadline_count, used);
        }
        let limit = f64::from(status.time_limit.load(Relaxed)) * *TIME_FACTOR;
        if used.saturating_sub(self.started).as_secs_f64() > limit {
            return Some(Termination::TimedOut(limit));
        }
        if !is_idle || waits_for_machine(child) {
            self.idle_ticks = 0;
            return None;
        }
        self.idle_ticks += 1;
        if waits_for_lock(child) {
            return Some(Termination::Deadlocked);
        }
        (f64::from(self.idle_ticks) > TICKS_UNTIL_STALLED * *TIME_FACTOR).then_some(Termination::Stalled)
    }
}

fn processor_time(child: Pid) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: both pointers are valid places for the results.
    let is_read = unsafe {
        libc::clock_getcpuclockid(child.as_raw_pid(), &mut clock) == 0
            && libc::clock_gettime(clock, &mut time) == 0
    };
    is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

/// The folder of each in `/proc`.
pub(super) fn threads(process: Pid) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(format!("/proc/{}/task", process.as_raw_pid())).into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

fn read_proc(thread: &Path, file: &str) -> String {
    fs::read_to_string(thread.join(file)).unwrap_or_default()
}

/// Whether it only waits for a free core, or for a disk.
fn waits_for_machine(child: Pid) -> bool {
    threads(child).any(|thread| {
        read_proc(&thread, "stat").rsplit_once(") ").is_some_and(|(_, state)| state.starts_with(['R', 'D']))
    })
}

/// A fork copies the locks that other threads hold, but not the threads that would release them.
/// Under ThinLTO this is common: each thread's backend keeps taking the lock of LLVM's pass registry.
fn waits_for_lock(child: Pid) -> bool {
    let in_futex = |thread: PathBuf| {
        let call = read_proc(&thread, "syscall").split(' ').next().and_then(|number| number.parse().ok());
        call == Some(libc::SYS_futex) || read_proc(&thread, "wchan").contains("futex")
    };
    threads(child).map(in_futex).reduce(|all, next| all && next).unwrap_or(false)
}
