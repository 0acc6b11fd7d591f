//! The symbols that a device module will have.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{DeviceMemory, KernelInterface, Reference, Symbol, SymbolKind, Visibility, references};
use crate::facts::offload::entry::OffloadKind;
use crate::facts::offload::names::Region;
use crate::llvm::{Global, Id, Linkage, Module, Triple};

/// These are the same on AMDGPU and NVPTX.
const TEAM_ADDRESS_SPACE: u32 = 3;
const CONSTANT_ADDRESS_SPACE: u32 = 4;

fn globals(module: Module<'_>) -> Vec<Global<'_>> {
    let is_entry =
        |global: Global| global.has_section() && OffloadKind::of_section(&global.section()).is_some();
    module.globals().filter(|&global| !global.is_reserved() && !is_entry(global)).collect()
}

/// Those of each symbol that [`read`] gives.
pub fn read_references(module: Module) -> Vec<Vec<Reference>> {
    let globals = globals(module);
    let indices: FxHashMap<_, _> = globals.iter().copied().zip(0..).collect();
    globals.iter().map(|&global| references::of(global, &indices)).collect()
}

/// Without their references.
pub fn read(module: Module, triple: &Triple) -> Vec<Symbol> {
    let annotated = annotated_kernels(module);

    let symbol = |&global: &Global<'_>| {
        let kind = if annotated.contains_key(&global) { SymbolKind::Kernel } else { kind(global, triple) };
        let interface = global.as_function().filter(|_| kind == SymbolKind::Kernel).map(|kernel| {
            let interface = KernelInterface::of_function(kernel);
            let most_threads = interface.most_threads.or(annotated.get(&global).copied().flatten());
            Box::new(KernelInterface { most_threads, ..interface })
        });
        Symbol {
            name: global.link_name(),
            kind,
            memory: memory(global, triple),
            interface,
            is_zero: global.initializer().is_some_and(|value| value.is_zero()),
            visibility: visibility(global, triple),
            is_defined: global.is_emitted(),
            is_weak: matches!(global.linkage(), Linkage::Weak | Linkage::LinkOnce | Linkage::ExternalWeak)
                || global.comdat().is_some_and(|comdat| comdat.selects_any()),
            is_common: global.is_common(),
            size: global.size(),
            is_uninitialized: global.initializer().is_some_and(|value| value.is_undefined()),
            position: (kind != SymbolKind::Function).then(|| global.position()).flatten(),
            references: Vec::new(),
        }
    };
    globals(module).iter().map(symbol).collect()
}

pub fn kernels(module: Module, triple: &Triple) -> FxHashSet<Id> {
    let marked = module.globals().filter(|&global| kind(global, triple) == SymbolKind::Kernel);
    marked.chain(annotated_kernels(module).into_keys()).map(|kernel| kernel.id()).collect()
}

/// Clang 19 and older mark NVIDIA's kernels, and give their launch bounds, in metadata.
fn annotated_kernels(module: Module<'_>) -> FxHashMap<Global<'_>, Option<u64>> {
    let mut kernels = FxHashMap::default();
    for node in module.named_metadata("nvvm.annotations") {
        let Some(global) = node.operand(0).and_then(|it| it.value()?.as_global()) else { continue };
        match node.operand(1).map(|key| key.string()).as_deref() {
            Some("kernel") => _ = kernels.entry(global).or_default(),
            Some("maxntidx") => {
                _ = kernels.insert(global, node.operand(2).and_then(|it| it.value()?.as_integer()))
            }
            _ => {}
        }
    }
    kernels
}

fn memory(global: Global, triple: &Triple) -> DeviceMemory {
    match global.address_space() {
        TEAM_ADDRESS_SPACE if triple.is_gpu() || triple.is_amd_spirv() => DeviceMemory::Shared,
        CONSTANT_ADDRESS_SPACE if triple.is_gpu() => DeviceMemory::Constant,
        _ => DeviceMemory::Global,
    }
}

fn kind(global: Global, triple: &Triple) -> SymbolKind {
    let object = global.object().unwrap_or(global);
    match object.as_function() {
        Some(function) if function.is_kernel() => SymbolKind::Kernel,
        // On a CPU a kernel is an ordinary function.
        Some(function)
            if !triple.is_gpu() && !function.is_local() && Region::parse(&function.name()).is_some() =>
        {
            SymbolKind::Kernel
        }
        Some(_) => SymbolKind::Function,
        None if object.is_read_only() => SymbolKind::Constant,
        None => SymbolKind::Variable,
    }
}

fn visibility(global: Global, triple: &Triple) -> Visibility {
    if global.is_local() {
        Visibility::Internal
    } else if memory(global, triple) == DeviceMemory::Shared {
        Visibility::TeamMemory
    // PTX and SPIR-V have no visibility, and a declaration that nothing uses leaves no symbol.
    } else if global.is_hidden()
        && !matches!(triple.intrinsic_prefix, "nvvm" | "spv")
        && (global.is_emitted() || global.users().next().is_some())
    {
        Visibility::Hidden
    } else {
        Visibility::Exported
    }
}
