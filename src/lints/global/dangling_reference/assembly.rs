//! Assembly that names a local symbol which is no longer there.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::backend::Piece;
use crate::lints::Findings;
use crate::llvm::Linkage;
use crate::report::{Finding, Site, Trace, quoted};
use crate::subject::Subject;

/// Why no symbol of this name will be emitted, though the module had one.
struct Absence {
    fate: String,
    pass: Option<String>,
    help: &'static str,
}

pub fn check(subject: &Subject, findings: &mut Findings) {
    let (module_text, inline) = (subject.module.assembly(), subject.inline_assembly());
    if module_text.is_empty() && inline.is_empty() {
        return;
    }
    let promoted: FxHashMap<_, _> = subject
        .module
        .globals()
        .filter(|global| global.is_emitted())
        .filter_map(|global| {
            Some((global.name().split_once(".llvm.")?.0.to_owned(), global.name().into_owned()))
        })
        .collect();
    let mut absences = FxHashMap::default();
    let mut mentions_absent = |text: &str| {
        let names = words(text).map(|word| subject.triple().unmangled(word));
        let absent = names.filter(|&name| {
            absences.entry(name.to_owned()).or_insert_with(|| absence(subject, &promoted, name)).is_some()
        });
        absent.count() > 0
    };
    // A word may be a mnemonic or a comment: only the assembler knows which are symbols.
    let mut references = Vec::new();
    if mentions_absent(&module_text) {
        references
            .extend(subject.assembly_symbols().undefined.iter().map(|name| (name.clone(), Site::default())));
    }
    let mut compiled = FxHashMap::default();
    for &call in inline {
        let Some((function, assembly)) = call.function().zip(call.inline_assembly()) else { continue };
        if mentions_absent(&assembly.template) && subject.is_live(*function) {
            let outcome = compiled
                .entry(function)
                .or_insert_with(|| subject.backend.compile_one(Piece::Body(*function)));
            let named: FxHashSet<_> =
                words(&assembly.template).map(|word| subject.triple().unmangled(word)).collect();
            references.extend(
                outcome
                    .undefined()
                    .iter()
                    .filter(|name| named.contains(name.as_str()))
                    .map(|name| (name.clone(), subject.site(call))),
            );
        }
    }
    let is_label_elsewhere = |name: &str| {
        inline
            .iter()
            .filter_map(|call| call.inline_assembly())
            .any(|assembly| assembly.template.contains(&format!("{name}:")))
    };
    for (name, site) in references {
        if let Some(Some(Absence { fate, pass, help })) =
            absences.get(&name).filter(|_| !is_label_elsewhere(&name))
        {
            let kind = if site.function.is_some() { "inline" } else { "module" };
            let message = format!("{kind} assembly refers to {}, which {fate}", quoted(&name));
            findings.add(
                Finding::new(message)
                    .symbol(name)
                    .at(site)
                    .blame(pass.clone())
                    .trace(Trace::Settled)
                    .help(*help),
            );
        }
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '.'))).filter(|word| !word.is_empty())
}

fn absence(subject: &Subject, promoted: &FxHashMap<String, String>, name: &str) -> Option<Absence> {
    const KEEP: &str = "mark it `__attribute__((used))`, or pass it to the assembly as an operand";
    const EXPORT: &str =
        "give it external linkage and mark it `__attribute__((used))`, so that it keeps its name";
    if let Some(global) = subject.module.global(name) {
        let is_private = global.linkage() == Linkage::Private
            && global.symbol_name() != name
            && subject.triple().unmangled(&global.symbol_name()) != name;
        return is_private.then(|| Absence {
            fate: "is private, and so has no symbol of that name".to_owned(),
            pass: None,
            help: "give it internal linkage",
        });
    }
    let pass = subject.remover_of(name);
    let loss = subject.setting.history.and_then(|history| history.loss(name)).filter(|loss| loss.was_local);
    match (loss.map(|loss| loss.renamed_to), promoted.get(name)) {
        (Some(Some(new)), _) if !new.is_empty() => {
            Some(Absence { fate: format!("has been renamed to `{new}`"), pass, help: EXPORT })
        }
        (Some(_), _) => Some(Absence { fate: "has been deleted".to_owned(), pass, help: KEEP }),
        (None, Some(new)) => {
            Some(Absence { fate: format!("ThinLTO has renamed to `{new}`"), pass, help: EXPORT })
        }
        (None, None) => None,
    }
}
