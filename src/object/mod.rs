//! Files: folders, archives, objects, device images and symbol lists. It knows no analysis of IR.

pub mod address_space;
mod archive;
mod bitcode;
mod fat_binary;
mod file;
mod folder;
pub mod images;
mod input;
pub mod kernels;
pub mod linker;
pub mod native;
mod parts;
mod provides;
pub mod ptx;
pub mod relocations;
mod script;
pub mod sections;
pub mod spirv;

pub use file::{display_name, read_file};
pub use input::{Input, expand};
pub use parts::{Packing, Part, Payload, stray_file};
pub use provides::Provided;

/// The seconds of processor time that LLVM's readers get for a file of this size. Some damaged
/// files make them loop. An LLVM that was built without optimisation must fit in it too.
pub fn time_to_read(bytes: u64) -> u32 {
    u32::try_from(5 + bytes / 50_000).unwrap_or(u32::MAX)
}

#[cfg(fuzzing)]
pub mod fuzz;
