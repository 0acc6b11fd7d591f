//! Assembly that names a local symbol which is no longer there.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::watch::Watch;
use crate::analysis::{
    Analysis, FunctionAnalysis, InlineAssemblyCalls, ModuleAssembly, ModuleContext, words,
};
use crate::backend::{Backend, Extract};
use crate::lints::Findings;
use crate::lints::spelling::rust_or;
use crate::llvm::{Function, Linkage, quoted};
use crate::model::{BlameMethod, Finding, Site};

/// Why no symbol of this name will be emitted, though the module had one.
struct Absence {
    fate: String,
    pass: Option<String>,
    help: &'static str,
}

/// The new name of each local symbol that ThinLTO has promoted.
struct PromotedNames;

impl Analysis for PromotedNames {
    type Output<'m> = FxHashMap<String, String>;

    fn run(cx: &ModuleContext) -> FxHashMap<String, String> {
        let emitted =
            cx.module.globals().filter(|global| global.linkage() != Linkage::Private && global.is_emitted());
        let names = emitted.map(|global| global.name()).filter(|name| name.contains(".llvm."));
        names.filter_map(|name| Some((name.split_once(".llvm.")?.0.to_owned(), name.to_string()))).collect()
    }
}

/// What a function leaves undefined. A word may be a mnemonic or a comment, and only the assembler
/// knows which are symbols.
struct UndefinedSymbols;

impl FunctionAnalysis for UndefinedSymbols {
    type Output<'m> = Vec<String>;

    fn run<'m>(cx: &ModuleContext<'m>, function: Function<'m>) -> Vec<String> {
        if let Some(symbols) = cx.assembled_symbols() {
            return symbols.undefined.iter().cloned().collect();
        }
        let mut objects =
            Backend::of(cx).objects(&[Extract::Body(*function)], "the symbols in inline assembly");
        objects.remove(0).map(|object| object.undefined).unwrap_or_default()
    }
}

pub(super) fn check_module(cx: &ModuleContext, findings: &mut Findings) {
    for (name, absence) in absent_words(cx, &cx.module.assembly()) {
        if cx.get::<ModuleAssembly>().undefined.iter().any(|undefined| undefined == name) {
            report(cx, name, absence, Site::default(), findings);
        }
    }
}

pub(super) fn check_inline(cx: &ModuleContext, findings: &mut Findings) {
    // The assembler's table and the list of globals are far shorter than the code.
    let is_harmless = match cx.assembled_symbols() {
        Some(table) => table.undefined.iter().all(|name| absence(cx, name).is_none()),
        None => !has_any_absence(cx),
    };
    if is_harmless {
        return;
    }
    // A macro leaves many statements with one text.
    let mut harmless = FxHashSet::default();
    for &call in cx.get::<InlineAssemblyCalls>() {
        let Some((assembly, function)) = call.inline_assembly().zip(call.function()) else { continue };
        if harmless.contains(&assembly.template) {
            continue;
        }
        let absent = absent_words(cx, &assembly.template);
        if absent.is_empty() {
            harmless.insert(assembly.template.clone());
        }
        for (name, absence) in absent {
            if cx.is_live(*function)
                && cx.get_for::<UndefinedSymbols>(function).iter().any(|undefined| undefined == name)
            {
                report(cx, name, absence, cx.site(call), findings);
            }
        }
    }
}

fn absent_words<'t>(cx: &ModuleContext, text: &'t str) -> Vec<(&'t str, Absence)> {
    let mut names: Vec<_> = words(text).map(|word| cx.triple().unmangled(word)).collect();
    names.sort_unstable();
    names.dedup();
    names.into_iter().filter_map(|name| Some((name, absence(cx, name)?))).collect()
}

fn report(
    cx: &ModuleContext,
    name: &str,
    Absence { fate, pass, help }: Absence,
    site: Site,
    findings: &mut Findings,
) {
    let mut inline = cx.get::<InlineAssemblyCalls>().iter().filter_map(|call| call.inline_assembly());
    if !inline.any(|assembly| assembly.template.contains(&format!("{name}:"))) {
        let kind = if site.function.is_some() { "inline" } else { "module" };
        let message = format!("{kind} assembly refers to {}, which {fate}", quoted(name));
        findings.add(
            Finding::new(message).symbol(name).at(site).blame(pass).blame_by(BlameMethod::Known).help(help),
        );
    }
}

/// False only if [`absence`] has none for any name.
fn has_any_absence(cx: &ModuleContext) -> bool {
    cx.compilation.history.is_some_and(Watch::has_removed_local)
        || cx.module.globals().any(|global| global.linkage() == Linkage::Private && global.has_name())
        || !cx.get::<PromotedNames>().is_empty()
}

fn absence(cx: &ModuleContext, name: &str) -> Option<Absence> {
    const AS_SYM: &str = "pass it to the assembly as a `sym` operand";
    const KEEP: &str = "mark it `__attribute__((used))`, or pass it to the assembly as an operand";
    const EXPORT: &str =
        "give it external linkage and mark it `__attribute__((used))`, so that it keeps its name";
    let help = |in_c| rust_or(cx.language(), AS_SYM, in_c);
    if let Some(global) = cx.module.global(name) {
        let is_private = global.linkage() == Linkage::Private
            && global.symbol_name() != name
            && cx.triple().unmangled(&global.symbol_name()) != name;
        return is_private.then(|| Absence {
            fate: "is private, and so has no symbol of that name".to_owned(),
            pass: None,
            help: "give it internal linkage",
        });
    }
    let pass = cx.remover_of(name);
    let removal =
        cx.compilation.history.and_then(|history| history.removal(name)).filter(|removal| removal.was_local);
    match (removal.map(|removal| removal.renamed_to), cx.get::<PromotedNames>().get(name)) {
        (Some(Some(new)), _) if !new.is_empty() => {
            Some(Absence { fate: format!("has been renamed to `{new}`"), pass, help: help(EXPORT) })
        }
        (Some(_), _) => Some(Absence { fate: "has been deleted".to_owned(), pass, help: help(KEEP) }),
        (None, Some(new)) => {
            Some(Absence { fate: format!("ThinLTO has renamed to `{new}`"), pass, help: help(EXPORT) })
        }
        (None, None) => None,
    }
}
