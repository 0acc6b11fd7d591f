use rustc_hash::{FxHashMap, FxHashSet};

use crate::backend::Piece;
use crate::lints::Findings;
use crate::llvm::{Global, Linkage};
use crate::report::{Finding, quoted};
use crate::subject::Subject;

lint! {
    /// Two globals that become one symbol.
    ///
    /// Names are distinct in the IR, but the object format adds prefixes and suffixes, and an
    /// assembly label bypasses them. Module assembly can define a global's name too, and so does
    /// an ELF section of that name. The assembler then rejects the second definition, and says
    /// nothing of where it came from.
    ///
    /// ## Example
    ///
    /// `level.c`:
    /// ```c
    /// int log_level = 1;
    /// int legacy_level __asm__("_log_level") = 2;
    /// ```
    /// ```sh
    /// clang --target=arm64-apple-macosx13 -c -emit-llvm level.c
    /// irlint level.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Rename one, or make it a declaration or an alias of the other.
    "global-symbol-clash", Error, [Module(check), Module(check_assembly), Module(check_sections)]
}

const HELP: &str = "rename one of them, or make it a declaration";

fn check(subject: &Subject, findings: &mut Findings) {
    // Only a name that bypasses the mangling, or imitates it, can meet another.
    let is_odd = |global: Global| {
        let name = global.name();
        name.starts_with(['\u{1}', 'L', 'l'])
            && (name.starts_with('\u{1}') || subject.triple().format != "elf")
            || name.starts_with(".L")
            || name.starts_with("__unnamed_")
            || (subject.triple().format == "coff" && name.contains('@') && !name.starts_with('?'))
    };
    if !subject.module.globals().any(|global| is_odd(global) && global.is_emitted()) {
        return;
    }
    let mut owners = FxHashMap::default();
    for global in
        subject.module.globals().filter(|&global| !global.name().is_empty() && subject.is_live(global))
    {
        let Some(other) = owners.insert(global.symbol_name(), global) else { continue };
        let (plain, labelled) =
            if global.name().starts_with('\u{1}') { (other, global) } else { (global, other) };
        if is_rejected(subject, vec![other, global], false) {
            let message = format!(
                "{} and {} both become the symbol `{}`",
                quoted(&plain.name()),
                quoted(&labelled.name()),
                global.symbol_name()
            );
            findings.add(
                Finding::new(message)
                    .symbol(plain.name())
                    .at(subject.site_of(labelled))
                    .fails_in([plain.name(), labelled.name()])
                    .help(HELP),
            );
        }
    }
}

fn check_assembly(subject: &Subject, findings: &mut Findings) {
    let text = subject.module.assembly();
    for label in crate::lints::backend::labels(&text) {
        let global = subject.module.global(subject.triple().unmangled(label));
        if let Some(global) =
            global.filter(|&global| subject.is_live(global) && is_rejected(subject, vec![global], true))
        {
            let message =
                format!("{} is defined both in the IR and in module assembly", quoted(&global.name()));
            findings.add(
                Finding::new(message)
                    .symbol(global.name())
                    .at(subject.site_of(global))
                    .fails_in([global.name()])
                    .help(HELP),
            );
        }
    }
}

fn check_sections(subject: &Subject, findings: &mut Findings) {
    if subject.triple().format != "elf" || !subject.is_final() {
        return;
    }
    let mut seen = FxHashSet::default();
    for member in subject.module.globals() {
        let section = member.section();
        let namesake = (!section.is_empty()).then(|| subject.module.global(&section)).flatten();
        let Some(namesake) = namesake.filter(|&global| subject.is_live(global) && subject.is_live(member))
        else {
            continue;
        };
        // The assembler's answer depends on which it meets first.
        let in_order =
            || subject.module.globals().filter(|global| [member, namesake].contains(global)).collect();
        if seen.insert(namesake) && is_rejected(subject, in_order(), false) {
            findings.add(
                Finding::new(format!(
                    "{} has the name of a section, which is a symbol too",
                    quoted(&namesake.name())
                ))
                .symbol(namesake.name())
                .at(subject.site_of(namesake))
                .note(format!("{} is in that section", quoted(&member.name())))
                .fails_in([namesake.name(), member.name()])
                .help("rename the section, for example with a leading dot"),
            );
        }
    }
}

fn is_rejected<'m>(subject: &Subject<'m>, mut globals: Vec<Global<'m>>, with_assembly: bool) -> bool {
    // A link may yet drop one that is local.
    if !subject.is_final() && globals.iter().any(|global| global.linkage() != Linkage::External) {
        return false;
    }
    let aliasees: Vec<_> = globals
        .iter()
        .filter_map(|global| global.object())
        .filter(|object| !globals.contains(object))
        .collect();
    globals.extend(aliasees);
    globals.dedup();
    let outcome = subject.backend.compile_one(Piece::Definitions { globals, with_assembly });
    outcome.rejection().is_some_and(|reason| {
        ["already defined", "multiple times", "redefinition", "protected alias", "changed binding"]
            .iter()
            .any(|words| reason.contains(words))
    })
}
