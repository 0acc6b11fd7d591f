use rustc_hash::FxHashSet;

use crate::analysis::{InlineAssemblyCalls, ModuleContext};
use crate::backend::{Backend, Extract, Suspect, Verdict, WholeModule};
use crate::lints::Findings;
use crate::llvm::{Diagnostic, quoted};
use crate::model::{BlameMethod, Finding, Gap};

lint! {
    /// A crash or an error of the real backend that no other lint foresaw.
    ///
    /// The whole module is compiled in a child process under `--confirm`, and also when the backend
    /// has rejected an extract of it for a cause that no lint knows. If that fails, the module is
    /// bisected until each function or global at fault is known. Where another lint has reported
    /// the same definition, that finding is marked as confirmed instead.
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
    /// irlint --confirm spin.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Follow LLVM's message. A crash is LLVM's bug: report it with the test that
    /// `--reproducer=DIR` writes.
    "backend-failure", Error, [Last(check), Review(merge_confirmations)]
}

fn check(cx: &ModuleContext, findings: &mut Findings) {
    let backend = Backend::of(cx);
    if !(cx.build.confirm || (backend.is_module_suspect() && can_stand_in_for_host(cx))) {
        return;
    }
    let Some(Verdict::Rejected(of_module)) = cx.get::<WholeModule>() else { return };
    let definitions =
        cx.module.globals().filter(|&global| cx.is_live(global) && global.section() != "llvm.metadata");
    let assembly = (!cx.module.assembly().is_empty()).then_some(Suspect::ModuleAssembly);
    let suspects: Vec<_> = definitions.map(Suspect::Definition).chain(assembly).collect();
    let culprits = if backend.takes_extracts() { backend.culprits(&suspects) } else { Vec::new() };
    if culprits.is_empty() {
        // What a last clean-up will drop may be all that fails.
        let has_dead_code = cx.module.globals().any(|global| global.is_emitted() && !cx.is_live(global));
        let of_live_code = match has_dead_code {
            true => backend.compile_one(Extract::LiveModule).and_then(|verdict| verdict.rejection().cloned()),
            false => Some(of_module.clone()),
        };
        if let Some(diagnostic) = of_live_code {
            let function = diagnostic.function.as_ref().and_then(|name| cx.module.global(name));
            let site = function.map(|function| cx.site_of(function)).unwrap_or_default();
            findings.add(describe("this module", &diagnostic).at(site).blame_by(BlameMethod::Known));
        }
    }
    for culprit in culprits {
        findings.add(match culprit.suspect {
            Suspect::ModuleAssembly => {
                describe("the module's assembly", &culprit.diagnostic).blame_by(BlameMethod::Known)
            }
            Suspect::Definition(global) => describe(&quoted(&global.name()), &culprit.diagnostic)
                .symbol(global.name())
                .at(cx.site_of(global))
                .blame_by(BlameMethod::Recompile),
        });
    }
}

/// Our backend always assembles, so it may reject text that the host leaves to another assembler.
fn can_stand_in_for_host(cx: &ModuleContext) -> bool {
    let has_assembly = || !cx.module.assembly().is_empty() || !cx.get::<InlineAssemblyCalls>().is_empty();
    let differs =
        cx.compilation.host_machine.is_some_and(|host| !host.integrates_assembler()) && has_assembly();
    if differs {
        cx.gap(Gap::input("the module's assembly", "it is meant for another assembler than LLVM's"));
    }
    !differs
}

fn describe(what: &str, diagnostic: &Diagnostic) -> Finding {
    let finding = Finding::new(format!("the backend fails on {what}: {diagnostic}"))
        .help("if the message does not show a fix, report it with the test that `--reproducer=DIR` writes");
    Finding { confirmed: true, depends_on_backend: true, ..finding }
}

/// Marks the findings that the real backend bears out, and drops the failures that repeat them.
fn merge_confirmations(findings: &mut Vec<Finding>) {
    let is_failure = |finding: &Finding| finding.lint == LINT.info.name;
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
        finding.confirmed |= !borne_out.is_empty();
        foreseen.extend(borne_out);
    }
    findings.retain(|finding| {
        !is_failure(finding) || !foreseen.contains(&(finding.module, finding.symbol.clone()))
    });
}
