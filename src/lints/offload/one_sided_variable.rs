use rustc_hash::FxHashSet;

use super::wording::{along, at_position, origin};
use crate::facts::Program;
use crate::facts::offload::Half;
use crate::facts::offload::contract::{Contract, Image, Node, is_reserved};
use crate::facts::offload::device::{Certainty, Form};
use crate::facts::offload::entry::Kind;
use crate::facts::offload::names::{self, POINTER_SUFFIX, shown};
use crate::lints::Findings;
use crate::llvm::is_in_c_library;
use crate::report::Finding;

lint! {
    /// A variable or an alias that one side uses, and only the other defines.
    ///
    /// Device code that uses a global which was never declared target leaves it undefined, and the
    /// device link fails. A `device_type(nohost)` variable in a target region does the same to the
    /// host link, through the region's fallback. In a whole program, functions are checked too.
    ///
    /// ## Example
    ///
    /// `drag.c`:
    /// ```c
    /// double drag = 0.5;
    /// #pragma omp begin declare target
    /// double slowed(double speed) { return speed * drag; }
    /// #pragma omp end declare target
    /// void step(double *speed) {
    /// #pragma omp target map(speed[0 : 1])
    ///   *speed = slowed(*speed);
    /// }
    /// ```
    /// ```sh
    /// clang -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -c drag.c
    /// irlint drag.o
    /// ```
    ///
    /// ## Fix
    ///
    /// Declare it target, for both sides, in the file that defines it.
    "offload-one-sided-variable", Error, [Program(check_device_uses), Program(check_host_uses)]
}

fn check_device_uses(program: &Program, findings: &mut Findings) {
    let contract = &program.offload;
    for image in contract
        .images
        .iter()
        .filter(|image| !image.has_form(Form::Unreadable) && !image.has_form(Form::Linked))
    {
        let hosts = image.hosts_of_units();
        let paired: FxHashSet<_> = image.pairs.iter().map(|&(host, _)| contract.hosts[host].index).collect();
        let statics: FxHashSet<_> = hosts
            .iter()
            .flat_map(|(&unit, &host)| {
                contract.hosts[host].half.statics.iter().map(move |name| (unit, name.as_str()))
            })
            .collect();
        let mut seen = FxHashSet::default();
        for (node, symbol) in image.nodes().filter(|(_, symbol)| !symbol.is_defined && !symbol.is_weak) {
            let name = symbol.name.as_str();
            if image.definitions(name).next().is_some() || seen.contains(name) {
                continue;
            }
            // The optimiser may have folded the host's static away, but its name can still tell.
            let is_static =
                statics.contains(&(node.unit, name)) || (names::is_local(name) && !symbol.is_code());
            let definer = if is_static {
                Some("only the host defines it".to_owned())
            } else {
                sole_definer(contract, image, node, &paired)
            };
            let Some(definer) = definer else { continue };
            seen.insert(name);
            let finding = Finding::new(format!("device code for {} uses {}, but {definer}", image.name, shown(name)))
                .symbol(name)
                .help(if pointer_kind(contract, name) == Some(Kind::LinkPointer) { "declare it `link` in this file too" } else { "declare it target in the file that defines it (`__device__` in CUDA and HIP), and compile that file for the device" });
            // A link of IR drops what no kernel reaches before it complains.
            let is_kept = !image.is_gpu()
                && (image.has_form(Form::Object)
                    || image.units[node.unit].facts.source.packing.label.is_none());
            if let Some(path) = image.path_to(node, Certainty::AddressOnly, |_| true) {
                findings.add_in(image.units[path.unit].index, along(finding, path));
            } else if let Some((unit, site)) = image.use_in_code(node).filter(|_| is_kept) {
                findings.add_in(image.units[unit].index, finding.at(site));
            }
        }
    }
}

fn pointer_kind(contract: &Contract, variable: &str) -> Option<Kind> {
    Some(contract.registration(&format!("{variable}{POINTER_SUFFIX}"))?.1.kind)
}

/// Words for the host file that defines the symbol, if no file that is not given can have it for the device.
fn sole_definer(contract: &Contract, image: &Image, node: Node, paired: &FxHashSet<usize>) -> Option<String> {
    let symbol = image.symbol(node);
    let name = symbol.name.as_str();
    let (index, definer) = contract.host_definer(name)?;
    let is_others_finding =
        contract.registration(name).is_some() || pointer_kind(contract, name) == Some(Kind::SharedPointer);
    // The link for a CPU device takes the host's libraries too.
    let is_library =
        !image.is_gpu() && (definer.source.packing.archive_slot.is_some() || definer.symbols.is_shared);
    let has_no_other_half = paired.contains(&index)
        || match &definer.offload {
            Half::Host(host) => {
                !symbol.is_code()
                    && !host.listed.iter().any(|listed| listed == name)
                    && host.transfers.is_some()
            }
            _ => !symbol.is_code() || !image.is_gpu(),
        };
    // A function may have a version for the device in a file or a library of its own.
    let is_settled =
        !symbol.is_code() || (contract.is_whole() && !is_reserved(name) && !is_in_c_library(name));
    (has_no_other_half && is_settled && !is_others_finding && !is_library)
        .then(|| format!("only the host defines it, in {}", origin(definer)))
}

fn check_host_uses(program: &Program, findings: &mut Findings) {
    let contract = &program.offload;
    if contract.images.is_empty() {
        return;
    }
    // A definition counts if its host half is here to show that it has none.
    let hosts: Vec<_> = contract.images.iter().map(Image::hosts_of_units).collect();
    let device_definition = |name: &str| {
        contract.images.iter().zip(&hosts).find_map(|(image, hosts)| {
            Some((image, image.definitions(name).find(|node| hosts.contains_key(&node.unit))?))
        })
    };
    // Any other undefined symbol means another file, which could define these too.
    let Some(unresolved) =
        contract.unresolved().filter(|names| names.iter().all(|name| device_definition(name).is_some()))
    else {
        return;
    };
    let mut unresolved: FxHashSet<_> = unresolved.iter().copied().collect();
    for &(index, facts) in contract.host_side() {
        for name in facts.symbols.undefined.iter().filter(|name| unresolved.remove(name.as_str())) {
            let Some((image, node)) = device_definition(name) else { continue };
            let finding =
                Finding::new(format!("the host uses {}, but only {} defines it", shown(name), image.name))
                    .symbol(name)
                    .at(at_position(image.symbol(node).position.as_ref()))
                    .note("a target region is compiled for the host too, as its fallback")
                    .help("define it for the host as well, without `device_type(nohost)`");
            findings.add_in(index, finding);
        }
    }
}
