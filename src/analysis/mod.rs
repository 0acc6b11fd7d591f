//! What can be learnt from one module's IR, and from the passes that made it. It never runs a
//! backend, and knows no other module.

pub mod abi;
mod accesses;
mod assembly;
mod backend_run;
mod ban;
mod block_order;
mod call_graph;
mod cfg;
mod compilation;
mod context;
pub mod dataflow;
pub mod directives;
mod dominators;
mod graph;
mod helper;
pub mod host_code;
pub mod library;
mod liveness;
mod merge_record;
mod provenance;
pub mod ub;
mod values;
pub mod watch;

pub use accesses::{AccessKind, MemoryAccess, visit_accesses};
pub use assembly::{
    InlineAssemblyCalls, ModuleAssembly, includes_files, labels, names_foreign_register, words,
};
pub use backend_run::{AddedReference, BackendRun, SymbolTable};
pub use ban::{Ban, BanPreset, BannedSymbols};
pub use call_graph::{CallGraph, CallPath};
pub use cfg::{Cfg, CfgNode};
pub use compilation::{BuildOptions, Compilation, HostBackend, Proof, Stage};
pub use context::{Analysis, FunctionAnalysis, ModuleContext};
pub use dominators::DominatorTree;
pub use graph::walk;
pub use helper::HelperKind;
pub use merge_record::MergeRecord;
pub use provenance::SourceLanguage;
use provenance::looks_optimised;
pub use values::{globals_in, holders};
