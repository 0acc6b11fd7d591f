//! The symbols that a device module will have.

use inkwell::llvm_sys::LLVMCallConv;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Exposure, Symbol, SymbolKind, references};
use crate::facts::offload::entry::Model;
use crate::facts::offload::names::Region;
use crate::llvm::{Global, Linkage, Module, Triple};

/// The same on AMDGPU and NVPTX.
const TEAM_ADDRESS_SPACE: u32 = 3;

pub fn read(module: Module, triple: &Triple) -> Vec<Symbol> {
    let matters = |global: &Global| !global.is_reserved() && Model::of_section(&global.section()).is_none();
    let globals: Vec<_> = module.globals().filter(matters).collect();
    let indices: FxHashMap<_, _> =
        globals.iter().enumerate().map(|(index, &global)| (global, index)).collect();
    let annotations = module
        .named_metadata("nvvm.annotations")
        .filter(|node| node.operand(1).is_some_and(|key| key.string() == "kernel"));
    let annotated: FxHashSet<_> =
        annotations.filter_map(|node| node.operand(0)?.value()?.as_global()).collect();
    // The address sanitizer pads variables.
    let is_padded = module.global("asan.module_ctor").is_some();
    let symbol = |&global: &Global<'_>| {
        let kind = if annotated.contains(&global) { SymbolKind::Kernel } else { kind(global, triple) };
        Symbol {
            name: global.link_name(),
            kind,
            exposure: exposure(global, triple),
            is_defined: global.is_emitted(),
            is_weak: matches!(global.linkage(), Linkage::Weak | Linkage::LinkOnce | Linkage::ExternalWeak),
            is_common: global.is_common(),
            size: global.size().filter(|_| !is_padded),
            is_uninitialized: global.initializer().is_some_and(|value| value.is_undefined()),
            position: (kind != SymbolKind::Function).then(|| global.position()).flatten(),
            references: references::of(global, &indices),
        }
    };
    globals.iter().map(symbol).collect()
}

fn kind(global: Global, triple: &Triple) -> SymbolKind {
    const KERNELS: [u32; 3] = [
        LLVMCallConv::LLVMAMDGPUKERNELCallConv as u32,
        LLVMCallConv::LLVMPTXKernelCallConv as u32,
        LLVMCallConv::LLVMSPIRKERNELCallConv as u32,
    ];
    let object = global.object().unwrap_or(global);
    match object.as_function() {
        Some(function) if KERNELS.contains(&function.calling_convention()) => SymbolKind::Kernel,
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

fn exposure(global: Global, triple: &Triple) -> Exposure {
    if global.is_local() {
        Exposure::Internal
    } else if triple.is_gpu() && global.address_space() == TEAM_ADDRESS_SPACE {
        Exposure::TeamMemory
    // PTX has no visibility, and a declaration that nothing uses leaves no symbol.
    } else if global.is_hidden()
        && triple.family != "nvvm"
        && (global.is_emitted() || global.users().next().is_some())
    {
        Exposure::Hidden
    } else {
        Exposure::Exported
    }
}
