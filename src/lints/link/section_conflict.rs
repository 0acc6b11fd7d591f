use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{assembly_texts, functions_of, macro_users};
use crate::analysis::directives::section_flags;
use crate::analysis::{MergeRecord, ModuleContext};
use crate::backend::{Backend, Extract};
use crate::facts::{NamedSections, Need, Symbols};
use crate::link::{Link, Program};
use crate::lints::{Findings, ProgramFindings};
use crate::llvm::{Instruction, Opcode, Topic, quoted};
use crate::model::{BlameMethod, Finding, Site, list_some};

lint! {
    /// One section that is asked to be of two kinds.
    ///
    /// A section has one set of flags, so the link fails, or one of its members silently ends up in the
    /// wrong kind of memory.
    ///
    /// - A thread-local variable shares a named ELF section with something that is not thread-local.
    ///   lld refuses the link. GNU ld makes the whole section thread-local, so this is a warning.
    ///   A thread-local in `.data` or `.bss`, and a plain variable in `.tdata`, are reported too.
    /// - LTO joins a constant and a variable that share a COFF section, which then is read-only if the
    ///   constant comes first. A write to the variable gets a warning.
    /// - Assembly gives an ELF section other flags than it had before. Separate objects may disagree,
    ///   but full LTO gives all their assembly to one assembler, which rejects that.
    ///
    /// Two globals that give one Mach-O section different attributes are reported by `global-unemittable`.
    ///
    /// ## Example
    ///
    /// `knobs.c`:
    /// ```c
    /// __attribute__((section("knobs"))) int shared_knob = 3;
    /// __attribute__((section("knobs"))) _Thread_local int own_knob = 4;
    /// ```
    /// ```sh
    /// clang --target=x86_64-linux-gnu -g -c -emit-llvm knobs.c
    /// irlint knobs.bc
    /// ```
    /// ```text
    /// knobs.c:2: warning: the thread-local `own_knob` shares the section `knobs` with `shared_knob`, which is not thread-local [link-section-conflict]
    ///   |
    /// 2 | __attribute__((section("knobs"))) _Thread_local int own_knob = 4;
    ///   | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
    ///   |
    ///  ::: knobs.c:1:1
    ///   |
    /// 1 | __attribute__((section("knobs"))) int shared_knob = 3;
    ///   | ------------------------------------------------------ this is not thread-local
    ///   |
    ///   = note: in knobs.bc
    ///   = note: lld refuses to join them, and GNU ld makes the whole section thread-local
    ///   = help: give the thread-local variable a section of its own, or none
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc -filetype=obj knobs.bc && ld.lld -e 0 knobs.o
    /// ```
    /// ```text
    /// incompatible section flags for knobs
    /// ```
    ///
    /// ## Fix
    ///
    /// Give each kind a section of its own, or write the same flags everywhere.
    ///
    /// ```diff
    /// -__attribute__((section("knobs"))) _Thread_local int own_knob = 4;
    /// +_Thread_local int own_knob = 4;
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`OutputSections.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/lld/ELF/OutputSections.cpp), which refuses to join them
    "link-section-conflict", Error,
    [Program(NEEDS, check_thread_locals), Final(check_assembly), Module(check_coff)]
}

const NEEDS: &[Need] = &[Need::of::<NamedSections>(), Need::of::<Symbols>()];

fn check_thread_locals(program: &Program, findings: &mut ProgramFindings) {
    // The real link will tell, once for all files.
    if program.build.is_wrapped && program.build.is_one_module {
        return;
    }
    for link in program.links_with(|sections: &NamedSections| !sections.0.is_empty()) {
        compare_sections(program, link, findings);
    }
}

#[inline(never)]
fn compare_sections(program: &Program, link: &Link, findings: &mut ProgramFindings) {
    let members = || {
        link.units.iter().flat_map(|&(unit, facts)| {
            facts.get::<NamedSections>().0.iter().map(move |member| (unit, member))
        })
    };
    let mut plain = FxHashMap::default();
    for (unit, member) in members().filter(|(_, member)| !member.is_thread_local) {
        plain.entry(&member.section).or_insert((unit, member));
    }
    for (unit, member) in members() {
        let (name, section) = (quoted(&member.symbol), &member.section);
        let finding = match (member.is_thread_local, is_thread_local_by_name(section), plain.get(section)) {
            (false, Some(true), _) => Finding::new(format!(
                "{name} is in the thread-local section `{section}`, but is not thread-local"
            ))
            .note("code will take its offset in a thread's storage for its address")
            .help("make it thread-local, or give it another section"),
            (true, Some(false), _) => Finding::new(format!(
                "the thread-local {name} is in `{section}`, which is not thread-local"
            ))
            .note(
                "unless a linker script sets it apart, it is joined with all ordinary sections of that kind",
            )
            .help(OWN_SECTION),
            (true, None, Some(&(other_unit, other))) => {
                let other_name = quoted(&other.symbol);
                let mut finding = Finding::new(format!(
                    "the thread-local {name} shares the section `{section}` with {other_name}, which is not thread-local"
                ));
                if other_unit != unit {
                    finding =
                        finding.note(format!("that is in {}", program.units[other_unit].source.origin()));
                }
                finding
                    .related(other.position.clone(), "this is not thread-local")
                    .note("lld refuses to join them, and GNU ld makes the whole section thread-local")
                    .help(OWN_SECTION)
            }
            _ => continue,
        };
        let site = Site { position: member.position.clone(), ..Site::default() };
        findings
            .add_in(unit, finding.symbol(&member.symbol).at(site).blame_by(BlameMethod::Known).uncertain());
    }
}

const OWN_SECTION: &str = "give the thread-local variable a section of its own, or none";

/// For the names that linkers put in their standard sections.
fn is_thread_local_by_name(section: &str) -> Option<bool> {
    match section.strip_prefix('.')?.split('.').next()? {
        "tdata" | "tbss" => Some(true),
        "data" | "bss" | "rodata" | "text" => Some(false),
        _ => None,
    }
}

/// LLVM gives a COFF section the permissions of its first member.
fn check_coff(cx: &ModuleContext, findings: &mut Findings) {
    if cx.triple().format != "coff" || !cx.is_final() {
        return;
    }
    let mut firsts = FxHashMap::default();
    let globals = cx.module.functions().map(|function| *function).chain(cx.module.variables());
    for global in globals.filter(|&it| it.has_section() && it.comdat().is_none() && cx.is_live(it)) {
        let first = *firsts.entry(global.section()).or_insert(global);
        if first.is_variable() && !first.is_read_only() {
            continue;
        }
        let is_write =
            |user: &Instruction| user.opcode() == Opcode::LLVMStore && user.operand(1) == Some(*global);
        let Some(store) = global.users().filter_map(|user| user.as_instruction()).find(is_write) else {
            continue;
        };
        let (name, section) = (quoted(&global.name()), global.section());
        let finding =
            Finding::new(format!("this code writes {name}, but its section `{section}` will be read-only"))
                .symbol(global.name())
                .at(cx.site(store))
                .note(format!(
                    "the section takes its permissions from {}, which comes first",
                    quoted(&first.name())
                ))
                .blame_by(BlameMethod::Known)
                .help("give variables a section apart from constants and code");
        findings.0.extend((global != first && global.is_variable()).then(|| finding.uncertain()));
    }
}

fn check_assembly<'m>(cx: &ModuleContext<'m>, findings: &mut Findings) {
    if cx.triple().format != "elf" {
        return;
    }
    let texts = assembly_texts(cx);
    let mut sections: BTreeMap<&str, Vec<(String, Option<Instruction<'m>>)>> = BTreeMap::new();
    for (text, call) in &texts {
        for (section, flags) in section_flags(text) {
            let known = sections.entry(section).or_default();
            if known.len() < 2 && known.iter().all(|(other, _)| *other != flags) {
                known.push((flags, *call));
            }
        }
    }
    for (section, uses) in &sections {
        let [(first, first_call), (second, call)] = &uses[..] else { continue };
        let globals = functions_of([*first_call, *call]);
        let extract = Extract::Definitions { globals: globals.clone(), with_assembly: true };
        let Some(reason) = Backend::of(cx).rejection_if(extract, |reason| reason.mentions(Topic::Section))
        else {
            continue;
        };
        // The assembler may have stopped at another section.
        let is_named = |name: &str| reason.to_string().contains(&format!(" {name},"));
        if !is_named(section) && sections.keys().any(|other| is_named(other)) {
            continue;
        }
        let message = format!("assembly gives the section `{section}` the flags {second}, after {first}");
        let mut finding = Finding::new(message).symbol(*section);
        let files =
            cx.get::<MergeRecord>().files_where(|text| section_flags(text).any(|(name, _)| name == *section));
        if !files.is_empty() {
            finding = finding.note(format!("the module assembly of {} names it", list_some(files)));
        }
        findings.add(
            finding
                .at(call.map(|call| cx.site(call)).unwrap_or_default())
                .note(format!("LLVM: {reason}"))
                .fails_in(
                    globals
                        .iter()
                        .chain(&macro_users(cx))
                        .map(|global| global.name())
                        .chain([(*section).into()]),
                )
                .blame_by(BlameMethod::Known)
                .help(
                    "write the same flags wherever the section is named, or give each kind its own section",
                ),
        );
    }
}
