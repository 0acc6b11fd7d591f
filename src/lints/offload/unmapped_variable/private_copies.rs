//! Variables that are one on the host, but of which a device file has a copy of its own.

use rustc_hash::FxHashSet;

use crate::facts::Symbols;
use crate::facts::offload::device::SymbolKind;
use crate::facts::offload::entry::EntryKind;
use crate::facts::offload::names::{self, shown};
use crate::link::Program;
use crate::lints::ProgramFindings;
use crate::model::Finding;

pub fn check(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    let transferred: FxHashSet<_> = offload
        .hosts
        .iter()
        .flat_map(|host| host.side.transfers.iter().flatten())
        .map(|transfer| &transfer.variable)
        .collect();
    let hides_transfers = offload.hosts.iter().any(|host| host.side.transfers.is_none());
    for image in &offload.images {
        let hosts = image.hosts_of_units();
        for (copy, symbol) in
            image.nodes().filter(|(_, symbol)| symbol.is_local() && symbol.kind == SymbolKind::Variable)
        {
            let name = &symbol.name;
            let Some((registrar, _)) =
                offload.registration(name).filter(|(_, entry)| entry.kind == EntryKind::Variable)
            else {
                continue;
            };
            let host = hosts.get(&copy.unit).copied();
            // A static that merely has the same name is a static in the host side too.
            let is_shared_on_host =
                host.is_some_and(|host| offload.hosts[host].facts.get::<Symbols>().undefined.contains(name));
            let shared = image.definitions(name).next();
            let may_differ = symbol.is_uninitialized
                || hides_transfers
                || transferred.contains(name)
                || shared.and_then(|shared| image.use_in_code(shared)).is_some();
            if host == Some(registrar)
                || !(is_shared_on_host || names::is_module_variable(name))
                || !may_differ
            {
                continue;
            }
            let Some((unit, site)) = image.use_in_code(copy) else { continue };
            let message = format!(
                "this file has a private copy of {} on {}, so it never sees the one that {} registers",
                shown(name),
                image.name,
                offload.hosts[registrar].facts.source.origin()
            );
            let finding = Finding::new(message).symbol(name).at(site).help(
                "make it an external declaration in this file's device side, by declaring it target here too",
            );
            findings.add_in(image.units[unit].index, finding);
        }
    }
}
