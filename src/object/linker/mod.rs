//! The command line of an ELF linker, and the files that it makes the linker read.

mod arguments;
mod inputs;

pub use arguments::LinkerArguments;
pub use inputs::{LinkerInput, LinkerInputs};

pub use super::script::{LinkerScript, SectionPattern};
