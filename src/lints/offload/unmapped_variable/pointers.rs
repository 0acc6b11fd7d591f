//! Variables that device code reaches through a pointer that nothing sets.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::offload::Side;
use crate::facts::offload::device::Certainty;
use crate::facts::offload::entry::EntryKind;
use crate::facts::offload::host::{Launch, Pointer, is_main};
use crate::facts::offload::names::{POINTER_SUFFIX, shown};
use crate::link::Program;
use crate::link::offload::OffloadProgram;
use crate::lints::ProgramFindings;
use crate::lints::offload::wording::along;
use crate::model::Finding;

const MAP_IT: &str = "name it in a `map` clause of the target region, or of a `target data` region \
                      around it; `target update` maps nothing";

const REGISTER_IT: &str = "declare it target where it is defined, and compile that file for the device \
                           with the same `requires`";

pub(super) fn check_link(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    let mut views: FxHashMap<&str, Vec<&Pointer>> = FxHashMap::default();
    for (name, pointer) in offload.hosts.iter().flat_map(|host| &host.side.pointers) {
        views.entry(name).or_default().push(pointer);
    }
    // With unified memory the runtime sets every pointer at load.
    if views.is_empty() || offload.hosts.iter().any(|host| host.side.registrations.is_unified()) {
        return;
    }
    let launches = live_launches(offload);
    for (name, views) in views {
        let registration =
            offload.registration(name).filter(|(_, entry)| entry.kind == EntryKind::LinkPointer);
        let Some((host, _)) = registration.filter(|_| !views.iter().any(|view| view.mapped.all)) else {
            continue;
        };
        let covered: FxHashSet<_> =
            views.iter().flat_map(|view| &view.mapped.kernels).map(String::as_str).collect();
        let covers_exposed = views.iter().any(|view| view.mapped.all_exposed);
        let is_unmapped = |kernel: &str| {
            let launches = launches.get(kernel).filter(|_| !covered.contains(kernel));
            launches.is_some_and(|launches| {
                !covers_exposed || launches.iter().all(|launch| is_contained(offload, launch))
            })
        };
        // A program that maps it for some kernels may know that a condition keeps the others from it.
        let is_never_mapped = covered.is_empty() && !covers_exposed;
        // What a program with its `main` leaves undefined is more often a library than a file of its own.
        let is_certain = views[0].is_static || offload.lacks_only_gpu_runtime();
        let is_likely = is_never_mapped && offload.unresolved().is_some() && !program.build.is_one_module;
        if !is_certain && !is_likely {
            findings
                .gap_in(offload.hosts[host].index, offload.not_whole("whether link variables are mapped"));
            continue;
        }
        let least = if is_never_mapped { Certainty::Possible } else { Certainty::Direct };
        let reached = offload
            .images
            .iter()
            .find_map(|image| Some((image, image.path_to(*image.named(name).first()?, least, is_unmapped)?)));
        let Some((image, path)) = reached else { continue };
        let (variable, when) = (
            &views[0].variable,
            if is_never_mapped { "nothing maps it" } else { "it is not mapped when that starts" },
        );
        let mut finding = Finding::new(format!(
            "{} reaches the link variable {}, but {when}",
            shown(&path.kernel),
            shown(variable)
        ))
        .symbol(variable)
        .help(MAP_IT);
        let launch = launches[path.kernel.as_str()].iter().find_map(|launch| launch.position.as_ref());
        finding
            .notes
            .extend(launch.map(|position| format!("it is launched at {}:{}", position.file, position.line)));
        if !is_certain {
            let note =
                format!("no input defines {}, and the file that does may map it", offload.some_unresolved());
            finding = finding.uncertain().note(note);
        }
        findings.add_in(image.units[path.unit].index, along(finding, path));
    }
}

/// Whether only the direct calls of its own file lead to the launch.
fn is_contained(offload: &OffloadProgram, launch: &Launch) -> bool {
    let is_closed = |function: &String| {
        is_main(function) || (offload.is_whole() && !offload.host_imports().contains(function.as_str()))
    };
    launch.entry_points.as_ref().is_some_and(|functions| functions.iter().all(is_closed))
}

/// For each kernel, its launches, without those in functions that nothing calls.
fn live_launches<'a>(offload: &OffloadProgram<'a>) -> FxHashMap<&'a str, Vec<&'a Launch>> {
    let mut launches: FxHashMap<&str, Vec<&Launch>> = FxHashMap::default();
    for launch in offload.hosts.iter().flat_map(|host| &host.side.launches) {
        let function = launch.function.as_str();
        if launch.is_called
            || is_main(function)
            || offload.host_imports().contains(function)
            || !offload.is_whole()
        {
            launches.entry(&launch.kernel).or_default().push(launch);
        }
    }
    launches
}

/// With unified memory, only the file that defines a variable registers its pointer.
pub(super) fn check_unregistered(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    let mut seen = FxHashSet::default();
    for image in &offload.images {
        for (node, symbol) in image.nodes() {
            let Some(variable) =
                symbol.name.strip_suffix(POINTER_SUFFIX).filter(|&variable| seen.insert(variable))
            else {
                continue;
            };
            // If the variable itself is registered, the files disagree on `requires`.
            let is_registered =
                offload.registration(&symbol.name).or(offload.registration(variable)).is_some();
            let has_host = || image.pairs.iter().any(|(_, units)| units.contains(&node.unit));
            let Some((_, definer)) = offload.host_definer(variable).filter(|_| !is_registered && has_host())
            else {
                continue;
            };
            let Some(path) = image.path_to(node, Certainty::Possible, |_| true) else { continue };
            let why = if matches!(definer.get::<Side>(), Side::Neither) {
                "is built without offloading"
            } else {
                "does not register it"
            };
            let message = format!(
                "{} reaches {} through a pointer that nothing sets: {}, which defines it, {why}",
                shown(&path.kernel),
                shown(variable),
                definer.source.origin()
            );
            let finding = Finding::new(message).symbol(variable).help(REGISTER_IT);
            findings.add_in(image.units[path.unit].index, along(finding, path));
        }
    }
}
