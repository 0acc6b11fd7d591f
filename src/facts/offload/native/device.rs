//! The symbols of a device object or a linked device image.

use std::borrow::Cow;

use object::{Architecture, File, Object, ObjectKind, ObjectSection, ObjectSymbol, SectionKind, SymbolScope};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cubin;
use crate::facts::offload::device::{
    Certainty, CodeForm, Device, DeviceMemory, Reference, Symbol, SymbolKind, Visibility,
};
use crate::facts::offload::names::{POINTER_SUFFIX, Region};
use crate::llvm::Triple;
use crate::object::kernels;
use crate::object::relocations::{self, name};

/// The error says what is damaged.
pub fn read(file: &File, triple: &Triple) -> Result<Device, String> {
    let is_linked = file.kind() != ObjectKind::Relocatable;
    let is_cubin = triple.intrinsic_prefix == "nvvm";
    // A linked image may be stripped of all but its dynamic symbols, and a loader sees only those.
    let loadable = file.dynamic_symbols().filter(|_| is_linked && !is_cubin);
    let rest = file.symbols().filter(|symbol| !is_linked || is_cubin || symbol.is_local());
    let is_named = |symbol: &object::Symbol| {
        let is_mark = matches!(symbol.kind(), object::SymbolKind::File | object::SymbolKind::Section);
        !(is_mark || name(symbol).is_empty() || is_cubin && cubin::is_made_up(symbol))
    };
    let found: Vec<_> = loadable.chain(rest).filter(is_named).collect();
    let names: FxHashSet<_> = found.iter().map(name).collect();
    let mut symbols: Vec<_> = found.iter().map(|symbol| read_symbol(file, triple, symbol, &names)).collect();

    let metadata = if is_cubin { kernels::of_cubin(file) } else { kernels::of_code_object(file) };
    let mut metadata = metadata.map_err(|problem| format!("a damaged device image: {problem}"))?;
    for kernel in symbols.iter_mut().filter(|symbol| symbol.kind == SymbolKind::Kernel) {
        kernel.interface = metadata.remove(&kernel.name).map(|metadata| Box::new(metadata.into()));
    }
    if !is_linked {
        add_references(file, is_cubin, &found, &mut symbols);
    }
    Ok(Device {
        source_file: super::source_file(file),
        processor: if is_cubin { cubin::processor(file) } else { String::new() },
        form: if is_linked { CodeForm::Linked } else { CodeForm::Object },
        has_references: !is_linked,
        is_padded: names.iter().any(|name| name.starts_with("__asan_")),
        symbols,
        ..Device::unreadable(triple)
    })
}

fn read_symbol(file: &File, triple: &Triple, symbol: &object::Symbol, names: &FxHashSet<Cow<str>>) -> Symbol {
    let (name, is_cubin) = (name(symbol).into_owned(), triple.intrinsic_prefix == "nvvm");
    let is_kernel = match triple.intrinsic_prefix {
        "amdgcn" => names.contains(format!("{name}.kd").as_str()),
        "nvvm" => cubin::is_kernel(symbol),
        _ => symbol.is_global() && Region::parse(&name).is_some(),
    };
    let section = symbol.section_index().and_then(|index| file.section_by_index(index).ok());
    let is_code = is_cubin && symbol.kind() == object::SymbolKind::Text;
    let kind = match section.as_ref().map(|section| section.kind()).or(is_code.then_some(SectionKind::Text)) {
        Some(SectionKind::Text) if is_kernel => SymbolKind::Kernel,
        Some(SectionKind::Text) => SymbolKind::Function,
        Some(SectionKind::ReadOnlyData | SectionKind::ReadOnlyString) => SymbolKind::Constant,
        _ => SymbolKind::Variable,
    };
    let memory = match () {
        () if is_cubin => cubin::memory(symbol, section.as_ref()),
        // AMD's code objects do not tell `__constant__` from `const`.
        () if kind == SymbolKind::Constant => DeviceMemory::Constant,
        () => DeviceMemory::Global,
    };
    let visibility = match symbol.scope() {
        SymbolScope::Compilation => Visibility::Internal,
        _ if memory == DeviceMemory::Shared => Visibility::TeamMemory,
        SymbolScope::Linkage if !is_cubin => Visibility::Hidden,
        _ => Visibility::Exported,
    };
    let content = || section?.data_range(symbol.address(), symbol.size()).ok()?;
    Symbol {
        name,
        kind,
        memory,
        visibility,
        is_defined: !symbol.is_undefined(),
        is_weak: symbol.is_weak() || symbol.is_common(),
        is_common: symbol.is_common(),
        size: Some(symbol.size()).filter(|&size| size > 0),
        is_zero: memory == DeviceMemory::Constant
            && content().is_some_and(|it| it.iter().all(|&byte| byte == 0)),
        ..Symbol::default()
    }
}

