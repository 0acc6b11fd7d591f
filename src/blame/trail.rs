//! Follows symptoms from function to function through a replay. After each pass, only the
//! functions that it was given are looked at.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::{CallGraph, ModuleContext, walk};
use crate::backend::{Backend, Depth, Probe, ProbeCache, Rejection, Survey, Verdict};
use crate::lints;
use crate::llvm::Function;
use crate::model::Symptom;

#[derive(Default)]
pub(super) struct CodeTrail {
    symptoms: FxHashSet<Symptom>,
    probe_cache: ProbeCache,
    /// For each function, the pass that first gave its code each symptom. None for the input.
    origins: FxHashMap<String, FxHashMap<Symptom, Option<String>>>,
    callees: FxHashMap<String, FxHashSet<String>>,
}

impl CodeTrail {
    pub fn new(symptoms: FxHashSet<Symptom>) -> Self {
        Self { symptoms, ..Self::default() }
    }

    pub fn culprit(&self, function: &str, symptom: &Symptom) -> Option<String> {
        self.origins.get(function)?.get(symptom)?.clone()
    }

    /// `step` is the pass, and whether it can move code between functions.
    pub fn update<'m>(
        &mut self,
        cx: &ModuleContext<'m>,
        functions: Vec<Function<'m>>,
        step: Option<(&str, bool)>,
    ) {
        if self.symptoms.is_empty() {
            return;
        }

        let calls = self.symptoms.iter().any(|symptom| matches!(symptom, Symptom::Calls(_)));
        let mut survey = Survey::new(cx, Depth { calls, lowering_follows: false });
        let functions =
            survey.probes(functions.into_iter().filter(|function| !function.is_declaration()).collect());
        let probes: Vec<_> = functions.iter().flat_map(|(_, probes)| probes.iter().copied()).collect();
        let symptoms = &self.symptoms;
        let wanted = |symbol: &str| symptoms.contains(&Symptom::Calls(symbol.to_owned()));
        let mut results = self.probe_cache.run(Backend::of(cx), &probes, &wanted).into_iter();
        let mut found = Vec::new();
        for (function, probes) in &functions {
            let verdicts = probes
                .iter()
                .zip(results.by_ref())
                .filter_map(|(&probe, result)| Some((probe, result.verdict()?)));
            let shown = verdicts.flat_map(|(probe, verdict)| symptoms_of(cx, *function, probe, verdict));
            found.push((
                *function,
                shown.filter(|symptom| symptoms.contains(symptom)).collect::<FxHashSet<_>>(),
            ));
        }
        let origins: Vec<_> = found
            .iter()
            .map(|(function, shown)| {
                shown
                    .iter()
                    .map(|symptom| (symptom.clone(), self.origin(&function.name(), symptom, step)))
                    .collect()
            })
            .collect();
        for ((function, _), origins) in found.into_iter().zip(origins) {
            let callees =
                cx.get::<CallGraph>().callees(function).into_iter().filter(|callee| !callee.is_declaration());
            self.callees.insert(
                function.name().into_owned(),
                callees.map(|callee| callee.name().into_owned()).collect(),
            );
            self.origins.insert(function.name().into_owned(), origins);
        }
    }

    fn origin(&self, function: &str, symptom: &Symptom, step: Option<(&str, bool)>) -> Option<String> {
        let (pass, moves_code) = step?;
        // A function that is new is a clone, of the one that its name starts with.
        let is_new = !self.origins.contains_key(function);
        let start = if is_new { function.split('.').next()? } else { function };
        let callees = |source: &str| {
            self.callees.get(source).filter(|_| moves_code).into_iter().flatten().map(String::as_str)
        };
        let inherited = walk([start], callees).find_map(|source| self.origins.get(source)?.get(symptom));
        inherited.cloned().unwrap_or_else(|| Some(pass.to_owned()))
    }
}

fn symptoms_of<'m>(
    cx: &ModuleContext<'m>,
    function: Function<'m>,
    probe: Probe<'m>,
    verdict: &Verdict,
) -> Vec<Symptom> {
    match verdict {
        Verdict::Emitted(object) => object.undefined.iter().cloned().map(Symptom::Calls).collect(),
        Verdict::Rejected(diagnostic) => {
            vec![lints::symptom_of(cx, &Rejection { function, probe, diagnostic: diagnostic.clone() })]
        }
    }
}
