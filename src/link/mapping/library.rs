//! What the functions of the OpenMP runtime and of the standard libraries do to memory.

use crate::analysis::host_code::{CodeDefinition, CodeGlobal};
use crate::link::offload::is_reserved;
use crate::sys::is_in_c_library;

/// A number is that of an argument.
#[derive(Clone, Copy, PartialEq)]
pub enum LibraryRole {
    /// Nothing that is followed changes.
    Harmless,
    /// As `Harmless`, and it lets the calling thread go on with the work.
    Elects,
    Allocate {
        size: usize,
    },
    AllocateZeroed,
    AllocateAligned,
    /// `fwrite`.
    WriteFile,
    /// `qsort`. Its comparison is taken to change nothing.
    Sort,
    /// It may read and write through its arguments, and keeps none unless it is a function.
    Accesses,
    /// It may do anything with its arguments, but it names nothing of the program's.
    Keeps,
    /// It may do anything to whatever it can reach.
    Unknown,

    Fork,
    /// `has_team_bound` for the form that also sets an upper bound for the team.
    StaticLoop {
        bytes: i64,
        has_team_bound: bool,
    },
    DynamicLoop,
    NextChunk {
        bytes: i64,
    },
    AllocateTask,
    RunTask,

    IsInitialDevice,
    InitialDevice,
    DefaultDevice,
    SetDefaultDevice,
    Data(DataMotion),
    PushComponent,
    CountComponents,

    /// Fortran's runtime reads the array that this descriptor stands for.
    ReadArray {
        descriptor: usize,
    },
    AssignArray,
}

#[derive(Clone, Copy, PartialEq)]
pub enum DataMotion {
    Begin,
    End,
    Update,
}

impl LibraryRole {
    /// None for a variable, and for a function whose own code is to be followed.
    pub fn of(global: &CodeGlobal) -> Option<Self> {
        let name = global.name.as_str();
        let returns_pointer = match global.definition {
            CodeDefinition::DeclaredFunction { returns_pointer } => returns_pointer,
            // The host's variant of it says nothing of the device's.
            CodeDefinition::Function(_) if name.contains("$ompvariant$") => {
                return Some(if name.contains("omp_is_initial_device") {
                    Self::IsInitialDevice
                } else {
                    Self::Unknown
                });
            }
            _ => return None,
        };
        let of_runtime = (name.strip_prefix("__kmpc_").and_then(Self::of_threads))
            .or_else(|| name.strip_prefix("omp_").and_then(Self::of_interface))
            .or_else(|| name.strip_prefix("__tgt_").map(Self::of_offloading))
            .or_else(|| name.strip_prefix("_FortranA").and_then(Self::of_fortran));
        Some(of_runtime.unwrap_or_else(|| Self::of_library(name, returns_pointer)))
    }

    fn of_threads(name: &str) -> Option<Self> {
        let bytes = if name.trim_end_matches('u').ends_with('8') { 8 } else { 4 };
        Some(match name.trim_end_matches(['u', '4', '8']) {
            "fork_call" | "fork_teams" => Self::Fork,
            "for_static_init_" | "distribute_static_init_" => {
                Self::StaticLoop { bytes, has_team_bound: false }
            }
            "dist_for_static_init_" => Self::StaticLoop { bytes, has_team_bound: true },
            "dispatch_init_" => Self::DynamicLoop,
            "dispatch_next_" => Self::NextChunk { bytes },
            "omp_task_alloc" | "omp_target_task_alloc" => Self::AllocateTask,
            "omp_task" | "omp_task_with_deps" | "taskloop" | "taskloop_5" => Self::RunTask,
            "single" | "master" | "masked" | "reduce" | "reduce_nowait" => Self::Elects,
            "omp_task_begin_if0"
            | "omp_task_complete_if0"
            | "omp_wait_deps"
            | "omp_taskwait_deps_51"
            | "copyprivate" => Self::Harmless,
            _ => return None,
        })
    }

    fn of_interface(name: &str) -> Option<Self> {
        // Fortran's forms take their arguments by reference, and end in an underscore.
        Some(match name.trim_end_matches('_') {
            "is_initial_device" => Self::IsInitialDevice,
            "get_initial_device" | "get_num_devices" | "get_device_num" => Self::InitialDevice,
            "get_default_device" => Self::DefaultDevice,
            "set_default_device" => Self::SetDefaultDevice,
            "target_is_present" => Self::Harmless,
            _ if name.starts_with("set_num_") => Self::Harmless,
            _ => return None,
        })
    }

    fn of_offloading(name: &str) -> Self {
        match name.replace("_nowait", "").as_str() {
            "target_data_begin_mapper" => Self::Data(DataMotion::Begin),
            "target_data_end_mapper" => Self::Data(DataMotion::End),
            "target_data_update_mapper" => Self::Data(DataMotion::Update),
            "push_mapper_component" => Self::PushComponent,
            "mapper_num_components" => Self::CountComponents,
            "register_requires" | "target_kernel" => Self::Harmless,
            _ => Self::Unknown,
        }
    }

    fn of_fortran(name: &str) -> Option<Self> {
        let is_reduction = ["Sum", "Product", "Maxval", "Minval"].iter().any(|stem| {
            name.strip_prefix(stem).is_some_and(|ty| ty.starts_with("Real") || ty.starts_with("Integer"))
        });
        Some(match name {
            "ioOutputDescriptor" => Self::ReadArray { descriptor: 1 },
            "Assign" | "AssignTemporary" => Self::AssignArray,
            _ if is_reduction => Self::ReadArray { descriptor: 0 },
            _ if name.starts_with("ioOutput") => Self::Harmless,
            _ if name.starts_with("ioInput") && name != "ioInputDescriptor" => Self::Accesses,
            _ => return None,
        })
    }

    fn of_library(name: &str, returns_pointer: bool) -> Self {
        let is_operator = |stems: [&str; 2]| stems.iter().any(|stem| name.starts_with(stem));
        match name {
            "malloc" | "valloc" => Self::Allocate { size: 0 },
            "aligned_alloc" | "memalign" => Self::Allocate { size: 1 },
            "calloc" => Self::AllocateZeroed,
            "posix_memalign" => Self::AllocateAligned,
            // The plain and the aligned `new`. Any other may take from a pool that the device can reach.
            "_Znwm" | "_Znam" | "_ZnwmSt11align_val_t" | "_ZnamSt11align_val_t" => Self::Allocate { size: 0 },
            "qsort" => Self::Sort,
            "fwrite" => Self::WriteFile,
            "free" | "printf" | "fprintf" | "puts" | "atexit" | "__cxa_atexit" => Self::Harmless,
            _ if is_operator(["_Zdl", "_Zda"]) => Self::Harmless,
            // The threads that these start, or wait for, run code that is not followed.
            _ if name.starts_with("pthread_") || name.starts_with("_ZNSt6thread") => Self::Unknown,
            _ if is_in_c_library(name) && !returns_pointer => Self::Accesses,
            _ if is_in_c_library(name) => Self::Keeps,
            _ if is_reserved(name) => Self::Keeps,
            _ => Self::Unknown,
        }
    }
}
