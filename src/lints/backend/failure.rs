use rustc_hash::FxHashSet;

use crate::analysis::{BuildOptions, ModuleContext, Proof, includes_files};
use crate::backend::{Backend, Extract, ModulePart, Rejection, Verdict, WholeModule};
use crate::lints::{Findings, Rank};
use crate::llvm::{Diagnostic, DiagnosticKind, Topic, quoted};
use crate::model::{BlameMethod, Finding, Gap};

lint! {
    /// A crash or an error of the real backend, for a cause that no other lint names.
    ///
    /// The compile fails, often with a stack trace that names no line of yours. The commonest cause is
    /// inline or module assembly that the assembler does not take.
    ///
    /// In a host, this is what its own backend was seen to do. Elsewhere the whole module is compiled
    /// in a child process: under `--confirm`, and when something in it is suspect. If that fails, the
    /// module is bisected until each function or global at fault is known. A definition that another
    /// lint has reported is not reported again.
    ///
    /// ## Example
    ///
    /// `spin.ll`:
    /// ```llvm
    /// target triple = "aarch64-unknown-linux-gnu"
    /// define void @relax() {
    ///   call void asm sideeffect "pause", ""()
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint spin.ll
    /// ```
    /// ```text
    /// spin.ll: error: the assembler rejects this inline assembly for aarch64-unknown-linux-gnu [backend-failure]
    ///  |
    ///  | call void asm sideeffect "pause", ""()
    ///  |
    ///  = note: in `relax`
    ///  = note: LLVM: <inline asm>:1:2: unrecognized instruction mnemonic
    ///  = help: correct the text, or compile it only for the targets and features that it is written for
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc -filetype=obj spin.ll
    /// ```
    /// ```text
    /// error: unrecognized instruction mnemonic
    /// ```
    ///
    /// ## Fix
    ///
    /// Follow LLVM's message. A crash is LLVM's bug: report it with the test that
    /// `--reproducer=DIR` writes.
    ///
    /// ```diff
    /// -  call void asm sideeffect "pause", ""()
    /// +  call void asm sideeffect "yield", ""()
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LLVM, How to submit a bug report](https://llvm.org/docs/HowToSubmitABug.html)
    "backend-failure", Error, [Rejection(Rank::Operand, describe_assembly), Last(check), Review(merge_confirmations)]
}

fn describe_assembly<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    rejection.instruction()?.inline_assembly()?;
    let message =
        format!("the assembler rejects this inline assembly for {}", super::processor(cx, rejection));
    Some(
        Finding::new(message)
            .help("correct the text, or compile it only for the targets and features that it is written for"),
    )
}

fn check(cx: &ModuleContext, findings: &mut Findings) {
    match cx.backend_run() {
        Some(run) => {
            let (placed, unplaced): (Vec<_>, Vec<_>) =
                run.errors.iter().partition(|error| error.function.is_some());
            let mut functions = FxHashSet::default();
            for error in placed.into_iter().filter(|error| functions.insert(&error.function)) {
                findings.add(describe_in_place(cx, error));
            }
            unplaced.first().into_iter().for_each(|error| bisect(cx, error, findings));
        }
        None if cx.build.confirm
            || (cx.build.proof != Proof::Nothing && Backend::of(cx).is_worth_a_whole_compile()) =>
        {
            let Some(Verdict::Rejected(diagnostic)) = cx.get::<WholeModule>() else { return };
            bisect(cx, diagnostic, findings);
            if let Some(doubt) = doubt(cx) {
                findings.0 = findings.0.drain(..).map(|finding| finding.uncertain().note(doubt)).collect();
            }
        }
        None => {}
    }
}

/// How the real build may succeed all the same, by a flag that the module does not record.
fn doubt(cx: &ModuleContext) -> Option<&'static str> {
    let backend = Backend::of(cx);
    let is_only_for_objects = || {
        let has_own_assembly = backend.assembly_texts().any(|text| !text.is_empty());
        let as_text = || backend.compile_one(Extract::ModuleToAssembly);
        cx.compilation.host_machine.is_none()
            && !has_own_assembly
            && matches!(as_text(), Some(Verdict::Emitted(_)))
    };
    match () {
        () if cx.build.confirm => None,
        () if backend.needs_whole_modules() => {
            Some("the build may turn extensions on, or use another translator")
        }
        () => is_only_for_objects()
            .then_some("only LLVM's own assembler fails, so a build with `-fno-integrated-as` may not"),
    }
}

