//! Variables that are one on the host, but of which a device file has a copy of its own.

use rustc_hash::FxHashSet;

use crate::facts::Program;
use crate::facts::offload::device::SymbolKind;
use crate::facts::offload::entry::Kind;
use crate::facts::offload::names::{self, shown};
use crate::lints::Findings;
use crate::lints::offload::wording::origin;
use crate::report::Finding;

pub fn check(program: &Program, findings: &mut Findings) {
    let contract = &program.offload;
    let transferred: FxHashSet<_> = contract
        .hosts
        .iter()
        .flat_map(|host| host.half.transfers.iter().flatten())
        .map(|transfer| &transfer.variable)
        .collect();
    let hides_transfers = contract.hosts.iter().any(|host| host.half.transfers.is_none());
    for image in &contract.images {
        let hosts = image.hosts_of_units();
        for (copy, symbol) in
            image.nodes().filter(|(_, symbol)| symbol.is_local() && symbol.kind == SymbolKind::Variable)
        {
            let name = &symbol.name;
            let Some((registrar, _)) =
                contract.registration(name).filter(|(_, entry)| entry.kind == Kind::Variable)
            else {
                continue;
            };
            let host = hosts.get(&copy.unit).copied();
            // A static that merely has the same name is a static in the host half too.
            let is_shared_on_host =
                host.is_some_and(|host| contract.hosts[host].facts.symbols.undefined.contains(name));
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
                origin(contract.hosts[registrar].facts)
            );
            let finding = Finding::new(message).symbol(name).at(site).help(
                "make it an external declaration in this file's device half, by declaring it target here too",
            );
            findings.add_in(image.units[unit].index, finding);
        }
    }
}
