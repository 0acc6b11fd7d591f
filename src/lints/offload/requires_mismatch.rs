use rustc_hash::FxHashSet;

use super::wording::{at_position, origin};
use crate::facts::Program;
use crate::facts::offload::contract::Unit;
use crate::facts::offload::entry::{Kind, Model};
use crate::facts::offload::host::Host;
use crate::facts::offload::names::{POINTER_SUFFIX, shown};
use crate::lints::Findings;
use crate::report::{Finding, Trace};

lint! {
    /// Files that disagree on `requires unified_shared_memory`.
    ///
    /// OpenMP wants it in all files with device code or in none. Older runtimes abort on a mixture.
    /// LLVM 22's does not notice: it stops copying for the maps of every file, and a `declare
    /// target` variable is a pointer in some files and storage in others.
    ///
    /// ## Example
    ///
    /// `shared.c`:
    /// ```c
    /// #pragma omp requires unified_shared_memory
    /// void clear(int *cell) {
    /// #pragma omp target
    ///   *cell = 0;
    /// }
    /// ```
    /// `plain.c`:
    /// ```c
    /// #pragma omp begin declare target
    /// int budget = 16;
    /// #pragma omp end declare target
    /// ```
    /// ```sh
    /// clang -fopenmp --offload-arch=gfx90a -nogpulib -nogpuinc -c shared.c plain.c
    /// irlint shared.o plain.o
    /// ```
    ///
    /// ## Fix
    ///
    /// Put the directive in a header that every such file includes.
    "offload-requires-mismatch", Error, [Program(check)]
}

const HELP: &str =
    "put `#pragma omp requires unified_shared_memory` in every file with device code, or in none";

fn is_separate(host: &Unit<Host>) -> bool {
    // Flang writes the requirement down only in the main program.
    let would_say = host.half.source_file != "FIRModule"
        || host.facts.symbols.defined.iter().any(|name| name == "_QQmain");
    // Clang 15 and 16 pass it to a call, which machine code does not show.
    let is_legible = host.half.registrations.requires.is_some()
        || !host.facts.symbols.undefined.iter().any(|name| name == "__tgt_register_requires");
    !host.half.registrations.is_unified()
        && would_say
        && is_legible
        && host.half.registrations.entries.iter().any(|entry| entry.model == Model::OpenMp)
}

fn check(program: &Program, findings: &mut Findings) {
    let contract = &program.offload;
    let Some(unified) = contract.hosts.iter().find(|host| host.half.registrations.is_unified()) else {
        return;
    };
    let is_reached_by_pointer = |name: &str| {
        contract.images.iter().any(|image| !image.named(&format!("{name}{POINTER_SUFFIX}")).is_empty())
    };
    let used_as_storage: FxHashSet<_> = contract
        .images
        .iter()
        .flat_map(|image| image.nodes())
        .filter(|(_, symbol)| !symbol.is_defined)
        .map(|(_, symbol)| symbol.name.as_str())
        .collect();
    let mut has_named_variable = false;
    let mut separate: Vec<&Unit<Host>> = Vec::new();
    for host in &contract.hosts {
        let (is_unified, is_separate) = (host.half.registrations.is_unified(), is_separate(host));
        separate.extend(is_separate.then_some(host));
        for entry in &host.half.registrations.entries {
            let (variable, problem) = match (entry.kind, entry.name.strip_suffix(POINTER_SUFFIX)) {
                (Kind::Variable, _) if is_separate && is_reached_by_pointer(&entry.name) => {
                    (entry.name.as_str(), format!("without unified shared memory, but {} requires it, so the device reads it through a null pointer", origin(unified.facts)))
                }
                (Kind::SharedPointer, Some(variable)) if is_unified && used_as_storage.contains(variable) => {
                    (variable, "with unified shared memory, so the device has no storage for it, but a file without uses it there".to_owned())
                }
                _ => continue,
            };
            has_named_variable = true;
            let finding = Finding::new(format!("{} is defined {problem}", shown(variable))).symbol(variable);
            findings.add_in(
                host.index,
                finding.at(at_position(entry.position.as_ref())).trace(Trace::Settled).help(HELP),
            );
        }
    }
    for host in separate.into_iter().filter(|_| !has_named_variable) {
        let message = format!(
            "{} requires unified shared memory, but this file, which has device code too, does not",
            origin(unified.facts)
        );
        findings.add_in(host.index, Finding::new(message).trace(Trace::Settled).help(HELP));
    }
}
