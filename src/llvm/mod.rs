//! The only `unsafe` code: read-only views of IR, and the calls into LLVM and the system.
//!
//! A view is a non-null pointer bound to the lifetime `'m` of a module that nothing changes
//! meanwhile. The shim's functions take and return views, so most are declared `safe`.
#![allow(unsafe_code)]

/// Declares a view: a pointer to something that LLVM owns.
macro_rules! view {
    ($(#[$doc:meta])* $name:ident($pointee:ty)) => {
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub struct $name<'m>(std::ptr::NonNull<$pointee>, std::marker::PhantomData<&'m ()>);

        #[allow(dead_code, reason = "some views only ever pass through the shim")]
        impl $name<'_> {
            pub(in crate::llvm) fn new(raw: *mut $pointee) -> Option<Self> {
                Some(Self(std::ptr::NonNull::new(raw)?, std::marker::PhantomData))
            }

            pub(in crate::llvm) fn raw(self) -> *mut $pointee {
                self.0.as_ptr()
            }
        }
    };
}

/// Calls a function of LLVM's C API that only reads.
macro_rules! read {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: each pointer comes from a live view whose type is the kind the function expects.
        unsafe { inkwell::llvm_sys::core::$function($($argument),*) }
    };
}

mod attributes;
mod copy;
mod global;
mod handles;
pub mod host;
mod instruction;
pub mod isolate;
mod library;
mod machine;
mod metadata;
mod module;
pub mod objects;
mod owned;
pub mod passes;
mod plugin;
mod storage;
mod text;
mod types;
mod value;

pub use attributes::{Attribute, AttributeKinds};
pub use copy::Copier;
pub use global::{Function, Global, Linkage};
pub use handles::{DeletionHandle, DeletionListener};
pub use inkwell::context::Context;
pub use inkwell::llvm_sys::LLVMOpcode as Opcode;
pub use instruction::{Block, Instruction, Printer};
pub use library::{AssemblySymbols, Library, Triple, is_in_c_library, is_runtime_name};
pub use machine::{Machine, MachineView, Processor, initialize_targets};
pub use module::Module;
pub use owned::OwnedModule;
pub use text::{demangle, to_text};
pub use types::{Type, TypeKind};
pub use value::{Id, Value};
