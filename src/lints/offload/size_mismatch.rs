use rustc_hash::FxHashSet;

use super::wording::{ONLY_IF_USED, at_position, behind_pointer};
use crate::facts::offload::entry::OffloadKind;
use crate::facts::offload::names::shown;
use crate::link::Program;
use crate::link::offload::NEEDS;
use crate::link::offload::{EntryId, Image, Node, OffloadProgram};
use crate::lints::ProgramFindings;
use crate::model::{Finding, Gap, Level};

lint! {
    /// A variable whose size differs between the host and the device, or between two host files.
    ///
    /// For a GPU, OpenMP's runtime prints `Failed to load symbol`, goes on, and aborts at the first transfer.
    /// For the host device it compares nothing, so an update overwrites the next variable. Of two host
    /// entries the first wins, and a transfer that is longer than the entry is skipped or aborts.
    ///
    /// CUDA compares nothing either. A copy past the device's end returns `cudaErrorInvalidValue`, and any
    /// other goes through. So for CUDA this is a warning, unless an input has such a copy.
    ///
    /// ## Example
    ///
    /// `weights.c`:
    /// ```c
    /// #ifdef __AMDGCN__
    /// typedef float real;
    /// #else
    /// typedef double real;
    /// #endif
    /// #pragma omp begin declare target
    /// real weights[6];
    /// #pragma omp end declare target
    /// ```
    /// ```sh
    /// clang -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -c weights.c
    /// irlint weights.o
    /// ```
    /// ```text
    /// weights.o(gfx90a): error: `weights` is 48 bytes on the host, 24 on gfx90a [offload-size-mismatch]
    ///  |
    ///  = help: give it a type and a length that do not depend on the target or on a macro that only one side has, and rebuild both sides
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// On a GPU, OpenMP's runtime prints this as the program starts, though the symbol is there:
    /// ```text
    /// Failed to load symbol weights
    /// ```
    ///
    /// ## Fix
    ///
    /// Declare the variable once, in a header, with a type and a length that do not depend on the
    /// target.
    ///
    /// ```diff
    /// -#ifdef __AMDGCN__
    /// -typedef float real;
    /// -#else
    ///  typedef double real;
    /// -#endif
    /// ```
    ///
    /// ## Sources
    ///
    /// - [Clang, Offloading Design & Internals](https://clang.llvm.org/docs/OffloadingDesign.html)
    /// - [`omptarget.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/offload/src/omptarget.cpp), which prints the message
    "offload-size-mismatch", Error, [Offload(NEEDS, check_images), Offload(NEEDS, check_hosts), Offload(NEEDS, check_transfers)]
}

const ONE_DECLARATION: &str =
    "give it the same size in every file, best by one declaration in a header or a module";

const SAME_TYPE: &str = "give it a type and a length that do not depend on the target or on a macro \
                         that only one side has, and rebuild both sides";

fn check_images(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    for image in &offload.images {
        for unit in image.units.iter().filter(|unit| unit.side.is_padded) {
            findings.gap_in(
                unit.index,
                Gap::input("the sizes of device variables", "the address sanitizer has padded them"),
            );
        }
        let mut seen = FxHashSet::default();
        for (host, units) in &image.pairs {
            for (id, entry) in offload.entries_in(image, *host) {
                let host = offload.hosts[*host].side;
                let Some(size) = entry.size else { continue };
                // Where OpenMP hosts disagree, that is the finding.
                let first = offload.registration(&entry.name).and_then(|(_, first)| first.size);
                if entry.model == OffloadKind::OpenMp && !(first == Some(size) && seen.insert(&entry.name)) {
                    continue;
                }
                let Some((node, other)) = other_size(image, &entry.storage(), size, units) else { continue };
                let symbol = behind_pointer(&entry.name, Some(host));
                let finding = Finding::new(format!(
                    "{} is {size} bytes on the host, {other} on {}",
                    shown(symbol),
                    image.name
                ))
                .symbol(symbol)
                .at(at_position(image.symbol(node).position.as_ref().or(entry.position.as_ref())))
                .help(SAME_TYPE);
                let finding =
                    if entry.model == OffloadKind::Cuda { for_cuda(offload, id, finding) } else { finding };
                // The compile has given that warning.
                if finding.level == Level::Error || !program.follows_compiles() {
                    findings.add_in(image.units[node.unit].index, finding);
                }
            }
        }
    }
}

fn for_cuda(offload: &OffloadProgram, id: EntryId, finding: Finding) -> Finding {
    let largest = offload.device_symbols(id).filter_map(|(image, node)| image.symbol(node).size).max();
    match offload.symbol_calls().find(|&(_, call, named)| named == id && call.end() > largest) {
        Some((_, call, _)) => finding
            .note(format!("`{}` copies past the device's end, and fails", call.function))
            .related(call.origin.site.position.clone(), "the copy"),
        None if offload.is_used(id) => {
            finding.uncertain().note("CUDA compares nothing, but refuses a copy past the device's end")
        }
        None => finding.uncertain().note(ONLY_IF_USED),
    }
}

/// The definition that the host's entry will meet, if its size is not the expected one.
fn other_size(image: &Image, name: &str, expected: u64, own_units: &[usize]) -> Option<(Node, u64)> {
    let node = image.look_up(name, own_units)?;
    let size = image.symbol(node).size.filter(|_| !image.units[node.unit].side.is_padded)?;
    // Where common blocks differ from file to file, so do the hosts' entries, and that is the finding.
    let is_among_commons = image.symbol(node).is_common
        && image.definitions(name).any(|other| image.symbol(other).size == Some(expected));
    (size != expected && !is_among_commons).then_some((node, size))
}

fn check_hosts(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    for host in &offload.hosts {
        for entry in host.side.registrations.entries.iter().filter(|entry| entry.model == OffloadKind::OpenMp)
        {
            let Some((other, first)) = offload.registration(&entry.name) else { continue };
            let Some((size, first_size)) =
                entry.size.zip(first.size).filter(|(size, first_size)| size != first_size)
            else {
                continue;
            };
            let message = format!(
                "{} is {size} bytes in this file, {first_size} in {}",
                shown(&entry.name),
                offload.hosts[other].facts.source.origin()
            );
            findings.add_in(
                host.index,
                Finding::new(message)
                    .symbol(&entry.name)
                    .at(at_position(entry.position.as_ref()))
                    .help(ONE_DECLARATION),
            );
        }
    }
}

fn check_transfers(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    for host in &offload.hosts {
        // A size that the file registers itself is compared as that.
        let own: FxHashSet<_> = host.side.registrations.entries.iter().map(|entry| &entry.name).collect();
        for transfer in host.side.transfers.iter().flatten().filter(|transfer| !transfer.is_static) {
            let Some((definer, entry)) = offload
                .registration(&transfer.variable)
                .filter(|(_, entry)| entry.model == OffloadKind::OpenMp)
            else {
                continue;
            };
            let Some((end, size)) = transfer.end.zip(entry.size).filter(|(end, size)| end > size) else {
                continue;
            };
            let definer = offload.hosts[definer];
            if definer.index == host.index || !own.contains(&transfer.variable) {
                let message = format!(
                    "a transfer of {} ends at byte {end}, but {} registers {size} bytes",
                    shown(&transfer.variable),
                    definer.facts.source.origin()
                );
                findings.add_in(
                    host.index,
                    Finding::new(message)
                        .symbol(&transfer.variable)
                        .at(transfer.site.clone())
                        .help(ONE_DECLARATION),
                );
            }
        }
    }
}
