//! irlint: lints for LLVM IR that verifies but will not compile, link or load.
//!
//! This crate is a pass plugin and a command. It has no Rust interface; see `docs/architecture.md`.

mod analysis;
mod backend;
mod cli;
mod facts;
mod input;
mod lints;
mod llvm;
mod options;
mod plugin;
mod report;
mod subject;
mod watch;

#[doc(hidden)]
pub use cli::main as __command;
