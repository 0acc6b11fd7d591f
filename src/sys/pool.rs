//! Hands items out to children, and collects their results.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use rustix::event::{Timespec, poll};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::child::serve;
use super::failure::decode;
use super::process::{Fork, Process, fork};
use super::watchdog::TICK;
use super::{Child, ChildFailure, Termination, log};

/// How often one task may start again after a deadlock. Each fork has a fresh chance.
const RETRIES: u32 = 50;

#[derive(Clone, Copy)]
pub struct Task<'a> {
    /// Why a child is needed, for the log. It completes "starting a child to".
    pub purpose: &'a str,
    /// The processor time for each item. The child's own children have theirs.
    pub seconds: u32,
    /// How many children run at once.
    pub parallelism: usize,
}

impl<'a> Task<'a> {
    pub fn new(purpose: &'a str, seconds: u32) -> Self {
        Self { purpose, seconds, parallelism: 1 }
    }
}

/// The results are in the order of the items. `progress` is told how many more have ended.
pub fn map<I, T: Serialize + DeserializeOwned>(
    task: Task,
    items: &[I],
    mut work: impl FnMut(&Child, &I) -> T,
    mut progress: impl FnMut(usize),
) -> Vec<Result<T, ChildFailure>> {
    // Batches spread the cost of a fork; many of them keep the cores equally busy.
    let batches = if task.parallelism > 1 { task.parallelism * 16 } else { 1 };
    let batch = items.len().div_ceil(batches).max(1);
    let mut waiting: VecDeque<_> =
        (0..items.len()).step_by(batch).map(|start| start..items.len().min(start + batch)).collect();
    let mut results: Vec<_> = items.iter().map(|_| None).collect();
    let mut running: Vec<(Range<usize>, Box<Process>)> = Vec::new();
    let (mut parallelism, mut retries) = (task.parallelism, RETRIES);
    while !(waiting.is_empty() && running.is_empty()) {
        let (range, ended) = if running.len() < parallelism
            && let Some(range) = waiting.pop_front()
        {
            log!("starting a child to {} ({} of {})", task.purpose, range.len(), items.len());
            match fork(task.seconds) {
                Ok(Fork::Child(ends)) => {
                    drop(running);
                    serve(ends, &items[range], task.seconds, &mut work)
                }
                Ok(Fork::Parent(process)) => {
                    running.push((range, process));
                    continue;
                }
                // There may be room once another child has ended.
                Err(_) if !running.is_empty() => {
                    parallelism = running.len();
                    (range, Vec::new())
                }
                Err(error) => {
                    let termination = Termination::NotStarted(error.raw_os_error().unwrap_or_default());
                    (range, vec![Err(ChildFailure::new(termination))])
                }
            }
        } else {
            let (range, process) = wait_for_one(&mut running);
            let ended = results_of(*process, range.len(), &mut retries);
            (range, ended)
        };
        progress(ended.len());
        let rest = range.start + ended.len()..range.end;
        for (index, result) in range.zip(ended) {
            if let Err(failure) = &result {
                log!("the child to {} gave no result: {}", task.purpose, failure.termination);
            }
            results[index] = Some(result);
        }
        if !rest.is_empty() {
            waiting.push_front(rest);
        }
    }
    results.into_iter().flatten().collect()
}

/// The results of the items that ended, then the failure of the next, unless it gets another try.
fn results_of<T: DeserializeOwned>(
    process: Process,
    items: usize,
    retries: &mut u32,
) -> Vec<Result<T, ChildFailure>> {
    let mut ended: Vec<_> = process.results.iter().map(|bytes| Ok(decode(bytes))).collect();
    if ended.len() < items {
        let failure = process.into_failure();
        if matches!(failure.termination, Termination::Deadlocked) && *retries > 0 {
            // Each of its children would find the same lock held, so its own parent must try again.
            if let Some(child) = Child::current().filter(Child::may_have_orphaned_locks) {
                child.end(Termination::Deadlocked);
            }
            *retries -= 1;
        } else {
            ended.push(Err(failure));
        }
    }
    ended
}

fn wait_for_one(running: &mut Vec<(Range<usize>, Box<Process>)>) -> (Range<usize>, Box<Process>) {
    let set_waiting = |is_waiting| {
        if let Some(child) = Child::current() {
            child.status().is_waiting.store(is_waiting, Relaxed);
        }
    };
    let timeout = Timespec::try_from(TICK).expect("a tick is short");
    set_waiting(true);
    let mut last_tick = Instant::now();
    loop {
        if let Some(index) = running.iter().position(|(_, process)| process.has_ended) {
            set_waiting(false);
            return running.swap_remove(index);
        }
        let mut pipes: Vec<_> = running.iter().flat_map(|(_, process)| process.pipes()).collect();
        // After an interruption there is simply nothing to read yet.
        poll(&mut pipes, Some(&timeout)).ok();
        running.iter_mut().for_each(|(_, process)| process.advance());
        if last_tick.elapsed() >= TICK {
            last_tick = Instant::now();
            running.iter_mut().for_each(|(_, process)| process.tick());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::sync::Mutex;

    use super::*;

    fn in_child(work: impl Fn(&Child) -> bool) -> bool {
        map(Task::new("test", 10), &[()], |child, ()| work(child), |_| ()).remove(0).unwrap_or(false)
    }

    /// Another thread holds a lock until the first child has started. `take` is given the way to take it.
    fn gets_the_lock(take: impl Fn(&Child, &dyn Fn() -> bool) -> bool) -> bool {
        let (lock, (mut reader, writer)) = (Mutex::new(()), std::io::pipe().unwrap());
        let (say_held, held) = std::sync::mpsc::channel();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let _guard = lock.lock();
                say_held.send(()).unwrap();
                reader.read_exact(&mut [0]).unwrap();
            });
            held.recv().unwrap();
            in_child(|child| (&writer).write_all(&[0]).is_ok() && take(child, &|| lock.lock().is_ok()))
        })
    }

    #[test]
    fn a_child_that_waits_for_a_lock_of_the_host_is_started_again() {
        assert!(gets_the_lock(|_, take| take()));
    }

    #[test]
    fn so_is_one_that_waits_on_a_fresh_stack() {
        assert!(gets_the_lock(|child, take| child.on_fresh_stack(take).unwrap()));
    }

    #[test]
    fn so_is_one_whose_own_child_waits() {
        assert!(gets_the_lock(|_, take| in_child(|_| take())));
        assert!(gets_the_lock(|child, take| child.on_fresh_stack(|| in_child(|_| take())).unwrap()));
    }
}
