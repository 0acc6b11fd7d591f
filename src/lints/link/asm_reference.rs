use std::cell::LazyCell;

use rustc_hash::FxHashSet;

use super::assembly_texts;
use crate::analysis::{BuildOptions, MergeRecord, ModuleAssembly, ModuleContext, holders, words};
use crate::backend::{Backend, Extract};
use crate::facts::{LtoUnit, Need, Side, Symbols, used_statics};
use crate::link::Program;
use crate::lints::drop_repeats;
use crate::lints::spelling::keep;
use crate::lints::{Findings, ProgramFindings};
use crate::llvm::{Global, Instruction, quoted};
use crate::model::{BlameMethod, Finding, Site};

lint! {
    /// A symbol that only assembly names, and that LTO drops, hides or renames.
    ///
    /// The linker decides what LTO must keep before it has seen the assembly inside functions. So a program
    /// that links without LTO fails to link with it, or silently calls the wrong code.
    ///
    /// - A definition that nothing else needs is made local, and then inlined or deleted. The link fails.
    /// - A bitcode member of an archive is not extracted in time, and so is never compiled.
    /// - Full LTO renames a `static` whose name another file has too, even one marked `used`. The assembly
    ///   keeps the old name, and so silently gets the other file's symbol.
    ///
    /// The first two need `--passes='lto<O2>'` or `'thinlto<O2>'`, and the whole program. They are
    /// warnings, because an option or a script of the linker may keep the symbol, unless a real link has
    /// failed. A `static` that a pass deletes is reported by `global-dangling-reference`.
    ///
    /// ## Example
    ///
    /// `sched.c`:
    /// ```c
    /// int must_switch(void) { return 1; }
    /// ```
    /// `trap.c`:
    /// ```c
    /// __attribute__((naked)) void trap_exit(void) { __asm__("jmp must_switch"); }
    /// void _start(void) { trap_exit(); }
    /// ```
    /// ```sh
    /// clang --target=x86_64-linux-gnu -g -O2 -flto -c sched.c trap.c
    /// irlint --passes='lto<O2>' sched.o trap.o
    /// ```
    /// ```text
    /// trap.c:1:47: warning: assembly refers to `must_switch`, which LTO drops [link-asm-reference]
    ///   |
    /// 1 | __attribute__((naked)) void trap_exit(void) { __asm__("jmp must_switch"); }
    ///   |                                               ^^^^^^^
    ///   |
    ///   = note: in `trap_exit`, in trap.o
    ///   = note: sched.o defines it, but the linker sees no use that would keep it
    ///   = note: caused by the pass `globaldce`
    ///   = help: mark its definition `__attribute__((used))`, or pass it to the assembly as an operand
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// ld.lld sched.o trap.o
    /// ```
    /// ```text
    /// undefined symbol: must_switch
    /// ```
    ///
    /// ## Fix
    ///
    /// Pass the symbol to the assembly as an operand, or mark its definition
    /// `__attribute__((used))`. Give a `static` a name that no other file has.
    ///
    /// ```diff
    /// -int must_switch(void) { return 1; }
    /// +__attribute__((used)) int must_switch(void) { return 1; }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, the `llvm.used` global variable](https://llvm.org/docs/LangRef.html#gv-llvmused)
    /// - [`IRMover.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Linker/IRMover.cpp), which renames the second `static`
    "link-asm-reference", Error,
    [Module(check_dropped), Program(NEEDS, check_renamed), Module(check_renamed_in_linker), Review(replace_vaguer)]
}

const NEEDS: &[Need] = &[Need::of::<LtoUnit>(), Need::of::<Symbols>(), Need::of::<Side>()];

const AS_OPERAND: &str = "pass it to the assembly as an operand";

fn check_dropped(cx: &ModuleContext, findings: &mut Findings) {
    let record = cx.get::<MergeRecord>();
    if !record.internalized.is_empty() || !record.unextracted.is_empty() {
        report_dropped(cx, record, findings);
    }
}

#[inline(never)]
fn report_dropped(cx: &ModuleContext, record: &MergeRecord, findings: &mut Findings) {
    let is_lost = |name: &&str| {
        (record.internalized.contains_key(*name) || record.unextracted.contains_key(*name))
            && cx.module.global(name).is_none_or(|global| !global.is_emitted())
    };
    let lost_in = |text: &str| -> Vec<String> {
        words(text).map(|word| cx.triple().unmangled(word)).filter(is_lost).map(str::to_owned).collect()
    };
    // Inline assembly may get to a name through a macro of the module's.
    let (in_macros, mut reported) = (lost_in(&cx.module.assembly()), FxHashSet::default());
    let texts = assembly_texts(cx);
    for through_macros in [false, true] {
        let mut compiled = FxHashSet::default();
        for (text, call) in &texts {
            let mut names = if through_macros { in_macros.clone() } else { lost_in(text) };
            names.retain(|name| !reported.contains(name));
            if names.is_empty() || (through_macros && !compiled.insert(call.and_then(Instruction::function)))
            {
                continue;
            }
            let undefined = undefined_symbols(cx, *call);
            for name in names.iter().filter(|&name| undefined.contains(name) && reported.insert(name.clone()))
            {
                findings.add(describe(cx, name, *call));
            }
        }
    }
}

