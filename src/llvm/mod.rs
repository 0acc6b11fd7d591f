//! Read-only views of IR, and every call into LLVM. It knows no lint, and decides nothing.
//!
//! A view is a non-null pointer bound to the lifetime `'m` of a module that nothing changes
//! meanwhile. No public function makes a view with a lifetime of the caller's choice: a view comes
//! from another view, from an [`OwnedModule`], or as the argument of a callback.
//! Whatever can abort asks for a [`crate::sys::Child`], or for a value that only a child can make.
#![allow(unsafe_code)]

#[macro_use]
mod ffi;

mod analyses;
mod assertion;
mod attributes;
pub mod codegen;
mod convention;
mod copy;
mod debug_type;
mod diagnostic;
mod global;
mod handles;
pub mod host;
mod instruction;
mod instrumentation;
pub mod isolate;
mod library;
pub mod link_inputs;
mod linker;
mod machine;
mod metadata;
mod module;
mod names;
pub mod objects;
mod owned;
mod pipeline;
pub mod plugin;
mod semantics;
mod signature;
mod storage;
mod types;
mod value;
mod walk;

pub use analyses::LlvmAnalyses;
pub use attributes::{Attribute, AttributeKinds};
pub use convention::{LocatedValues, Location, MachineRegister};
pub use copy::Copier;
pub use debug_type::{DebugTag, DebugType};
pub use diagnostic::{Diagnostic, DiagnosticKind, Topic};
pub use global::{Function, Global, Linkage};
pub use handles::{DeletionHandle, DeletionListener, ModuleHandle, Tracked, TrackingHandle, UseListHead};
pub use instrumentation::{Instrumentation, IrUnit, Observer, PassBuilder, PassClass, PassRun};
pub use names::{demangle, quoted, readable};
pub use pipeline::Pipeline;

pub use inkwell::llvm_sys::LLVMOpcode as Opcode;
pub use instruction::{Block, Instruction, Printer};
pub use library::{AssemblySymbols, Library, Triple, is_runtime_name};
pub use linker::is_thin_lto;
pub use machine::{Machine, MachineView, Processor, initialize_targets, version};
pub use metadata::Metadata;
pub use module::{FULL_LTO_MODULE, Module};
pub use owned::{Context, OwnedModule};
pub use walk::{Decoded, InstructionRow};

pub use semantics::{ConstantKind, Intrinsic, LocationSize, MemoryLocation};
pub use types::{Type, TypeKind};
pub use value::{Id, Value};