fn add_references(file: &File, is_cubin: bool, found: &[object::Symbol], symbols: &mut [Symbol]) {
    let indices: FxHashMap<_, _> =
        found.iter().enumerate().map(|(index, symbol)| (symbol.index(), index)).collect();
    let mut edges = Vec::new();
    for reference in relocations::references(file) {
        let from = reference.from.and_then(|from| indices.get(&from.index()));
        let (Some(&from), Some(&to)) = (from, indices.get(&reference.to.index())) else { continue };
        if reference.is_call && !symbols[to].is_defined {
            symbols[to].kind = SymbolKind::Function;
        }
        let certainty = match () {
            () if reference.is_call => Certainty::Direct,
            // A cubin's relocations do not tell a call from a function that is handed to another.
            () if is_cubin && reference.in_code && symbols[to].is_code() => Certainty::Direct,
            () if symbols[to].name.ends_with(POINTER_SUFFIX) => Certainty::Possible,
            () => Certainty::AddressOnly,
        };
        edges.push((from, to, certainty));
    }
    if file.architecture() == Architecture::X86_64 {
        edges.extend(local_calls(file, found).into_iter().map(|(from, to)| (from, to, Certainty::Direct)));
    }
    edges.sort_unstable();
    edges.dedup();
    for (from, to, certainty) in edges {
        symbols[from].references.push(Reference { to, certainty, position: None });
    }
}

/// The assembler leaves no relocation for a local function in the same section. But a `call`, a
/// `jmp` or a `lea` shows as a displacement that lands exactly on that function's start.
fn local_calls(file: &File, found: &[object::Symbol]) -> Vec<(usize, usize)> {
    let functions =
        || found.iter().enumerate().filter(|(_, symbol)| symbol.kind() == object::SymbolKind::Text);
    let locals = functions().filter(|(_, symbol)| symbol.is_local());
    let starts: FxHashMap<_, _> =
        locals.map(|(index, symbol)| ((symbol.section_index(), symbol.address()), index)).collect();
    let mut calls = Vec::new();
    for (caller, symbol) in functions() {
        let section = symbol.section_index().and_then(|index| file.section_by_index(index).ok());
        let code = section.and_then(|section| section.data_range(symbol.address(), symbol.size()).ok()?);
        for (bytes, end) in code.unwrap_or_default().windows(6).zip(6..) {
            let end = symbol.address().wrapping_add(end);
            let takes_address = bytes[0] == 0x8d && bytes[1] & 0xc7 == 0x05;
            let displacement = i32::from_le_bytes([bytes[2], bytes[3], bytes[4], bytes[5]]);
            // Zero is what a relocation has yet to fill in.
            if (takes_address || matches!(bytes[1], 0xe8 | 0xe9)) && displacement != 0 {
                let target = (symbol.section_index(), end.wrapping_add_signed(displacement.into()));
                calls.extend(starts.get(&target).map(|&callee| (caller, callee)));
            }
        }
    }
    calls
}
