use super::wording::at_position;
use crate::facts::Symbols;
use crate::facts::offload::entry::{Entry, EntryKind, OffloadKind};
use crate::facts::offload::host::Host;
use crate::facts::offload::names::{FLANG_SOURCE_FILE, POINTER_SUFFIX, shown};
use crate::link::Program;
use crate::link::offload::NEEDS;
use crate::link::offload::{OffloadProgram, SideOf};
use crate::lints::ProgramFindings;
use crate::model::{BlameMethod, Finding, Gap};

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
    /// ```text
    /// plain.o: error: shared.o requires unified shared memory, but this file, which has device code too, does not [offload-requires-mismatch]
    ///  |
    ///  = help: put `#pragma omp requires unified_shared_memory` in every file with device code, or in none
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// LLVM 22's runtime prints nothing, and the program gets wrong results or crashes.
    ///
    /// ## Fix
    ///
    /// Put the directive in a header that every such file includes.
    ///
    /// ```diff
    /// +#pragma omp requires unified_shared_memory
    ///  #pragma omp begin declare target
    /// ```
    ///
    /// ## Sources
    ///
    /// - [OpenMP 5.2, Device Data Environments](https://www.openmp.org/spec-html/5.2/openmpsu10.html)
    "offload-requires-mismatch", Error, [Offload(NEEDS, check)]
}

const HELP: &str =
    "put `#pragma omp requires unified_shared_memory` in every file with device code, or in none";

fn check(program: &Program, findings: &mut ProgramFindings) {
    let offload = program.offload();
    let mut has_named_variable = false;
    for host in &offload.hosts {
        for entry in &host.side.registrations.entries {
            let Some((variable, problem)) = clash(offload, entry) else { continue };
            has_named_variable = true;
            let finding = Finding::new(format!("{} is defined {problem}", shown(variable))).symbol(variable);
            findings.add_in(
                host.index,
                finding.at(at_position(entry.position.as_ref())).blame_by(BlameMethod::Known).help(HELP),
            );
        }
    }
    let unified = offload.hosts.iter().find(|host| host.side.registrations.is_unified());
    let Some(unified) = unified.filter(|_| !has_named_variable) else { return };
    if unified.facts.get::<Symbols>().is_shared {
        check_linked(unified, findings);
    }
    for host in offload.hosts.iter().filter(|host| has_separate_memory(host)) {
        let message = format!(
            "{} requires unified shared memory, but this file, which has device code too, does not",
            unified.facts.source.origin()
        );
        findings.add_in(host.index, Finding::new(message).blame_by(BlameMethod::Known).help(HELP));
    }
}

/// A link joins the entries of all files, but a file with unified memory registers only pointers.
fn check_linked(host: &SideOf<Host>, findings: &mut ProgramFindings) {
    let is_plain = |entry: &&Entry| (entry.model, entry.kind) == (OffloadKind::OpenMp, EntryKind::Variable);
    let Some(entry) = host.side.registrations.entries.iter().find(is_plain) else {
        let gap = Gap::input(
            "that every file requires unified shared memory",
            "a linked file does not show which do",
        );
        return findings.gap_in(host.index, gap.cure("give irlint the objects"));
    };
    let message = format!(
        "some file requires unified shared memory, but the one that defines {} does not",
        shown(&entry.name)
    );
    findings.add_in(
        host.index,
        Finding::new(message).symbol(&entry.name).blame_by(BlameMethod::Known).help(HELP),
    );
}

/// The entry's variable and what goes wrong, if device code expects it in the other form.
fn clash<'a>(offload: &OffloadProgram, entry: &'a Entry) -> Option<(&'a str, String)> {
    let user = |name: &str, is_defined: bool| {
        offload.images.iter().find_map(|image| {
            let node = *image
                .named(name)
                .first()
                .filter(|_| image.named(name).iter().any(|&it| image.symbol(it).is_defined) == is_defined)?;
            let origin = |unit: usize| image.units[unit].facts.source.origin();
            // A linked image does not show which of its files brought the symbol in.
            match image.units[node.unit].side.has_references {
                true => Some(origin(image.use_in_code(node).filter(|_| !image.symbol(node).is_local())?.0)),
                false => Some(format!("another file of {}", origin(node.unit))),
            }
        })
    };
    match entry.kind {
        EntryKind::Variable if entry.model == OffloadKind::OpenMp => {
            let pointer = format!("{}{POINTER_SUFFIX}", entry.name);
            let user = user(&pointer, true).filter(|_| offload.registration(&pointer).is_none())?;
            Some((
                &entry.name,
                format!("without unified shared memory, but {user} requires it, and so finds a null pointer"),
            ))
        }
        EntryKind::SharedPointer => {
            let variable = entry.name.strip_suffix(POINTER_SUFFIX)?;
            let user = user(variable, false)?;
            Some((
                variable,
                format!(
                    "with unified shared memory, so the device has no storage for it, but {user} expects some"
                ),
            ))
        }
        _ => None,
    }
}

fn has_separate_memory(host: &SideOf<Host>) -> bool {
    let (registrations, symbols) = (&host.side.registrations, &host.facts.get::<Symbols>());
    if registrations.requires.is_some() {
        return !registrations.is_unified();
    }
    // Flang writes the requirement down only in the main program.
    let would_say =
        host.side.source_file != FLANG_SOURCE_FILE || symbols.defined.iter().any(|name| name == "_QQmain");
    // Clang 15 and 16 pass it to a call, which machine code does not show.
    let is_legible = !symbols.undefined.iter().any(|name| name == "__tgt_register_requires");
    would_say && is_legible && registrations.entries.iter().any(|entry| entry.model == OffloadKind::OpenMp)
}
