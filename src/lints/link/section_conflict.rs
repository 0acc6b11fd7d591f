use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{assembly_texts, functions_of, macro_users};
use crate::analysis::directives::section_flags;
use crate::analysis::{MergeRecord, ModuleContext};
use crate::backend::{Backend, Extract};
use crate::facts::{NamedSections, Need, Symbols};
use crate::link::Program;
use crate::lints::{Findings, ProgramFindings};
use crate::llvm::{Instruction, Topic, quoted};
use crate::model::{BlameMethod, Finding, Site, list_some};

lint! {
    /// One section that is asked to be of two kinds.
    ///
    /// - A thread-local variable shares a named ELF section with something that is not thread-local.
    ///   lld refuses the link. GNU ld makes the whole section thread-local, so this is a warning.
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
    ///
    /// ## Fix
    ///
    /// Give each kind a section of its own, or write the same flags everywhere.
    "link-section-conflict", Error,
    [Program(NEEDS, check_thread_locals), Final(check_assembly)]
}

const NEEDS: &[Need] = &[Need::of::<NamedSections>(), Need::of::<Symbols>()];

fn check_thread_locals(program: &Program, findings: &mut ProgramFindings) {
    for link in &program.links {
        let members = || {
            link.units.iter().flat_map(|&(unit, facts)| {
                facts.get::<NamedSections>().0.iter().map(move |member| (unit, member))
            })
        };
        let mut plain = FxHashMap::default();
        for (unit, member) in members().filter(|(_, member)| !member.is_thread_local) {
            plain.entry(&member.section).or_insert((unit, member));
        }
        for (unit, member) in members().filter(|(_, member)| member.is_thread_local) {
            let Some(&(other_unit, other)) = plain.get(&member.section) else { continue };
            let mut finding = Finding::new(format!(
                "the thread-local {} shares the section `{}` with {}, which is not thread-local",
                quoted(&member.symbol),
                member.section,
                quoted(&other.symbol)
            ));
            if other_unit != unit {
                finding = finding.note(format!("that is in {}", program.units[other_unit].source.origin()));
            }
            let finding = finding
                .symbol(&member.symbol)
                .at(Site { position: member.position.clone(), ..Site::default() })
                .related(other.position.clone(), "this is not thread-local")
                .note("lld refuses to join them, and GNU ld makes the whole section thread-local")
                .help("give the thread-local variable a section of its own, or none")
                .blame_by(BlameMethod::Known);
            findings.add_in(unit, finding.uncertain());
        }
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
