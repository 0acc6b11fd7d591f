//! A module's assembly: where it is, and which symbols it names.

use rustc_hash::FxHashSet;

use super::{Analysis, HostBackend, ModuleContext};
use crate::llvm::{AssemblySymbols, Copier, Function, Instruction, isolate};
use crate::model::Gap;
use crate::object::time_to_read;
use crate::sys::{Child, Task};

/// Every call of inline assembly in a function that is emitted.
pub struct InlineAssemblyCalls;

impl Analysis for InlineAssemblyCalls {
    type Output<'m> = Vec<Instruction<'m>>;

    fn run<'m>(cx: &ModuleContext<'m>) -> Vec<Instruction<'m>> {
        let emitted = cx.module.functions().filter(|function| function.is_emitted());
        emitted.flat_map(Function::inline_assembly_calls).collect()
    }
}

/// The symbols in module-level assembly, under their C names. Where it is not parsed, each of its
/// words counts as defined, so that none is falsely called missing.
pub struct ModuleAssembly;

impl Analysis for ModuleAssembly {
    type Output<'m> = AssemblySymbols;

    fn run(cx: &ModuleContext) -> AssemblySymbols {
        let text = cx.module.assembly();
        if text.is_empty() {
            return AssemblySymbols::default();
        }
        if let Some(table) = cx.assembled_symbols() {
            let own = |names: &FxHashSet<String>| {
                names
                    .iter()
                    .filter(|name| cx.module.global(name).is_none_or(|global| !global.is_emitted()))
                    .cloned()
                    .collect()
            };
            return AssemblySymbols {
                exported: own(&table.defined),
                undefined: own(&table.undefined),
                ..AssemblySymbols::default()
            };
        }
        let is_ahead = matches!(cx.compilation.host_backend, HostBackend::Follows);
        let parsed = (!is_ahead).then(|| parse(cx, text.len()).map_err(|gap| cx.gap(gap)).ok()).flatten();
        let mut symbols = parsed.unwrap_or_else(|| AssemblySymbols {
            exported: words(&text).map(str::to_owned).collect(),
            may_define_more: includes_files(&text),
            ..AssemblySymbols::default()
        });
        for name in [&mut symbols.exported, &mut symbols.local, &mut symbols.undefined].into_iter().flatten()
        {
            *name = cx.triple().unmangled(name).to_owned();
        }
        symbols
    }
}

#[allow(clippy::result_large_err, reason = "it is called once for a module")]
#[inline(never)]
fn parse(cx: &ModuleContext, size: usize) -> Result<AssemblySymbols, Gap> {
    const WHAT: &str = "the symbols in the module's assembly";
    if !cx.triple().has_backend() {
        return Err(Gap::input(WHAT, format!("this LLVM has no assembler for {}", cx.triple().text)));
    }
    let work = |child: &Child| {
        isolate::abort_on_errors(child, cx.module);
        let mut copy = Copier::new(child, cx.module, true, &[]).finish();
        copy.set_triple(&cx.triple().text);
        AssemblySymbols::parse(&copy)
    };
    // A macro can make much of little text.
    let task = Task::new("parse the module's assembly", 10 * time_to_read(size as u64));
    isolate::run(task, work).map_err(|failure| match failure.diagnostic() {
        // It may be meant for another assembler.
        Some(diagnostic) => Gap::input(WHAT, format!("LLVM's assembler rejects it: {diagnostic}")),
        None => failure.gap(WHAT),
    })
}

/// Whether the text reads other files, which only the host's `-I` may find.
pub fn includes_files(text: &str) -> bool {
    text.contains(".include") || text.contains(".incbin")
}

/// Whether the text seems to name a register of x86-64, on another architecture.
pub fn names_foreign_register(architecture: &str, text: &str) -> bool {
    // `%rax` is a register, while `%lo(x)` is a relocation.
    let names_register = |rest: &str| {
        let after = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        rest.starts_with(|c: char| c.is_ascii_alphabetic()) && !after.starts_with('(')
    };
    match architecture {
        "x86_64" => false,
        "i386" => text.contains("%r"),
        _ => text.split('%').skip(1).any(names_register),
    }
}

/// All that could be the name of a symbol.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '.'))).filter(|word| !word.is_empty())
}

/// The named labels that assembly text seems to define.
pub fn labels(text: &str) -> impl Iterator<Item = &str> {
    let is_name = |name: &&str| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.'))
    };
    text.split(['\n', ';']).flat_map(move |statement| {
        let before_colons = statement.rsplit_once(':').map(|(labels, _)| labels.split(':'));
        before_colons
            .into_iter()
            .flatten()
            .map(str::trim)
            .take_while(|name| !name.contains(char::is_whitespace))
            .filter(is_name)
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::labels;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn finds_the_named_labels_and_nothing_else(
            statements in prop::collection::vec(
                (
                    prop::option::of(("[ \t]?", "(top_|\\.Lend|x\\.)[0-9]")),
                    select(&["nop", "1: jmp 1b", "mov %fs:8, %rax", "again${:uid}: nop", "add x0, x0, :lo12:table", ""]),
                    select(&["\n", "; ", "\r\n"]),
                ),
                0..6,
            ),
        ) {
            let (mut text, mut wanted) = (String::new(), Vec::new());
            for (label, instruction, end) in statements {
                if let Some((indent, label)) = label {
                    text += &format!("{indent}{label}: ");
                    wanted.push(label);
                }
                text += &format!("{instruction}{end}");
            }
            prop_assert_eq!(labels(&text).collect::<Vec<_>>(), wanted);
        }
    }
}
