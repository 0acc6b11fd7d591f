//! irlint: lints for LLVM IR that verifies but will not compile, link or load.
//!
//! This crate is a pass plugin and a command. It has no Rust interface. Each module is a layer,
//! and `docs/architecture.md` gives their order.

mod analysis;
mod backend;
mod blame;
mod cli;
mod driver;
mod facts;
mod link;
mod lints;
mod llvm;
mod model;
mod object;
mod plugin;
mod sys;

#[doc(hidden)]
pub use cli::main as __command;

/// The entry points of the fuzzers in `fuzz/`. No other build has them.
#[cfg(fuzzing)]
pub mod fuzz {
    pub use crate::object::fuzz::{containers, symbol_list};

    /// Reads it as a host's object, and as an image for each kind of device.
    pub fn offload_object(content: &[u8]) {
        use crate::facts::{Facts, Source};
        use crate::object::{Packing, images::ImageTarget};
        for triple in
            [None, Some("amdgcn-amd-amdhsa"), Some("nvptx64-nvidia-cuda"), Some("x86_64-pc-linux-gnu")]
        {
            let target = triple.map(|triple| ImageTarget::new(triple, ""));
            let source = Source { packing: Packing { archive_slot: None, target }, ..Source::default() };
            Facts::of_machine_code(None, content, source, &[]).ok();
        }
    }

    /// LLVM's readers may abort on it, so this goes through a child, where only a panic is a fault.
    /// The fuzzer cannot see coverage there, and so mutates its seeds blindly.
    pub fn device_images(content: &[u8]) {
        use crate::sys::{Task, Termination};
        let input = crate::object::Input::from_bytes(String::new(), 0, content.to_vec());
        let result = crate::llvm::isolate::run(Task::new("fuzz", 5), |child| input.parts(child).len());
        if let Err(failure) = result {
            assert!(!matches!(failure.termination, Termination::Panicked(_)), "{}", failure.termination);
        }
    }
}
