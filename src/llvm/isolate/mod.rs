//! Runs work in forked children, because LLVM answers bad input by aborting.
//!
//! A child sees the parent's memory, modules included, and writes each result to a file in memory.
//! When it dies, the parent blames the item that it was on and starts a new child after it.

mod assertion;
mod crash;
mod deadlock;
mod worker;

use std::collections::VecDeque;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use assertion::is_assertion;
pub use crash::{Crash, Death};
pub use worker::Child;
use worker::{Worker, wait_for_one};

/// How often one call may start again after a deadlock. Each fork has a fresh chance.
const RETRIES: u32 = 50;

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

/// For a quick question that may abort. The command's workers are children already, and need no other.
pub fn away_from_host<T: Serialize + DeserializeOwned>(seconds: u32, work: impl Fn() -> T) -> Option<T> {
    if worker::is_child() { Some(work()) } else { run(seconds, |_| work()).ok() }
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
    let mut retries = RETRIES;
    while !(waiting.is_empty() && running.is_empty()) {
        let (range, ended) = match (running.len() < limits.jobs).then(|| waiting.pop_front()).flatten() {
            Some(range) => match Worker::start(items, range.clone(), limits.seconds, &mut work) {
                Ok(worker) => {
                    running.push(worker);
                    continue;
                }
                Err(error) => (range, vec![Err(Crash::out_of_resources(&error))]),
            },
            None => {
                let (worker, status) = wait_for_one(&mut running);
                let range = worker.range.clone();
                let mut ended =
                    worker.results(status).unwrap_or_else(|error| vec![Err(Crash::out_of_resources(&error))]);
                if status.code() == Some(deadlock::EXIT_CODE) && retries > 0 {
                    retries -= 1;
                    ended.retain(Result::is_ok);
                }
                (range, ended)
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
