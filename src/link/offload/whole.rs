//! Whether the inputs are the whole host program, so that no other file can put things right.

use super::OffloadProgram;
use crate::facts::Symbols;
use crate::llvm::{Library, Triple, quoted};
use crate::model::{Gap, list_some};
use crate::sys::is_in_c_library;

impl<'a> OffloadProgram<'a> {
    /// What the host leaves undefined, beyond the symbols of libraries. None if it has no `main`.
    pub fn unresolved(&self) -> Option<&[&'a str]> {
        // A build folder may hold executables that have nothing to do with the other inputs.
        self.host_definer("main").filter(|(_, definer)| !definer.get::<Symbols>().is_shared)?;
        Some(self.unresolved.get_or_init(|| {
            let platform = self.host_side.iter().find_map(|(_, facts)| facts.platform.as_ref());
            let triple = Triple::new(platform.map_or("", |platform| &platform.triple));
            let library = Library::new(&triple);
            let is_supplied = |name: &str| {
                // Machine code alone does not tell its triple.
                self.host_definer(name).is_some()
                    || self.build.provided.has(name, &triple)
                    || (platform.is_none() && self.build.provided.definer(name).is_some())
                    || is_reserved(name)
                    || is_in_common_library(name)
                    || library.knows_name(name)
                    || is_in_c_library(name)
            };
            // GNU ld repeats each import of a linked file with its version.
            self.host_imports()
                .iter()
                .copied()
                .filter(|name| !name.contains('@') && !is_supplied(name))
                .collect()
        }))
    }

    /// For a check that was left out because the program is not whole.
    pub fn not_whole(&self, what: &str) -> Gap {
        if self.unresolved().is_none() {
            return Gap::input(what, "that takes the whole program, and no input defines `main`")
                .cure("give irlint all of the program's files together");
        }
        Gap::input(
            what,
            format!("that takes the whole program, and no input defines {}", self.some_unresolved()),
        )
        .cure("add the files that do, or name their libraries in `--provides`")
    }

    /// The first few of [`Self::unresolved`], for a message.
    pub fn some_unresolved(&self) -> String {
        let mut names = self.unresolved().unwrap_or_default().to_vec();
        names.sort_unstable();
        list_some(names.into_iter().map(quoted))
    }

    /// As [`Self::is_whole`], with the host's CUDA or HIP library taken for granted.
    pub fn lacks_only_gpu_runtime(&self) -> bool {
        let is_api = |name: &&str| {
            let rest = ["hip", "cuda", "cu"].iter().find_map(|prefix| name.strip_prefix(prefix));
            rest.is_some_and(|rest| rest.starts_with(|letter: char| letter.is_ascii_uppercase()))
        };
        self.unresolved().is_some_and(|names| names.iter().all(is_api))
    }

    pub fn is_whole(&self) -> bool {
        self.unresolved().is_some_and(<[_]>::is_empty)
    }
}

/// Whether the name belongs to a library that HPC programs often use. Such a library cannot name the
/// program's own variables, so it neither maps nor defines them.
fn is_in_common_library(name: &str) -> bool {
    const PREFIXES: [&str; 20] = [
        "MPI_", "PMPI_", "mpi_", "ompi_", "shmem_", "H5", "nc_", "cblas_", "LAPACKE_", "fftw_", "fftwf_",
        "gsl_", "PAPI_", "Petsc", "METIS_", "HYPRE_", "nccl", "nvtx", "roctx", "rocblas_",
    ];
    const FORTRAN_BLAS: [&str; 9] =
        ["axpy_", "dot_", "gemm_", "gemv_", "gesv_", "getrf_", "nrm2_", "potrf_", "trsm_"];
    PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        || name.strip_prefix(['s', 'd', 'c', 'z']).is_some_and(|routine| FORTRAN_BLAS.contains(&routine))
}

/// Whether the name belongs to the implementation of C, C++, Fortran or OpenMP.
pub fn is_reserved(name: &str) -> bool {
    if let Some(mangled) = name.strip_prefix("_Z") {
        // Past the marks of tables and of members comes the outermost scope.
        let scope = ["TV", "TI", "TS", "TT", "GV"]
            .iter()
            .find_map(|mark| mangled.strip_prefix(mark))
            .unwrap_or(mangled);
        let scope = scope.trim_start_matches(['N', 'K', 'V', 'R', 'O', 'P']);
        let is_abbreviation =
            scope.starts_with('S') || scope.starts_with(|letter: char| letter.is_ascii_lowercase());
        return is_abbreviation
            || scope.trim_start_matches(|digit: char| digit.is_ascii_digit()).starts_with("__");
    }
    (name.starts_with('_') && !name.starts_with("_Q"))
        || ["omp_", "ompx_", "kmp_", "llvm_omp_"].iter().any(|prefix| name.starts_with(prefix))
}

/// Whether the offloading runtime, the vendor's libraries or the loader supply it. LLVM keeps no list of these.
pub fn is_device_runtime(name: &str) -> bool {
    const PREFIXES: [&str; 19] = [
        "__kmpc_",
        "omp_",
        "ompx_",
        "llvm_omp_",
        "__llvm_",
        "__omp_",
        "__tgt_",
        "__nv",
        "__cuda",
        "cuda",
        "__ocml_",
        "__ockl_",
        "__oclc_",
        "__hip_",
        "__amd",
        "__asan_",
        "__printf_",
        "__init_array_",
        "__fini_array_",
    ];
    const NAMES: [&str; 9] = [
        "vprintf",
        "printf",
        "malloc",
        "free",
        "__assertfail",
        "__assert_fail",
        "__assert_fail_internal",
        "memcmp",
        "memset",
    ];
    NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::is_reserved;

    #[test]
    fn the_standard_libraries_are_told_from_a_program() {
        for name in [
            "_ZSt4cout",
            "_ZNSolsEi",
            "_ZNKSt5ctypeIcE13_M_widen_initEv",
            "_ZTVN10__cxxabiv117__class_type_infoE",
            "_Znwm",
            "_ZTIi",
            "_FortranAioOutputAscii",
            "__kmpc_fork_call",
        ] {
            assert!(is_reserved(name), "{name}");
        }
        for name in
            ["upload", "_Z6uploadv", "_ZN4Mesh6uploadEv", "_ZNK5Shape4areaEv", "_ZTV5Shape", "_QMmeshPupload"]
        {
            assert!(!is_reserved(name), "{name}");
        }
    }
}
