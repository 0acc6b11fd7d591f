use rustc_hash::FxHashMap;

use crate::backend::{Piece, selected_blocks};
use crate::lints::Findings;
use crate::llvm::{Global, Instruction};
use crate::report::{Finding, quoted};
use crate::subject::Subject;

lint! {
    /// A label in inline assembly that is defined more than once.
    ///
    /// Inlining and unrolling copy an `asm` statement, label and all, and the assembler rejects
    /// the second definition. Copies that the backend itself makes show only under `--confirm`.
    ///
    /// ## Example
    ///
    /// `delay.c`:
    /// ```c
    /// void spin(unsigned rounds) { __asm__ volatile("again: decl %0; jnz again" : "+r"(rounds)); }
    /// void settle(void) { spin(100); }
    /// ```
    /// ```sh
    /// clang --target=x86_64-linux-gnu -O2 -c -emit-llvm delay.c
    /// irlint delay.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// End the name with `%=`, which is unique to each copy, or use a numeric label: `1:` and `1b`.
    "backend-asm-label", Error, [Module(check)]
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

fn check(subject: &Subject, findings: &mut Findings) {
    if !subject.is_final() {
        return;
    }
    let mut definers: FxHashMap<String, Vec<Instruction>> = FxHashMap::default();
    for &call in subject.inline_assembly() {
        let template = call.inline_assembly().map(|assembly| assembly.template).unwrap_or_default();
        labels(&template).for_each(|label| definers.entry(label.to_owned()).or_default().push(call));
    }
    let module_text = subject.module.assembly();
    let in_module: Vec<_> = labels(&module_text).collect();
    for (label, mut calls) in definers {
        let namesake = subject
            .module
            .global(subject.triple().unmangled(&label))
            .filter(|&global| subject.is_live(global));
        let others = usize::from(namesake.is_some()) + usize::from(in_module.contains(&label.as_str()));
        if calls.len() + others < 2 {
            continue;
        }
        calls.retain(|call| {
            call.function().zip(call.block()).is_some_and(|(function, block)| {
                subject.is_live(*function) && selected_blocks(function).contains(&block)
            })
        });
        // The text may guard the label with `.ifndef`, so the assembler has the last word.
        let mut globals: Vec<Global> =
            calls.iter().take(2).filter_map(|call| Some(*call.function()?)).collect();
        globals.extend(namesake.filter(|global| !globals.contains(global)));
        globals.dedup();
        let outcome = subject.backend.compile_one(Piece::Definitions { globals, with_assembly: true });
        let Some(reason) = outcome
            .rejection()
            .filter(|reason| reason.contains("already defined") || reason.contains("redefinition"))
        else {
            continue;
        };
        let functions: Vec<_> = calls.iter().filter_map(|call| Some(call.function()?.name())).collect();
        // Any of the copies may be the one that a pass made.
        for (index, &call) in calls.iter().enumerate() {
            let other =
                functions.get(usize::from(index == 0)).map_or("the module".to_owned(), |name| quoted(name));
            findings.add(
                Finding::new(format!(
                    "this inline assembly defines the label `{label}`, which is defined more than once"
                ))
                .symbol(&label)
                .at(subject.site(call))
                .note(format!("another definition is in {other}"))
                .note(format!("LLVM: {reason}"))
                .fails_in(
                    functions
                        .iter()
                        .take(2)
                        .chain([&functions[index]])
                        .cloned()
                        .chain(namesake.map(|global| global.name())),
                )
                .help(format!("write `{label}%=`, which is unique to each copy, or use a numeric label")),
            );
        }
    }
}

#[cfg(test)]
mod tests {
    use super::labels;

    #[test]
    fn finds_the_named_labels_and_nothing_else() {
        let mut random = fastrand::Rng::with_seed(3);
        let fillers =
            ["nop", "1: jmp 1b", "mov %fs:8, %rax", "again${:uid}: nop", "add x0, x0, :lo12:table", ""];
        for _ in 0..500 {
            let (mut text, mut wanted) = (String::new(), Vec::new());
            for index in 0..random.usize(..6) {
                if random.bool() {
                    wanted.push(format!("{}{index}", random.choice(["top_", ".Lend", "x."]).unwrap()));
                    text +=
                        &format!("{}{}: ", random.choice(["", "\t", " "]).unwrap(), wanted.last().unwrap());
                }
                text += random.choice(fillers).unwrap();
                text += random.choice(["\n", "; ", "\r\n"]).unwrap();
            }
            assert_eq!(labels(&text).collect::<Vec<_>>(), wanted, "{text:?}");
        }
    }
}