/// A word may be a mnemonic or a comment, and only the assembler knows which are symbols.
fn undefined_symbols<'m>(cx: &ModuleContext<'m>, call: Option<Instruction<'m>>) -> Vec<String> {
    let Some(function) = call.and_then(Instruction::function) else {
        return cx.get::<ModuleAssembly>().undefined.clone();
    };
    let mut objects = Backend::of(cx).objects(&[Extract::Body(*function)], "the symbols in inline assembly");
    objects.remove(0).map(|object| object.undefined).unwrap_or_default()
}

fn describe<'m>(cx: &ModuleContext<'m>, name: &str, call: Option<Instruction<'m>>) -> Finding {
    let record = cx.get::<MergeRecord>();
    let (fate, note, help) = match record.internalized.get(name) {
        Some(file) => (
            "LTO drops",
            format!("{file} defines it, but the linker sees no use that would keep it"),
            format!("{}, or {AS_OPERAND}", keep(cx.language(), "its definition")),
        ),
        None => (
            "LTO never compiles",
            format!(
                "{} defines it, but is bitcode, and nothing extracts it before LTO",
                record.unextracted[name]
            ),
            format!("{AS_OPERAND}, or link with `-u {name}`"),
        ),
    };
    let finding = Finding::new(format!("assembly refers to {}, which {fate}", quoted(name)))
        .symbol(name)
        .at(call.map(|call| cx.site(call)).unwrap_or_default())
        .blame(cx.remover_of(name))
        .blame_by(BlameMethod::Known)
        .note(note)
        .help(help);
    if record.is_certain { finding } else { finding.uncertain() }
}

fn check_renamed(program: &Program, findings: &mut ProgramFindings) {
    for group in program.joined_modules() {
        let lto = |unit: usize| program.units[unit].get::<LtoUnit>();
        for (place, &unit) in group.units.iter().enumerate() {
            for (name, site) in &lto(unit).assembly_statics {
                // Of two statics the first keeps its name, and any static gives way to an external symbol.
                let takes_name = |&(other_place, &other): &(usize, &usize)| {
                    (other_place < place && lto(other).has_name(name)) || lto(other).has_external_name(name)
                };
                let Some((_, &other)) = group.units.iter().enumerate().find(takes_name) else { continue };
                let file = program.units[other].source.origin();
                findings.add_in(unit, describe_renamed(name, site.clone(), &file));
            }
        }
    }
}

/// In the linker the files are joined already, so only a number after a static's name shows its fate.
fn check_renamed_in_linker(cx: &ModuleContext, findings: &mut Findings) {
    if !cx.build.is_in_lld {
        return;
    }
    let texts = LazyCell::new(|| assembly_texts(cx));
    for global in used_statics(cx.module) {
        let full_name = global.name();
        let Some((name, _)) = full_name.rsplit_once('.').filter(|(_, number)| number.parse::<u32>().is_ok())
        else {
            continue;
        };
        let Some(namesake) = cx.module.global(name) else { continue };
        let names_it = |text: &str| words(text).any(|word| cx.triple().unmangled(word) == name);
        let mut calls = texts.iter().filter(|(text, _)| names_it(text)).map(|(_, call)| *call);
        // The assembly may be the other file's, which is right to get its own static.
        let is_only_for_assembly = !global.has_section() && holders(*global).all(Global::is_reserved);
        let own = global.position().map(|at| at.path());
        let is_own = |call: &Option<Instruction>| {
            own.is_some() && call.and_then(|call| Some(call.position()?.path())) == own
        };
        let call = calls.clone().find(is_own).or_else(|| match (is_only_for_assembly, &own) {
            (true, _) => calls.next_back(),
            (false, None) => calls.nth(usize::from(namesake.is_local())),
            (false, Some(_)) => None,
        });
        findings.0.extend(call.map(|call| describe_renamed(name, cx.site_in(global, call), "another file")));
    }
}

fn describe_renamed(name: &str, site: Site, other_file: &str) -> Finding {
    Finding::new(format!("assembly refers to the static {}, which LTO renames", quoted(name)))
        .symbol(name)
        .at(site)
        .note(format!("{other_file} has a symbol of that name too, and the assembly will get that one"))
        .blame_by(BlameMethod::Known)
        .help(format!("give it a name that no other file has, or {AS_OPERAND}"))
        .uncertain()
}

/// The other lint takes a symbol that LTO has made local for a static.
fn replace_vaguer(_: &BuildOptions, findings: &mut Vec<Finding>) {
    drop_repeats(findings, &["global-dangling-reference"], &[LINT.info.name]);
}
