//! The host side in machine code. Its lists of mappings cannot be read, so a function that refers
//! to a link variable's pointer counts as mapping it for all that the function starts.

use object::{File, Object, ObjectKind, ObjectSymbol, SymbolKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::offload::entry::{EntryKind, OffloadKind, UNIFIED_MEMORY};
use crate::facts::offload::host::{Host, Launch, MappedLaunches, Pointer, tells_relocatable};
use crate::facts::offload::names::{self, POINTER_SUFFIX};
use crate::facts::offload::runtime_calls::{EntryAddress, MachineCode};
use crate::model::Gap;
use crate::object::relocations::{self, SymbolUse, name};

/// What one function refers to.
#[derive(Default)]
struct FunctionUses {
    is_local: bool,
    kernels: Vec<String>,
    pointers: FxHashSet<String>,
    /// Whether it enters data, or defers work to a task.
    reaches_further: bool,
}

pub fn read(
    file: &File,
    code: Option<&MachineCode>,
    gaps: &mut Vec<Gap>,
) -> Option<(Host, Option<Vec<EntryAddress>>)> {
    let is_fat = file.section_by_name(".llvm.offloading").is_some();
    if !is_fat && !super::registrations::are_present(file) {
        return None;
    }
    let references = relocations::references(file);
    let (mut registrations, addresses) = super::registrations::read(file, &references, code);
    gaps.extend(registrations.gap());
    if registrations.entries.iter().any(|entry| entry.model == OffloadKind::OpenMp) {
        gaps.push(
            Gap::input("the host's transfers, and when it maps what", "machine code does not show them")
                .cure("compile with -flto"),
        );
    }
    let is_local: FxHashMap<_, _> = file.symbols().map(|symbol| (name(&symbol), symbol.is_local())).collect();
    if registrations.requires.is_none()
        && registrations.entries.iter().any(|entry| entry.kind == EntryKind::SharedPointer)
    {
        registrations.requires = Some(UNIFIED_MEMORY);
    }
    let function_uses = function_uses(&references);
    let mut mapped_launches = mapped_launches(&function_uses);
    // Some targets keep addresses in a table of their own, which hides who uses them.
    let is_unclear = file.kind() != ObjectKind::Relocatable
        || references
            .iter()
            .any(|reference| reference.from.is_none() && name(&reference.to).ends_with(POINTER_SUFFIX));
    let pointer = |symbol: object::Symbol| {
        let name = name(&symbol).into_owned();
        let variable = names::variable_of_pointer(&name, |name| is_local.contains_key(name))?.to_owned();
        let mut mapped = mapped_launches.remove(name.as_str()).unwrap_or_default();
        mapped.all |= is_unclear;
        let is_static = is_local.get(variable.as_str()) == Some(&true);
        (!name.starts_with('.')).then_some((name, Pointer { variable, is_static, mapped }))
    };
    let statics = file.symbols().filter(|symbol| symbol.is_local() && symbol.kind() == SymbolKind::Data);
    let host = Host {
        source_file: super::source_file(file),
        registrations,
        is_relocatable: file
            .symbols()
            .find_map(|symbol| tells_relocatable(&name(&symbol), symbol.is_local()))
            .or(is_fat.then_some(true)),
        listed: Vec::new(),
        statics: statics.map(|symbol| name(&symbol).into_owned()).collect(),
        pointers: file.symbols().filter_map(pointer).collect(),
        launches: launches(&function_uses, &references),
        transfers: None,
    };
    Some((host, addresses))
}

fn function_uses(references: &[SymbolUse]) -> FxHashMap<String, FunctionUses> {
    let mut function_uses: FxHashMap<String, FunctionUses> = FxHashMap::default();
    for reference in references.iter().filter(|reference| reference.in_code) {
        let (Some(function), used) = (&reference.from, name(&reference.to)) else { continue };
        let uses = function_uses.entry(name(function).into_owned()).or_default();
        uses.is_local = function.is_local();
        uses.kernels.extend(names::kernel_of_handle(&used).map(str::to_owned));
        uses.reaches_further |= used.starts_with("__tgt_target_data_begin") || used.ends_with("task_alloc");
        if used.ends_with(POINTER_SUFFIX) {
            uses.pointers.insert(used.into_owned());
        }
    }
    function_uses
}

fn mapped_launches(function_uses: &FxHashMap<String, FunctionUses>) -> FxHashMap<&str, MappedLaunches> {
    let mut mapped_launches: FxHashMap<&str, MappedLaunches> = FxHashMap::default();
    for uses in function_uses.values() {
        for pointer in &uses.pointers {
            let mapped = mapped_launches.entry(pointer).or_default();
            mapped.all |= uses.reaches_further;
            mapped.kernels.extend_from_slice(&uses.kernels);
        }
    }
    mapped_launches
}

fn launches(function_uses: &FxHashMap<String, FunctionUses>, references: &[SymbolUse]) -> Vec<Launch> {
    let used: FxHashSet<_> = references.iter().map(|reference| name(&reference.to)).collect();
    let mut launches = Vec::new();
    for (function, uses) in function_uses {
        // A call of a local function needs no relocation.
        let is_called = uses.is_local || used.contains(function.as_str());
        launches.extend(uses.kernels.iter().map(|kernel| Launch {
            kernel: kernel.clone(),
            function: function.clone(),
            is_called,
            entry_points: None,
            position: None,
        }));
    }
    launches
}