fn bisect(cx: &ModuleContext, of_module: &Diagnostic, findings: &mut Findings) {
    let backend = Backend::of(cx);
    // Without a host, the build's `-I` and its flags for the assembler are not known.
    let is_guess = of_module.kind == DiagnosticKind::Assembler
        && cx.compilation.host_machine.is_none()
        && !cx.build.confirm;
    if is_guess && backend.assembly_texts().any(|text| includes_files(&text)) {
        return cx.gap(
            Gap::input("the module's assembly", "it includes other files")
                .cure("load the plugin into the compiler"),
        );
    }
    let definitions =
        cx.module.globals().filter(|&global| cx.is_live(global) && global.section() != "llvm.metadata");
    let assembly = (!cx.module.assembly().is_empty()).then_some(ModulePart::ModuleAssembly);
    let suspects: Vec<_> = definitions.map(ModulePart::Definition).chain(assembly).collect();
    let mut culprits = if backend.takes_extracts() { backend.culprits(&suspects) } else { Vec::new() };
    // An extract may fail for a cause of its own.
    if !culprits.iter().any(|culprit| culprit.diagnostic.resembles(of_module)) {
        culprits.clear();
        findings.add(describe_in_place(cx, of_module));
    }
    for culprit in culprits {
        findings.add(match culprit.suspect {
            ModulePart::ModuleAssembly => {
                let finding =
                    describe("the module's assembly", &culprit.diagnostic).blame_by(BlameMethod::Known);
                match is_guess
                    && !backend.knows_processor()
                    && culprit.diagnostic.mentions(Topic::MissingFeature)
                {
                    true => finding
                        .uncertain()
                        .note("the module names no processor; give it one with `mcpu` or `mattr`"),
                    false => finding,
                }
            }
            ModulePart::Definition(global) => describe(&quoted(&global.name()), &culprit.diagnostic)
                .symbol(global.name())
                .at(cx.site_of(global))
                .blame_by(BlameMethod::Recompile),
        });
    }
}

/// With no more of a place than LLVM itself gives.
fn describe_in_place(cx: &ModuleContext, diagnostic: &Diagnostic) -> Finding {
    let Some(function) = diagnostic.function.as_ref().and_then(|name| cx.module.global(name)) else {
        return describe("this module", diagnostic).blame_by(BlameMethod::Known);
    };
    let mut site = cx.site_of(function);
    site.position = diagnostic.position.clone().or(site.position);
    let mut finding = describe(&quoted(&function.name()), diagnostic);
    finding.notes.extend(diagnostic.pass.iter().map(|pass| format!("the backend was running `{pass}`")));
    finding.symbol(function.name()).at(site).blame_by(BlameMethod::Recompile)
}

fn describe(what: &str, diagnostic: &Diagnostic) -> Finding {
    let finding = Finding::new(format!("the backend fails on {what}: {diagnostic}"))
        .help("if the message does not show a fix, report it with the test that `irlint --confirm --reproducer=DIR` writes");
    Finding { confirmed: true, depends_on_backend: true, ..finding }
}

/// Marks the findings that `--confirm` bears out, and drops the failures that repeat any finding.
fn merge_confirmations(build: &BuildOptions, findings: &mut Vec<Finding>) {
    let is_failure = |finding: &Finding| finding.lint == LINT.info.name && finding.fails_in.is_empty();
    let failures: FxHashSet<_> = findings
        .iter()
        .filter(|finding| is_failure(finding))
        .map(|finding| (finding.module, finding.symbol.clone()))
        .collect();
    let mut foreseen = FxHashSet::default();
    for finding in findings.iter_mut().filter(|finding| !is_failure(finding)) {
        // A failure without a name is of the module as a whole.
        let places = finding
            .fails_in
            .iter()
            .flat_map(|name| [Some(name.clone()), None])
            .map(|name| (finding.module, name));
        let borne_out: Vec<_> = places.filter(|place| failures.contains(place)).collect();
        // Otherwise the mark would depend on whether the module happened to be bisected.
        finding.confirmed |= build.confirm && !borne_out.is_empty();
        foreseen.extend(borne_out);
    }
    findings.retain(|finding| {
        !is_failure(finding) || !foreseen.contains(&(finding.module, finding.symbol.clone()))
    });
}
