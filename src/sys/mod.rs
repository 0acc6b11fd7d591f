//! Child processes, signals and limits, and the other `unsafe` code that needs no LLVM.
//!
//! A child is a fork, so it sees the parent's memory, modules included. It works through a batch of
//! items and sends each result down a pipe. When it dies, the parent blames the item that it was on,
//! and starts a new child for the rest.
#![allow(unsafe_code)]

mod c_library;
mod child;
mod failure;
mod folder_watch;
mod interception;
pub mod loader;
mod log;
pub mod mapped;
pub mod panics;
mod pool;
mod process;
pub mod rerun;
pub mod signals;
mod status;
mod type_map;
mod watchdog;

pub use c_library::is_in_c_library;
pub use child::Child;
pub use failure::{ChildFailure, Termination};
pub use folder_watch::FolderWatch;
pub use interception::Interception;
pub(crate) use log::log;
pub use log::{is_logging, write_log};
pub use pool::{Task, map};
pub use type_map::{TypeKey, TypeMap};
