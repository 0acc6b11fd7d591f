//! The symbols that a device module will have.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Symbol, SymbolKind, Visibility, references};
use crate::facts::offload::entry::OffloadKind;
use crate::facts::offload::names::Region;
use crate::llvm::{Global, Linkage, Module, Triple};

/// The same on AMDGPU and NVPTX.
const TEAM_ADDRESS_SPACE: u32 = 3;

pub fn read(module: Module, triple: &Triple) -> Vec<Symbol> {
    let matters =
        |global: &Global| !global.is_reserved() && OffloadKind::of_section(&global.section()).is_none();
    let globals: Vec<_> = module.globals().filter(matters).collect();
    let indices: FxHashMap<_, _> =
        globals.iter().enumerate().map(|(index, &global)| (global, index)).collect();
    let annotations = module
        .named_metadata("nvvm.annotations")
        .filter(|node| node.operand(1).is_some_and(|key| key.string() == "kernel"));
    let annotated: FxHashSet<_> =
        annotations.filter_map(|node| node.operand(0)?.value()?.as_global()).collect();

    let symbol = |&global: &Global<'_>| {
        let kind = if annotated.contains(&global) { SymbolKind::Kernel } else { kind(global, triple) };
        Symbol {
            name: global.link_name(),
            kind,
            visibility: visibility(global, triple),
            is_defined: global.is_emitted(),
            is_weak: matches!(global.linkage(), Linkage::Weak | Linkage::LinkOnce | Linkage::ExternalWeak)
                || global.comdat().is_some_and(|comdat| comdat.selects_any()),
            is_common: global.is_common(),
            size: global.size(),
            is_uninitialized: global.initializer().is_some_and(|value| value.is_undefined()),
            position: (kind != SymbolKind::Function).then(|| global.position()).flatten(),
            references: references::of(global, &indices),
        }
    };
    globals.iter().map(symbol).collect()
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
    } else if triple.is_gpu() && global.address_space() == TEAM_ADDRESS_SPACE {
        Visibility::TeamMemory
    // PTX has no visibility, and a declaration that nothing uses leaves no symbol.
    } else if global.is_hidden()
        && triple.intrinsic_prefix != "nvvm"
        && (global.is_emitted() || global.users().next().is_some())
    {
        Visibility::Hidden
    } else {
        Visibility::Exported
    }
}
