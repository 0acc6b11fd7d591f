//! Variables that the host transfers, but whose device copy the runtime was never told of.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::offload::device::{Certainty, CodeForm, SymbolKind};
use crate::facts::offload::host::{Purpose, Transfer};
use crate::facts::offload::names::{POINTER_SUFFIX, shown};
use crate::link::Program;
use crate::link::offload::{Image, OffloadProgram};
use crate::lints::ProgramFindings;
use crate::model::Finding;

pub fn check(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    let listed_by_any: FxHashSet<_> = offload.hosts.iter().flat_map(|host| &host.side.listed).collect();
    let sides: Vec<FxHashMap<_, _>> = offload
        .images
        .iter()
        .map(|image| image.pairs.iter().map(|(host, units)| (*host, &units[..])).collect())
        .collect();
    let mut seen = FxHashSet::default();
    for (place, host) in offload.hosts.iter().enumerate() {
        let listed_here: FxHashSet<_> = host.side.listed.iter().collect();
        for transfer in host.side.transfers.iter().flatten() {
            let name = &transfer.variable;
            let is_declared = if transfer.is_static { &listed_here } else { &listed_by_any }.contains(name);
            // A plain map of a `declare target` variable copies nothing anyway.
            let is_meant = !is_declared || transfer.purpose != Purpose::MapChanged;
            let is_unregistered = transfer.is_static
                || (offload.registration(name).is_none() && offload.host_definer(name).is_some());
            if !is_meant || !is_unregistered || !seen.insert((name, transfer.is_static.then_some(place))) {
                continue;
            }
            let own_sides = offload
                .images
                .iter()
                .zip(&sides)
                .map(|(image, sides)| (image, sides.get(&place).copied().unwrap_or_default()));
            let use_of_copy = own_sides
                .into_iter()
                .find_map(|(image, units)| use_of_copy(image, units, transfer, is_declared));
            // With no device code to look at, the directive shows that the device has a copy.
            if use_of_copy.is_some() || (is_declared && offload.images.is_empty()) {
                let finding = finding(offload, transfer, is_declared);
                findings.add_in(host.index, use_of_copy.into_iter().fold(finding, Finding::note));
            }
        }
    }
}

/// A note on the device code that uses a copy of its own, if any does.
fn use_of_copy(image: &Image, own_units: &[usize], transfer: &Transfer, is_declared: bool) -> Option<String> {
    let name = &transfer.variable;
    let own = own_units.iter().find_map(|&unit| image.named_in(name, unit));
    let copy = if transfer.is_static { own } else { image.definitions(name).next() }?;
    if image.symbol(copy).kind != SymbolKind::Variable || !image.symbol(copy).is_defined {
        return None;
    }
    if let Some(path) = image.path_to(copy, Certainty::Possible, |_| true) {
        return Some(path.note().unwrap_or_else(|| format!("{} uses that copy", shown(&path.kernel))));
    }
    // Machine code refers to a static by its section, so its users do not show.
    let is_opaque = transfer.is_static && image.units[copy.unit].side.form != CodeForm::Ir;
    let user = image.use_in_code(copy).and_then(|(_, site)| site.function).map(|function| shown(&function));
    let user = user.or(is_opaque.then(|| format!("the code for {}", image.name))).filter(|_| is_declared)?;
    Some(format!("{user} uses that copy"))
}

fn finding(offload: &OffloadProgram, transfer: &Transfer, is_declared: bool) -> Finding {
    let name = &transfer.variable;
    let help = match (is_declared, transfer.is_static) {
        (true, true) => "give it external linkage: a static variable gets no entry",
        (true, false) => "give it default visibility where it is defined: a hidden variable gets no entry",
        _ if offload.registration(&format!("{name}{POINTER_SUFFIX}")).is_some() => {
            "declare it target without `link`, and send it with `target update`"
        }
        _ => "declare it target where it is defined, and send it with `target update`",
    };
    let action = if transfer.purpose == Purpose::Attach {
        format!("maps what {} points to", shown(name))
    } else {
        format!("transfers {}", shown(name))
    };
    Finding::new(format!("the host {action}, but never registers it, so the device's copy is left as it is"))
        .symbol(name)
        .at(transfer.site.clone())
        .help(help)
}
