//! A finding that says that the backend will fail stands only if it does, on the whole module.

use super::Driver;
use crate::analysis::{ModuleContext, Proof};
use crate::backend::{Backend, Verdict, WholeModule};
use crate::lints::Check;
use crate::llvm::Topic;
use crate::model::{Finding, Level};
use crate::sys::log;

impl Driver<'_> {
    /// For a module that the host's backend gets next: what to report if that fails accordingly.
    pub fn suspicions(&self, cx: &ModuleContext) -> Vec<Finding> {
        let mut found = Vec::new();
        for &(lint, check) in &self.checks {
            if let Check::Suspicion(_, check) = check {
                self.run(cx, lint, &mut found, |findings| check(cx, findings));
            }
        }
        found
    }

    /// Those of a lint's suspicions that the host's backend has borne out.
    #[inline(never)]
    pub(super) fn borne_out(&self, cx: &ModuleContext, lint: &str, topic: Topic) -> Vec<Finding> {
        let errors =
            cx.backend_run().into_iter().flat_map(|run| &run.errors).filter(|error| error.mentions(topic));
        let stands = |finding: &Finding| {
            let is_its = |name: &String| finding.fails_in.contains(name);
            let error = errors.clone().find(|error| error.function.as_ref().is_some_and(is_its))?;
            Some(finding.clone().note(format!("LLVM: {error}")))
        };
        self.suspicions.iter().filter(|finding| finding.lint == lint).filter_map(stands).collect()
    }
}

pub(super) fn prove(cx: &ModuleContext, found: &mut Vec<Finding>) {
    let is_forecast = |finding: &Finding| !finding.fails_in.is_empty();
    let is_reported = |finding: &Finding| is_forecast(finding) && finding.level > Level::Allow;
    if cx.backend_run().is_some() {
        return found
            .iter_mut()
            .filter(|finding| is_forecast(finding))
            .for_each(|finding| finding.confirmed = true);
    }
    if cx.build.proof == Proof::Nothing || !found.iter().any(is_reported) {
        return;
    }
    match cx.get::<WholeModule>() {
        Some(Verdict::Emitted(_)) => {
            log!("the whole module compiles, so what its extracts showed is dropped");
            found.retain(|finding| !is_forecast(finding));
        }
        Some(Verdict::Rejected(diagnostic)) => {
            let is_foreseen = |name: &String| found.iter().any(|finding| finding.fails_in.contains(name));
            if diagnostic.function.as_ref().is_some_and(|name| !is_foreseen(name)) {
                Backend::of(cx).suspect_module(diagnostic);
            }
        }
        None => {
            for finding in found.iter_mut().filter(|finding| is_reported(finding)) {
                finding.level = Level::Warning;
                finding.notes.push("the whole module could not be compiled to make sure".to_owned());
            }
        }
    }
}
