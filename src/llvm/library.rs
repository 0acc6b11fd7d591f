//! What LLVM knows about a triple and about the functions of its libraries.

use std::ffi::c_void;

use super::text::{Bytes, Sink, collect, to_text};
use super::{Function, Module};

view!(Table(c_void));

#[repr(C)]
#[derive(Default)]
struct TripleParts {
    architecture: Bytes<'static>,
    family: Bytes<'static>,
    system: Bytes<'static>,
    environment: Bytes<'static>,
    format: Bytes<'static>,
}

unsafe extern "C" {
    safe fn irlint_default_triple(out: Sink);
    safe fn irlint_normal_triple(triple: Bytes, out: Sink);
    safe fn irlint_triple_parts(triple: Bytes, parts: &mut TripleParts);
    safe fn irlint_library_new(triple: Bytes) -> Table<'static>;
    fn irlint_library_free(library: Table);
    safe fn irlint_library_knows_name(library: Table, name: Bytes) -> bool;
    safe fn irlint_library_knows_function(library: Table, function: Function) -> bool;
    safe fn irlint_library_may_expand(library: Table, function: Function) -> bool;
    safe fn irlint_is_runtime_name(name: Bytes) -> bool;
    safe fn irlint_assembly_symbols(module: Module, exported: Sink, local: Sink, undefined: Sink);
}

/// A triple, and its parts under the names that LLVM gives them.
#[derive(Clone, Debug)]
pub struct Triple {
    pub text: String,
    pub architecture: &'static str,
    /// The prefix of the target's intrinsics: `x86`, `nvvm`, `amdgcn`.
    pub family: &'static str,
    pub system: &'static str,
    pub environment: &'static str,
    pub format: &'static str,
}

impl Triple {
    /// An empty triple stands for this machine's, as it does for llc.
    pub fn new(text: &str) -> Self {
        let text =
            if text.is_empty() { collect(|out| irlint_default_triple(out)).1 } else { text.to_owned() };
        let mut parts = TripleParts::default();
        irlint_triple_parts(Bytes::of(&text), &mut parts);
        let name = |part: Bytes<'static>| str::from_utf8(part.get()).unwrap_or_default();
        Self {
            text,
            architecture: name(parts.architecture),
            family: name(parts.family),
            system: name(parts.system),
            environment: name(parts.environment),
            format: name(parts.format),
        }
    }

    /// Fills in what a triple such as `thumbv7m-none-eabi` leaves out. As in llc, that is for a
    /// triple from the command line, and not for a module's own.
    pub fn normalise(text: &str) -> String {
        collect(|out| irlint_normal_triple(Bytes::of(text), out)).1
    }

    pub fn is_gpu(&self) -> bool {
        matches!(self.family, "nvvm" | "amdgcn" | "r600")
    }

    /// The C name of a symbol in this target's object files.
    pub fn unmangled<'a>(&self, symbol: &'a str) -> &'a str {
        let prefixed = self.format == "macho" || (self.format == "coff" && self.architecture == "i386");
        symbol.strip_prefix('_').filter(|_| prefixed).unwrap_or(symbol)
    }

    /// Whether no C library or compiler runtime exists for the backend to call.
    pub fn lacks_runtime(&self) -> bool {
        self.is_gpu() || self.family == "bpf"
    }
}

/// The C and C++ library functions that the optimiser knows.
pub struct Library(Table<'static>);

impl Library {
    pub fn new(triple: &Triple) -> Self {
        Self(irlint_library_new(Bytes::of(&triple.text)))
    }

    pub fn knows_name(&self, name: &str) -> bool {
        irlint_library_knows_name(self.0, Bytes::of(name))
    }

    /// Whether both its name and its signature are those of a library function.
    pub fn knows(&self, function: Function) -> bool {
        !function.is_intrinsic() && irlint_library_knows_function(self.0, function)
    }

    /// Whether the backend may replace a call to it by instructions or by another call.
    pub fn may_expand(&self, function: Function) -> bool {
        !function.is_intrinsic() && irlint_library_may_expand(self.0, function)
    }
}

impl Drop for Library {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it, and nothing else frees it.
        unsafe { irlint_library_free(self.0) }
    }
}

/// Whether this machine's C library, with its mathematics, defines the name.
pub fn is_in_c_library(name: &str) -> bool {
    let Ok(name) = std::ffi::CString::new(name) else { return false };
    // SAFETY: both names are C strings. The library is in every process that has LLVM, and stays.
    unsafe {
        let library = libc::dlopen(c"libm.so.6".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        !library.is_null() && !libc::dlsym(library, name.as_ptr()).is_null()
    }
}

/// Whether some target's backend may emit a call of this name.
pub fn is_runtime_name(name: &str) -> bool {
    irlint_is_runtime_name(Bytes::of(name))
}

/// The symbols in module-level assembly, under their names in the object file.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct AssemblySymbols {
    pub exported: Vec<String>,
    pub local: Vec<String>,
    pub undefined: Vec<String>,
}

impl AssemblySymbols {
    /// Runs the target's assembly parser, which can abort: call this in a child process.
    pub fn parse(module: Module) -> Self {
        let mut found = Self::default();
        irlint_assembly_symbols(
            module,
            Sink::new(&mut |name| found.exported.push(to_text(name).into_owned())),
            Sink::new(&mut |name| found.local.push(to_text(name).into_owned())),
            Sink::new(&mut |name| found.undefined.push(to_text(name).into_owned())),
        );
        found
    }
}
