use rustc_hash::FxHashMap;

use crate::analysis::{InlineAssemblyCalls, ModuleContext, SourceLanguage, labels};
use crate::backend::{Backend, Extract};
use crate::lints::Findings;
use crate::llvm::quoted;
use crate::llvm::{Global, Instruction, Topic};
use crate::model::Finding;

lint! {
    /// A label in inline assembly that is defined more than once.
    ///
    /// Inlining and unrolling copy an `asm` statement, label and all, and the assembler rejects
    /// the second definition. Copies that the backend itself makes show only where it runs: in a
    /// host, or under `--confirm`.
    ///
    /// ## Example
    ///
    /// `delay.c`:
    /// ```c
    /// void spin(unsigned rounds) { __asm__ volatile("again: decl %0; jnz again" : "+r"(rounds)); }
    /// void settle(void) { spin(100); }
    /// ```
    /// ```sh
    /// clang --target=x86_64-linux-gnu -g -O2 -c -emit-llvm delay.c
    /// irlint delay.bc
    /// ```
    /// ```text
    /// delay.c:1:30: error: this inline assembly defines the label `again`, which is defined more than once [backend-asm-label]
    ///   |
    /// 1 | void spin(unsigned rounds) { __asm__ volatile("again: decl %0; jnz again" : "+r"(rounds)); }
    ///   |                              ^^^^^^^
    ///   |
    ///  ::: delay.c:2:21
    ///   |
    /// 2 | void settle(void) { spin(100); }
    ///   |                     ---- inlined here
    ///   |
    ///   = note: in `settle`, in delay.bc
    ///   = note: another definition is in `spin`
    ///   = note: LLVM: <inline asm>:1:2: symbol 'again' is already defined
    ///   = help: write `again%=`, which is unique to each copy, or use a numeric label
    ///
    /// delay.c:1:30: error: this inline assembly defines the label `again`, which is defined more than once [backend-asm-label]
    ///   |
    /// 1 | void spin(unsigned rounds) { __asm__ volatile("again: decl %0; jnz again" : "+r"(rounds)); }
    ///   |                              ^^^^^^^
    ///   |
    ///   = note: in `spin`, in delay.bc
    ///   = note: another definition is in `settle`
    ///   = note: LLVM: <inline asm>:1:2: symbol 'again' is already defined
    ///   = help: write `again%=`, which is unique to each copy, or use a numeric label
    ///
    /// irlint: 2 errors
    /// ```
    ///
    /// ## Without irlint
    ///
    /// The assembler names the label, but not the inlining that copied it.
    /// ```sh
    /// llc -filetype=obj delay.bc
    /// ```
    /// ```text
    /// error: symbol 'again' is already defined
    /// ```
    ///
    /// ## Fix
    ///
    /// End the name with `%=`, which is unique to each copy, or use a numeric label: `1:` and `1b`.
    ///
    /// ```diff
    /// -void spin(unsigned rounds) { __asm__ volatile("again: decl %0; jnz again" : "+r"(rounds)); }
    /// +void spin(unsigned rounds) { __asm__ volatile("again%=: decl %0; jnz again%=" : "+r"(rounds)); }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Inline Assembler Expressions](https://llvm.org/docs/LangRef.html#inlineasmexprs)
    "backend-asm-label", Error, [Final(check)]
}

fn check(cx: &ModuleContext, findings: &mut Findings) {
    let mut definers: FxHashMap<String, Vec<Instruction>> = FxHashMap::default();
    for &call in cx.get::<InlineAssemblyCalls>() {
        let template = call.inline_assembly().map(|assembly| assembly.template).unwrap_or_default();
        labels(&template).for_each(|label| definers.entry(label.to_owned()).or_default().push(call));
    }
    let module_text = cx.module.assembly();
    let in_module: Vec<_> = labels(&module_text).collect();
    for (label, mut calls) in definers {
        let namesake = cx.module.global(cx.triple().unmangled(&label)).filter(|&global| cx.is_live(global));
        let others = usize::from(namesake.is_some()) + usize::from(in_module.contains(&label.as_str()));
        if calls.len() + others < 2 {
            continue;
        }
        calls.retain(|&call| {
            call.function().is_some_and(|function| cx.is_live(*function)) && cx.is_reachable(call)
        });
        // The text may guard the label with `.ifndef`, so the assembler has the last word.
        let mut globals: Vec<Global> =
            calls.iter().take(2).filter_map(|call| Some(*call.function()?)).collect();
        globals.extend(namesake.filter(|global| !globals.contains(global)));
        globals.dedup();
        let extract = Extract::Definitions { globals, with_assembly: true };
        let Some(reason) =
            Backend::of(cx).rejection_if(extract, |reason| reason.mentions(Topic::Redefinition))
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
                .at(cx.site(call))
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
                .help(help(cx, &label)),
            );
        }
    }
}

fn help(cx: &ModuleContext, label: &str) -> String {
    let unique = match cx.language() {
        SourceLanguage::Rust => return "use a numeric label, such as `2:` with `2b` or `2f`".to_owned(),
        SourceLanguage::C => "%=",
        SourceLanguage::Fortran | SourceLanguage::Unknown => "${:uid}",
    };
    format!("write `{label}{unique}`, which is unique to each copy, or use a numeric label")
}
