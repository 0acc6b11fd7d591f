use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use crate::facts::{LtoUnit, ModuleFlag, Need, Side, Symbols};
use crate::link::{Link, Program};
use crate::lints::ProgramFindings;
use crate::model::{BlameMethod, Finding};

lint! {
    /// Module flags that LTO cannot join.
    ///
    /// A module records some of its compiler's options as flags: the code model, the ABI, the size
    /// of `wchar_t`, the stack protector's guard, a GPU's code object version. Machine code with
    /// different ones may link, but LLVM refuses to join such modules.
    ///
    /// It is an error where `--passes='lto<O2>'` or `--wrap` says that the inputs are one link, and
    /// otherwise a warning. ThinLTO fails only if it imports a function, so there it is a warning, for
    /// a file that uses a symbol of the other.
    ///
    /// ## Example
    ///
    /// `narrow.c`:
    /// ```c
    /// int narrow(void) { return 2; }
    /// ```
    /// `wide.c`:
    /// ```c
    /// int wide(void) { return 4; }
    /// ```
    /// ```sh
    /// clang --target=x86_64-linux-gnu -flto -fshort-wchar -c narrow.c
    /// clang --target=x86_64-linux-gnu -flto -c wide.c
    /// irlint --passes='lto<O2>' narrow.o wide.o
    /// ```
    /// ```text
    /// wide.o: error: the module flag `wchar_size` is 4 in this file, and 2 in narrow.o [link-flag-conflict]
    ///  |
    ///  = note: LLVM refuses to join modules whose flags conflict
    ///  = help: compile both files with the same `-fshort-wchar`, or keep one of them out of LTO
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// ld.lld -shared narrow.o wide.o
    /// ```
    /// ```text
    /// linking module flags 'wchar_size': IDs have conflicting values
    /// ```
    ///
    /// ## Fix
    ///
    /// Compile all files with the same option, or compile the odd one without `-flto`.
    ///
    /// ```diff
    /// -clang --target=x86_64-linux-gnu -flto -fshort-wchar -c narrow.c
    /// +clang --target=x86_64-linux-gnu -flto -c narrow.c
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Module Flags Metadata](https://llvm.org/docs/LangRef.html#module-flags-metadata)
    "link-flag-conflict", Error, [Program(NEEDS, check)]
}

const NEEDS: &[Need] = &[Need::of::<LtoUnit>(), Need::of::<Symbols>(), Need::of::<Side>()];

fn check(program: &Program, findings: &mut ProgramFindings) {
    if program.units.len() > 1 && !program.has_linked() {
        compare_flags(program, findings);
    }
}

#[inline(never)]
fn compare_flags(program: &Program, findings: &mut ProgramFindings) {
    let lto = |unit: usize| program.units[unit].get::<LtoUnit>();
    for group in program.joined_modules() {
        let mut by_key: BTreeMap<&str, Vec<_>> = BTreeMap::new();
        for &unit in &group.units {
            lto(unit).flags.iter().for_each(|flag| by_key.entry(&flag.key).or_default().push((unit, flag)));
        }
        for (first, second) in by_key.values().filter_map(|flags| first_conflict(flags)) {
            let finding = describe(program, first, second.1);
            findings.add_in(second.0, if group.is_certain { finding } else { finding.uncertain() });
        }
    }
    let mut reported = FxHashSet::default();
    for (unit, other) in program.links.iter().flat_map(Link::thin_imports) {
        for flag in &lto(unit).flags {
            let Some(theirs) = lto(other).flags.iter().find(|theirs| theirs.key == flag.key) else {
                continue;
            };
            if first_conflict(&[(other, theirs), (unit, flag)]).is_some() && reported.insert(&flag.key) {
                let finding = describe(program, (other, theirs), flag)
                    .note("ThinLTO fails if it imports a function from that file");
                findings.add_in(unit, finding.uncertain());
            }
        }
    }
}

type FlagOf<'a> = (usize, &'a ModuleFlag);

/// Follows the IR linker through the flags of one key, to the pair on which it gives up.
fn first_conflict<'a>(flags: &[FlagOf<'a>]) -> Option<(FlagOf<'a>, FlagOf<'a>)> {
    let mut kept = *flags.first()?;
    for &next in &flags[1..] {
        let is_bound = |behavior| matches!(behavior, ModuleFlag::MIN | ModuleFlag::MAX);
        let agrees = match (kept.1.behavior, next.1.behavior) {
            (old, new) if old == new => kept.1.value == next.1.value,
            (ModuleFlag::OVERRIDE, _) => true,
            (ModuleFlag::WARNING, new) if is_bound(new) => {
                kept = next;
                true
            }
            (_, ModuleFlag::OVERRIDE) => {
                kept = next;
                true
            }
            (old, new) => is_bound(old) && new == ModuleFlag::WARNING,
        };
        if !agrees {
            return Some((kept, next));
        }
    }
    None
}

fn describe(program: &Program, (other, theirs): FlagOf, flag: &ModuleFlag) -> Finding {
    let (key, file) = (&flag.key, program.units[other].source.origin());
    let message = if flag.behavior == theirs.behavior {
        format!("the module flag `{key}` is {} in this file, and {} in {file}", flag.value, theirs.value)
    } else {
        format!(
            "the module flag `{key}` has the behaviour {} in this file, and {} in {file}",
            flag.behavior, theirs.behavior
        )
    };
    let options =
        option_behind(key).map_or("options and compiler".to_owned(), |option| format!("`{option}`"));
    Finding::new(message)
        .symbol(key)
        .note("LLVM refuses to join modules whose flags conflict")
        .help(format!("compile both files with the same {options}, or keep one of them out of LTO"))
        .blame_by(BlameMethod::Known)
}

/// Clang's option for a flag. LLVM does not know it.
fn option_behind(key: &str) -> Option<&'static str> {
    Some(match key {
        "Code Model" => "-mcmodel",
        "Large Data Threshold" => "-mlarge-data-threshold",
        "wchar_size" => "-fshort-wchar",
        "min_enum_size" => "-fshort-enums",
        "target-abi" => "-mabi",
        "NumRegisterParameters" => "-mregparm",
        "override-stack-alignment" => "-mstack-alignment",
        "EnableSplitLTOUnit" => "-fsplit-lto-unit",
        "amdhsa_code_object_version" => "-mcode-object-version",
        "amdgpu_printf_kind" => "-mprintf-kind",
        "ProfileSummary" => "-fprofile-use",
        _ if key.starts_with("stack-protector-guard") => "-mstack-protector-guard",
        _ => return None,
    })
}
