//! What LLVM knows about a triple and about the functions of its libraries.

use super::ffi::classes::llvm_TargetLibraryInfoImpl;
use super::ffi::{self, Bytes, Receiver, TripleParts, collect};
use super::{Function, Global, OwnedModule};
use crate::model::to_text;

view!(LibraryInfo(llvm_TargetLibraryInfoImpl));

/// A triple, and its parts under the names that LLVM gives them.
#[derive(Clone, Debug)]
pub struct Triple {
    pub text: String,
    pub architecture: &'static str,
    /// The prefix of the target's intrinsics: `x86`, `nvvm`, `amdgcn`.
    pub intrinsic_prefix: &'static str,
    pub system: &'static str,
    pub environment: &'static str,
    pub format: &'static str,
}

impl Triple {
    /// An empty triple stands for this machine's, as it does for llc.
    pub fn new(text: &str) -> Self {
        let text = if text.is_empty() {
            collect(|out| query!(irlint_default_triple(out))).1
        } else {
            text.to_owned()
        };
        let none = Bytes::EMPTY;
        let mut parts = TripleParts {
            architecture: none,
            intrinsicPrefix: none,
            system: none,
            environment: none,
            format: none,
        };
        query!(irlint_triple_parts(text.as_str(), &mut parts));
        // SAFETY: LLVM names the parts of a triple with string literals.
        let name = |part: Bytes| str::from_utf8(unsafe { part.get() }).unwrap_or_default();
        Self {
            text,
            architecture: name(parts.architecture),
            intrinsic_prefix: name(parts.intrinsicPrefix),
            system: name(parts.system),
            environment: name(parts.environment),
            format: name(parts.format),
        }
    }

    /// Fills in what a triple such as `thumbv7m-none-eabi` leaves out. As in llc, that is for a
    /// triple from the command line, and not for a module's own.
    pub fn normalise(text: &str) -> String {
        collect(|out| query!(irlint_normal_triple(text, out))).1
    }

    pub fn is_gpu(&self) -> bool {
        matches!(self.intrinsic_prefix, "nvvm" | "amdgcn" | "r600")
    }

    /// Whether it is HIP's `amdgcnspirv`, which the runtime compiles for its GPU at load.
    pub fn is_amd_spirv(&self) -> bool {
        (self.intrinsic_prefix, self.system) == ("spv", "amdhsa")
    }

    /// Whether this target's object files put an underscore before a C name.
    pub fn prefixes_symbols(&self) -> bool {
        self.format == "macho" || (self.format == "coff" && self.architecture == "i386")
    }

    /// The C name of a symbol in this target's object files.
    pub fn unmangled<'a>(&self, symbol: &'a str) -> &'a str {
        symbol.strip_prefix('_').filter(|_| self.prefixes_symbols()).unwrap_or(symbol)
    }

    /// Whether no C library or compiler runtime exists for the backend to call.
    pub fn lacks_runtime(&self) -> bool {
        self.is_gpu() || self.intrinsic_prefix == "bpf"
    }
}

/// The C and C++ library functions that the optimiser knows.
pub struct Library(LibraryInfo<'static>);

impl Library {
    pub fn new(triple: &Triple) -> Self {
        Self(
            query!(LibraryInfo <- irlint_library_new(triple.text.as_str()))
                .expect("`new` gives no null pointer"),
        )
    }

    pub fn knows_name(&self, name: &str) -> bool {
        query!(irlint_library_knows_name(self.0, name))
    }

    pub fn knows_name_of(&self, function: Function) -> bool {
        query!(irlint_library_knows_name_of(self.0, function))
    }

    /// Whether both its name and its signature are those of a library function.
    pub fn knows(&self, function: Function) -> bool {
        !function.is_intrinsic() && query!(irlint_library_knows_function(self.0, function))
    }

    /// Whether the backend may replace a call to it by instructions or by another call.
    pub fn may_expand(&self, function: Function) -> bool {
        !function.is_intrinsic() && query!(irlint_library_may_expand(self.0, function))
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and nothing else frees it.
        unsafe { ffi::irlint_library_free(self.0.raw()) }
    }
}

impl Global<'_> {
    /// Cheaper than asking [`is_runtime_name`], which counts in a pass over all globals.
    pub fn has_runtime_name(self) -> bool {
        query!(irlint_is_runtime_name(self.name_bytes()))
    }
}

/// Whether some target's backend may emit a call of this name.
pub fn is_runtime_name(name: &str) -> bool {
    query!(irlint_is_runtime_name(name))
}

/// The symbols in module-level assembly, under their names in the object file.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct AssemblySymbols {
    pub exported: Vec<String>,
    pub local: Vec<String>,
    pub undefined: Vec<String>,
    /// Set if it includes files that could not be read.
    pub may_define_more: bool,
}

impl AssemblySymbols {
    /// Runs the target's assembly parser.
    pub fn parse(module: &OwnedModule) -> Self {
        let mut found = Self::default();
        query!(irlint_assembly_symbols(
            module.view(),
            Receiver(&mut |name: &[u8]| found.exported.push(to_text(name).into_owned())),
            Receiver(&mut |name: &[u8]| found.local.push(to_text(name).into_owned())),
            Receiver(&mut |name: &[u8]| found.undefined.push(to_text(name).into_owned())),
        ));
        found
    }
}
