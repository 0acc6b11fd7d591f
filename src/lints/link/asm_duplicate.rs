use std::collections::BTreeMap;

use super::{assembly_texts, functions_of, macro_users};
use crate::analysis::directives::{AssemblyName, lasting_names};
use crate::analysis::{MergeRecord, ModuleContext};
use crate::backend::{Backend, Extract};
use crate::lints::Findings;
use crate::llvm::{Diagnostic, Instruction, Topic, quoted};
use crate::model::{BlameMethod, Finding, list_some};

lint! {
    /// An assembler macro or label that is defined twice, once LTO or inlining has brought its copies together.
    ///
    /// Full LTO joins the module assembly of all files into one text. A macro from a shared header, or
    /// a local label that two files both chose, is then defined twice. Inlining and unrolling do
    /// the same to a macro that inline assembly defines. The assembler rejects the second
    /// definition, and names neither file.
    ///
    /// The assembler stops at the first such name in module assembly, so the next shows once that is
    /// mended. A label in inline assembly is reported by `backend-asm-label`.
    ///
    /// ## Example
    ///
    /// `io.h`:
    /// ```c
    /// __asm__(".macro FENCE_IO\n mfence\n.endm");
    /// ```
    /// `send.c`:
    /// ```c
    /// #include "io.h"
    /// void send(void) { __asm__ volatile("FENCE_IO"); }
    /// ```
    /// `receive.c`:
    /// ```c
    /// #include "io.h"
    /// void receive(void) { __asm__ volatile("FENCE_IO"); }
    /// ```
    /// ```sh
    /// clang --target=x86_64-linux-gnu -O2 -flto -c send.c receive.c
    /// irlint --passes='lto<O2>' send.o receive.o
    /// ```
    /// ```text
    /// receive.o: error: assembly defines the macro `FENCE_IO` more than once [link-asm-duplicate]
    ///  |
    ///  = note: it is in the module assembly of send.o, receive.o
    ///  = note: LLVM: <inline asm>:6:1: macro 'FENCE_IO' is already defined
    ///  = help: put it between `.ifndef .LFENCE_IO_defined; .set .LFENCE_IO_defined, 1` and `.endif`, or end each use with `.purgem FENCE_IO`
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// ld.lld -shared send.o receive.o
    /// ```
    /// ```text
    /// macro 'FENCE_IO' is already defined
    /// ```
    ///
    /// ## Fix
    ///
    /// Guard the definition with `.ifndef` and a symbol of its own, or end the macro's life with
    /// `.purgem` after its use. Give a label a name that no other file has, or use a numeric one.
    ///
    /// ```diff
    /// -__asm__(".macro FENCE_IO\n mfence\n.endm");
    /// +__asm__(".ifndef .LFENCE_IO_defined; .set .LFENCE_IO_defined, 1\n"
    /// +        ".macro FENCE_IO\n mfence\n.endm\n.endif");
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`IRMover.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Linker/IRMover.cpp), which appends each module's assembly
    "link-asm-duplicate", Error, [Final(check)]
}

/// Where a name is defined: by a call of inline assembly, or else in module assembly.
type Definers<'m> = Vec<Option<Instruction<'m>>>;

fn check(cx: &ModuleContext, findings: &mut Findings) {
    let texts = assembly_texts(cx);
    let mut definers: BTreeMap<AssemblyName, Definers> = BTreeMap::new();
    for (text, call) in &texts {
        let names = lasting_names(text).into_iter();
        for name in names.filter(|name| call.is_none() || matches!(name, AssemblyName::Macro(_))) {
            definers.entry(name).or_default().push(*call);
        }
    }
    definers.retain(|_, places| places.len() > 1);
    let (in_module, inline): (Vec<_>, Vec<_>) = definers.iter().partition(|(_, places)| places[1].is_none());
    let rejection = |globals| {
        let extract = Extract::Definitions { globals, with_assembly: true };
        Backend::of(cx).rejection_if(extract, |reason| reason.mentions(Topic::Redefinition))
    };
    if let Some(first) = in_module.first()
        && let Some(reason) = rejection(Vec::new())
    {
        let (name, places) =
            in_module.iter().find(|(name, _)| reason.quoted_word() == Some(name.text())).unwrap_or(first);
        // Every other extract has this assembly too, and would fail for it.
        let users = macro_users(cx).into_iter().map(|function| function.name());
        return findings.add(describe(cx, **name, places, &reason).fails_in(users));
    }
    for (name, places) in inline {
        if let Some(reason) = rejection(functions_of(places.iter().copied().take(2))) {
            findings.add(describe(cx, *name, places, &reason));
        }
    }
}

fn describe<'m>(
    cx: &ModuleContext<'m>,
    name: AssemblyName,
    places: &Definers<'m>,
    reason: &Diagnostic,
) -> Finding {
    let text = name.text();
    let (kind, help) = match name {
        AssemblyName::Macro(_) => (
            "macro",
            format!(
                "put it between `.ifndef .L{text}_defined; .set .L{text}_defined, 1` and `.endif`, \
                 or end each use with `.purgem {text}`"
            ),
        ),
        AssemblyName::Symbol(_) => ("symbol", "give each its own name, or use a numeric label".to_owned()),
    };
    let mut finding =
        Finding::new(format!("assembly defines the {kind} `{text}` more than once")).symbol(text);
    let files = cx.get::<MergeRecord>().files_where(|assembly| lasting_names(assembly).contains(&name));
    if !files.is_empty() {
        finding = finding.note(format!("it is in the module assembly of {}", list_some(files)));
    }
    let functions = functions_of(places.iter().copied());
    if !functions.is_empty() {
        let names = list_some(functions.iter().map(|function| quoted(&function.name())));
        finding = finding.note(format!("it is in the inline assembly of {names}"));
    }
    finding = match places[1] {
        Some(call) => finding.at(cx.site(call)),
        None => finding.blame_by(BlameMethod::Known),
    };
    let failing = functions.iter().map(|function| function.name()).chain([text.into()]);
    finding.note(format!("LLVM: {reason}")).fails_in(failing).help(help)
}
