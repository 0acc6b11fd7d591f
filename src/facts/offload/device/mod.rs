//! The device side of one file, or a whole device image.

mod kernels;
mod listed;
mod references;
mod symbols;

use std::cell::LazyCell;

use serde::{Deserialize, Serialize};

use crate::analysis::watch::Watch;
use crate::facts::Strength;
use crate::llvm::{Module, Triple};
use crate::model::Position;
pub use kernels::KernelInterface;
pub use listed::{Expectation, Listed};
pub(super) use symbols::{kernels, read_references};

#[derive(Default, Serialize, Deserialize)]
pub struct Device {
    pub source_file: String,
    /// The triple's first part.
    pub architecture: String,
    /// Empty if the code is for any processor of the architecture.
    pub processor: String,
    pub is_gpu: bool,
    pub is_openmp: bool,
    pub form: CodeForm,
    /// Whether a link will optimise it again.
    pub awaits_lto: bool,
    /// Linked machine code does not show which symbols use which.
    pub has_references: bool,
    /// 81 for version 8.1.
    pub ptx_version: Option<u32>,
    /// Whether the address sanitizer has padded its variables, so that their sizes tell nothing.
    pub is_padded: bool,
    pub symbols: Vec<Symbol>,
    /// The rows of `!omp_offload.info`.
    pub listed: Vec<Listed>,
    /// Set if the code was left unread. Such a device must stay in this process, as serialising it would lose these.
    #[serde(skip)]
    pub(super) later_references: Option<LazyCell<Vec<Vec<Reference>>, ReadReferences>>,
}

type ReadReferences = Box<dyn FnOnce() -> Vec<Vec<Reference>>>;

#[derive(Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub enum CodeForm {
    Ir,
    Object,
    Linked,
    /// It is damaged, or in a format that irlint does not read. It may define anything.
    #[default]
    Unreadable,
}

#[derive(Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub enum SymbolKind {
    Kernel,
    Function,
    #[default]
    Variable,
    Constant,
}

/// Where a GPU keeps a variable.
#[derive(Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub enum DeviceMemory {
    #[default]
    Global,
    Constant,
    Shared,
}

/// Whether a loader can look a symbol up, and if not, why.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default, Serialize, Deserialize)]
pub enum Visibility {
    #[default]
    Exported,
    Hidden,
    Internal,
    /// It is in the memory that each team of threads has for itself.
    TeamMemory,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    pub memory: DeviceMemory,
    pub visibility: Visibility,
    pub is_defined: bool,
    pub is_weak: bool,
    pub is_common: bool,
    pub size: Option<u64>,
    /// Whether its initial value is `undef`.
    pub is_uninitialized: bool,
    /// Whether its initial value is known to be all zeros.
    pub is_zero: bool,
    pub interface: Option<Box<KernelInterface>>,
    pub position: Option<Position>,
    /// See [`Device::references`].
    pub(super) references: Vec<Reference>,
}

/// A use of a symbol by the code or the initializer of another.
#[derive(Serialize, Deserialize)]
pub struct Reference {
    /// An index in [`Device::symbols`].
    pub to: usize,
    pub certainty: Certainty,
    pub position: Option<Position>,
}

/// Whether running the user comes to the symbol.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Certainty {
    /// It takes the address of a function, and calls through no pointer.
    AddressOnly,
    /// A condition or a function pointer decides.
    Possible,
    Direct,
}

impl Device {
    pub fn gather(module: Module, triple: &Triple, history: Option<&Watch>) -> Self {
        let mut device = Self::without_references(module, triple, history);
        for (symbol, references) in device.symbols.iter_mut().zip(read_references(module)) {
            symbol.references = references;
        }
        device
    }

    /// The code takes most of the time, and few programs give a lint cause to ask what it uses.
    pub(super) fn gather_lazily(
        module: Module,
        triple: &Triple,
        history: Option<&Watch>,
        read: impl FnOnce() -> Vec<Vec<Reference>> + 'static,
    ) -> Self {
        let later_references = Some(LazyCell::new(Box::new(read) as ReadReferences));
        Self { later_references, ..Self::without_references(module, triple, history) }
    }

    fn without_references(module: Module, triple: &Triple, history: Option<&Watch>) -> Self {
        let processor = module.functions().find_map(|function| function.string_attribute("target-cpu"));
        let features = module.functions().find_map(|function| function.string_attribute("target-features"));
        let features = features.as_deref().unwrap_or_default().split(',');
        Self {
            awaits_lto: true,
            has_references: true,
            ptx_version: features.filter_map(|feature| feature.strip_prefix("+ptx")?.parse().ok()).max(),
            source_file: module.source_file().into_owned(),
            processor: processor.filter(|_| triple.is_gpu()).unwrap_or_default().into_owned(),
            form: CodeForm::Ir,
            is_openmp: module.flag("openmp-device").is_some(),
            is_padded: module.global("asan.module_ctor").is_some(),
            symbols: symbols::read(module, triple),
            listed: listed::read(module, history),
            ..Self::unreadable(triple)
        }
    }

    pub(super) fn unreadable(triple: &Triple) -> Self {
        Self {
            architecture: triple.architecture.to_owned(),
            is_gpu: triple.is_gpu() || triple.is_amd_spirv(),
            ..Self::default()
        }
    }

    /// What the symbol of this index uses. The first call may have to read the code.
    pub fn references(&self, symbol: usize) -> &[Reference] {
        self.later_references.as_ref().map_or(&self.symbols[symbol].references, |all| &all[symbol])
    }

    /// For the log. The tests compare it with what cuobjdump shows.
    pub fn contents(&self) -> String {
        let names = |picks: fn(&Symbol) -> bool| {
            let symbols = self
                .symbols
                .iter()
                .filter(|it| it.is_defined && it.memory != DeviceMemory::Shared && picks(it));
            Vec::from_iter(symbols.map(|symbol| symbol.name.as_str())).join(" ")
        };
        let (kernels, variables) = (names(|it| it.kind == SymbolKind::Kernel), names(|it| !it.is_code()));
        format!("the kernels [{kernels}] and the variables [{variables}]")
    }

    pub fn is_nvidia(&self) -> bool {
        self.architecture.starts_with("nvptx")
    }
}

impl Symbol {
    pub fn is_local(&self) -> bool {
        self.visibility == Visibility::Internal
    }

    pub fn strength(&self) -> Strength {
        match (self.is_common, self.is_weak) {
            (true, _) => Strength::Common(self.size.unwrap_or(0)),
            (false, true) => Strength::Weak,
            (false, false) => Strength::Strong,
        }
    }

    pub fn is_code(&self) -> bool {
        matches!(self.kind, SymbolKind::Kernel | SymbolKind::Function)
    }
}
