use rustc_hash::FxHashSet;

use crate::backend::{Outcome, Suspect};
use crate::facts::Program;
use crate::lints::Findings;
use crate::report::{Finding, Trace, quoted};
use crate::subject::Subject;

lint! {
    /// A crash or an error of the real backend that no other lint foresaw. It needs `--confirm`.
    ///
    /// The module is compiled in a child process. If that fails, its halves are, until each
    /// function or global at fault is known. Where another lint has reported the same definition,
    /// that finding is marked as confirmed instead.
    ///
    /// A backend that takes over 30 seconds, plus 10 ms for each instruction, gives a warning.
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
    "backend-failure", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    let Some(whole @ (Outcome::Rejected(_) | Outcome::Endless)) = subject.confirmation() else { return };
    let definitions = subject
        .module
        .globals()
        .filter(|&global| subject.is_live(global) && global.section() != "llvm.metadata")
        .map(Suspect::Definition);
    let assembly = (!subject.module.assembly().is_empty()).then_some(Suspect::ModuleAssembly);
    let culprits = subject.backend.culprits(&definitions.chain(assembly).collect::<Vec<_>>());
    // What a last clean-up will drop may be all that fails.
    if culprits.is_empty()
        && subject.module.globals().all(|global| subject.is_live(global) == global.is_emitted())
    {
        findings.add(describe("this module", whole).trace(Trace::Settled));
    }
    for culprit in culprits {
        findings.add(match culprit.suspect {
            Suspect::ModuleAssembly => {
                describe("the module's assembly", &culprit.outcome).trace(Trace::Settled)
            }
            Suspect::Definition(global) => describe(&quoted(&global.name()), &culprit.outcome)
                .symbol(global.name())
                .at(subject.site_of(global))
                .trace(Trace::Compile),
        });
    }
}

fn describe(what: &str, outcome: &Outcome) -> Finding {
    let finding = match outcome.rejection() {
        Some(reason) => Finding::new(format!("the backend fails on {what}: {reason}")),
        None => Finding::new(format!("the backend did not finish {what} in time"))
            .uncertain()
            .trace(Trace::Settled),
    };
    Finding {
        confirmed: true,
        ..finding.help(
            "if the message does not show a fix, report it with the test that `--reproducer=DIR` writes",
        )
    }
}

/// Marks the findings that the real backend bears out, and drops the failures that repeat them.
pub fn merge_confirmations(findings: &mut Vec<Finding>, program: &Program) {
    let is_failure = |finding: &Finding| finding.lint == LINT.name;
    let failures: FxHashSet<_> = findings
        .iter()
        .filter(|finding| is_failure(finding))
        .map(|finding| (finding.unit, finding.symbol.clone()))
        .collect();
    let mut foreseen = FxHashSet::default();
    for finding in findings.iter_mut().filter(|finding| !is_failure(finding)) {
        // A failure without a name is of the module as a whole.
        let places = finding
            .fails_in
            .iter()
            .flat_map(|name| [Some(name.clone()), None])
            .map(|name| (finding.unit, name));
        let borne_out: Vec<_> = places.filter(|place| failures.contains(place)).collect();
        let undefined = program.units[finding.unit].confirmed_symbols.iter().flatten();
        let stays_undefined = finding.lint == "libcall-unavailable"
            && undefined.into_iter().any(|name| Some(name) == finding.symbol.as_ref());
        finding.confirmed = !borne_out.is_empty() || stays_undefined;
        foreseen.extend(borne_out);
    }
    findings.retain(|finding| {
        !is_failure(finding) || !foreseen.contains(&(finding.unit, finding.symbol.clone()))
    });
}
