//! The host half in machine code. Its lists of mappings cannot be read, so a function that refers
//! to a link variable's pointer counts as mapping it for all that the function starts.

use object::{File, Object, ObjectKind, ObjectSymbol, SymbolKind};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::offload::entry::{Kind, UNIFIED_MEMORY};
use crate::facts::offload::host::{Coverage, Host, Launch, Pointer};
use crate::facts::offload::names::{self, POINTER_SUFFIX};
use crate::input::relocations::{self, Reference, name};

/// What one function refers to.
#[derive(Default)]
struct Activity {
    is_local: bool,
    kernels: Vec<String>,
    pointers: FxHashSet<String>,
    /// Whether it enters data, or defers work to a task.
    reaches_further: bool,
}

pub fn read(file: &File) -> Option<Host> {
    let is_fat = file.section_by_name(".llvm.offloading").is_some();
    if !is_fat && !super::registrations::are_present(file) {
        return None;
    }
    let references = relocations::references(file);
    let mut registrations = super::registrations::read(file, &references);
    let is_local: FxHashMap<_, _> = file.symbols().map(|symbol| (name(&symbol), symbol.is_local())).collect();
    if registrations.requires.is_none()
        && registrations.entries.iter().any(|entry| entry.kind == Kind::SharedPointer)
    {
        registrations.requires = Some(UNIFIED_MEMORY);
    }
    let activities = activities(&references);
    let mut coverages = coverages(&activities);
    // Some targets keep addresses in a table of their own, which hides who uses them.
    let is_unclear = file.kind() != ObjectKind::Relocatable
        || references
            .iter()
            .any(|reference| reference.from.is_none() && name(&reference.to).ends_with(POINTER_SUFFIX));
    let pointer = |symbol: object::Symbol| {
        let name = name(&symbol).into_owned();
        let variable = names::variable_of_pointer(&name, |name| is_local.contains_key(name))?.to_owned();
        let mut coverage = coverages.remove(name.as_str()).unwrap_or_default();
        coverage.all |= is_unclear;
        let is_static = is_local.get(variable.as_str()) == Some(&true);
        (!name.starts_with('.')).then_some((name, Pointer { variable, is_static, coverage }))
    };
    let statics = file.symbols().filter(|symbol| symbol.is_local() && symbol.kind() == SymbolKind::Data);
    Some(Host {
        source_file: super::source_file(file),
        registrations,
        listed: Vec::new(),
        statics: statics.map(|symbol| name(&symbol).into_owned()).collect(),
        pointers: file.symbols().filter_map(pointer).collect(),
        launches: launches(&activities, &references),
        transfers: None,
    })
}

fn activities(references: &[Reference]) -> FxHashMap<String, Activity> {
    let mut activities: FxHashMap<String, Activity> = FxHashMap::default();
    for reference in references.iter().filter(|reference| reference.in_code) {
        let (Some(function), used) = (&reference.from, name(&reference.to)) else { continue };
        let activity = activities.entry(name(function).into_owned()).or_default();
        activity.is_local = function.is_local();
        activity.kernels.extend(names::kernel_of_handle(&used).map(str::to_owned));
        activity.reaches_further |=
            used.starts_with("__tgt_target_data_begin") || used.ends_with("task_alloc");
        if used.ends_with(POINTER_SUFFIX) {
            activity.pointers.insert(used.into_owned());
        }
    }
    activities
}

fn coverages(activities: &FxHashMap<String, Activity>) -> FxHashMap<&str, Coverage> {
    let mut coverages: FxHashMap<&str, Coverage> = FxHashMap::default();
    for activity in activities.values() {
        for pointer in &activity.pointers {
            let coverage = coverages.entry(pointer).or_default();
            coverage.all |= activity.reaches_further;
            coverage.kernels.extend_from_slice(&activity.kernels);
        }
    }
    coverages
}

fn launches(activities: &FxHashMap<String, Activity>, references: &[Reference]) -> Vec<Launch> {
    let used: FxHashSet<_> = references.iter().map(|reference| name(&reference.to)).collect();
    let mut launches = Vec::new();
    for (function, activity) in activities {
        // A call of a local function needs no relocation.
        let is_called = activity.is_local || used.contains(function.as_str());
        launches.extend(activity.kernels.iter().map(|kernel| Launch {
            kernel: kernel.clone(),
            function: function.clone(),
            is_called,
            ways_in: None,
            position: None,
        }));
    }
    launches
}
