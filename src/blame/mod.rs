//! Finds the pass behind a finding that the watch could not explain, by running the pipeline again.
//! It does not know where the module comes from, or how to run the pipeline.

mod replay;
mod trail;

pub use replay::{Examiner, Narrowing, Replay};
