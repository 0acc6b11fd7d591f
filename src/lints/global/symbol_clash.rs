use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::ModuleContext;
use crate::analysis::labels;
use crate::backend::{Backend, Extract};
use crate::lints::Findings;
use crate::llvm::quoted;
use crate::llvm::{Global, Linkage, Topic};
use crate::model::Finding;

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
    /// clang --target=arm64-apple-macosx13 -g -c -emit-llvm level.c
    /// irlint level.bc
    /// ```
    /// ```text
    /// level.c:2: error: `log_level` and `_log_level` both become the symbol `_log_level` [global-symbol-clash]
    ///   |
    /// 2 | int legacy_level __asm__("_log_level") = 2;
    ///   | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
    ///   |
    ///   = note: in level.bc
    ///   = help: rename one of them, or make it a declaration
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc -filetype=obj level.bc
    /// ```
    /// ```text
    /// symbol '_log_level' is already defined
    /// ```
    ///
    /// ## Fix
    ///
    /// Rename one, or make it a declaration or an alias of the other.
    ///
    /// ```diff
    /// -int legacy_level __asm__("_log_level") = 2;
    /// +int legacy_level = 2;
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Identifiers](https://llvm.org/docs/LangRef.html#identifiers)
    "global-symbol-clash", Error, [Cause(check), Cause(check_assembly), Final(check_sections)]
}

const HELP: &str = "rename one of them, or make it a declaration";

fn check(cx: &ModuleContext, findings: &mut Findings) {
    // Only a name that bypasses the mangling, or imitates it, can meet another.
    let is_odd = |global: Global| {
        let name = global.name();
        name.starts_with(['\u{1}', 'L', 'l']) && (name.starts_with('\u{1}') || cx.triple().format != "elf")
            || name.starts_with(".L")
            || name.starts_with("__unnamed_")
            || (cx.triple().format == "coff" && name.contains('@') && !name.starts_with('?'))
    };
    if !cx.module.globals().any(|global| global.is_emitted() && is_odd(global)) {
        return;
    }
    let mut owners = FxHashMap::default();
    for global in cx.module.globals().filter(|&global| global.has_name() && cx.is_live(global)) {
        let Some(other) = owners.insert(global.symbol_name(), global) else { continue };
        let (plain, labelled) =
            if global.name().starts_with('\u{1}') { (other, global) } else { (global, other) };
        if is_rejected(cx, vec![other, global], false) {
            let message = format!(
                "{} and {} both become the symbol `{}`",
                quoted(&plain.name()),
                quoted(&labelled.name()),
                global.symbol_name()
            );
            findings.add(
                Finding::new(message)
                    .symbol(plain.name())
                    .at(cx.site_of(labelled))
                    .fails_in([plain.name(), labelled.name()])
                    .help(HELP),
            );
        }
    }
}

fn check_assembly(cx: &ModuleContext, findings: &mut Findings) {
    let text = cx.module.assembly();
    for label in labels(&text) {
        let global = cx.module.global(cx.triple().unmangled(label));
        if let Some(global) =
            global.filter(|&global| cx.is_live(global) && is_rejected(cx, vec![global], true))
        {
            let message =
                format!("{} is defined both in the IR and in module assembly", quoted(&global.name()));
            findings.add(
                Finding::new(message)
                    .symbol(global.name())
                    .at(cx.site_of(global))
                    .fails_in([global.name()])
                    .help(HELP),
            );
        }
    }
}

fn check_sections(cx: &ModuleContext, findings: &mut Findings) {
    if cx.triple().format != "elf" {
        return;
    }
    let mut seen = FxHashSet::default();
    for member in cx.module.globals() {
        let section = member.section();
        let namesake = (!section.is_empty()).then(|| cx.module.global(&section)).flatten();
        let Some(namesake) = namesake.filter(|&global| cx.is_live(global) && cx.is_live(member)) else {
            continue;
        };
        // The assembler's answer depends on which it meets first.
        let in_order = || cx.module.globals().filter(|global| [member, namesake].contains(global)).collect();
        if seen.insert(namesake) && is_rejected(cx, in_order(), false) {
            findings.add(
                Finding::new(format!(
                    "{} has the name of a section, which is a symbol too",
                    quoted(&namesake.name())
                ))
                .symbol(namesake.name())
                .at(cx.site_of(namesake))
                .note(format!("{} is in that section", quoted(&member.name())))
                .fails_in([namesake.name(), member.name()])
                .help("rename the section, for example with a leading dot"),
            );
        }
    }
}

fn is_rejected<'m>(cx: &ModuleContext<'m>, mut globals: Vec<Global<'m>>, with_assembly: bool) -> bool {
    // A link may yet drop one that is local.
    if !cx.is_final() && globals.iter().any(|global| global.linkage() != Linkage::External) {
        return false;
    }
    let aliasees: Vec<_> = globals
        .iter()
        .filter_map(|global| global.object())
        .filter(|object| !globals.contains(object))
        .collect();
    globals.extend(aliasees);
    globals.dedup();
    let extract = Extract::Definitions { globals, with_assembly };
    Backend::of(cx).rejection_if(extract, |reason| reason.mentions(Topic::Redefinition)).is_some()
}
