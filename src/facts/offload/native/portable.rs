//! Device images that a driver has yet to compile: PTX and SPIR-V.

use rustc_hash::FxHashMap;

use crate::facts::offload::device::{
    Certainty, CodeForm, Device, DeviceMemory, KernelInterface, Reference, Symbol, SymbolKind, Visibility,
};
use crate::facts::offload::names::POINTER_SUFFIX;
use crate::llvm::Triple;
use crate::object::kernels::KernelMetadata;
use crate::object::ptx::{self, PtxDeclaration};
use crate::object::spirv;

pub fn read_ptx(content: &[u8], triple: &Triple, form: CodeForm) -> Result<Device, String> {
    let mut module = ptx::parse(content).map_err(|problem| format!("damaged PTX: {problem}"))?;
    // A function may be declared before it is defined.
    module.declarations.sort_by_key(|declaration| (declaration.name, !declaration.is_defined));
    module.declarations.dedup_by_key(|declaration| declaration.name);
    let indices: FxHashMap<_, _> = module.declarations.iter().map(|it| it.name).zip(0..).collect();
    let reference = |&(name, is_call): &(&str, bool)| {
        let to: usize = *indices.get(name)?;
        let may_run = module.declarations[to].kind == ".func" || name.ends_with(POINTER_SUFFIX);
        let certainty = match () {
            () if is_call => Certainty::Direct,
            () if may_run => Certainty::Possible,
            () => Certainty::AddressOnly,
        };
        Some(Reference { to, certainty, position: None })
    };
    let symbols = module.declarations.iter().map(|declaration| Symbol {
        references: declaration.mentions.iter().filter_map(reference).collect(),
        ..ptx_symbol(declaration)
    });
    Ok(Device {
        processor: module.target.to_owned(),
        form,
        has_references: true,
        ptx_version: module.version,
        symbols: symbols.collect(),
        ..Device::unreadable(triple)
    })
}

fn ptx_symbol(declaration: &PtxDeclaration) -> Symbol {
    let (kind, memory) = match declaration.kind {
        ".entry" => (SymbolKind::Kernel, DeviceMemory::Global),
        ".func" => (SymbolKind::Function, DeviceMemory::Global),
        ".const" => (SymbolKind::Variable, DeviceMemory::Constant),
        ".shared" => (SymbolKind::Variable, DeviceMemory::Shared),
        _ => (SymbolKind::Variable, DeviceMemory::Global),
    };
    let visibility = match () {
        () if declaration.linkage.is_empty() => Visibility::Internal,
        () if memory == DeviceMemory::Shared => Visibility::TeamMemory,
        () => Visibility::Exported,
    };
    let interface = (kind == SymbolKind::Kernel).then(|| {
        let (parameter_bytes, most_threads) = (declaration.parameter_bytes.clone(), declaration.most_threads);
        Box::new(KernelMetadata { parameter_bytes, most_threads, shared_bytes: None }.into())
    });
    Symbol {
        name: declaration.name.to_owned(),
        kind,
        memory,
        visibility,
        is_defined: declaration.is_defined,
        is_weak: matches!(declaration.linkage, ".weak" | ".common"),
        is_common: declaration.linkage == ".common",
        size: declaration.bytes,
        is_zero: !declaration.has_content,
        interface,
        ..Symbol::default()
    }
}

/// The runtime compiles the whole module as it loads it, so every name in it can be found.
pub fn read_spirv(content: &[u8], triple: &Triple) -> Result<Device, String> {
    let module = spirv::parse(content).ok_or("damaged SPIR-V: an instruction is cut short")?;
    let kernels = module.kernels.into_iter().map(|(name, most_threads)| Symbol {
        name,
        kind: SymbolKind::Kernel,
        is_defined: true,
        interface: Some(Box::new(KernelInterface { most_threads, ..KernelInterface::default() })),
        ..Symbol::default()
    });
    let variables = module.variables.into_iter().map(|(name, size)| Symbol {
        name,
        size,
        is_defined: true,
        ..Symbol::default()
    });
    Ok(Device {
        form: CodeForm::Linked,
        symbols: kernels.chain(variables).collect(),
        ..Device::unreadable(triple)
    })
}
