//! Follows symptoms from function to function through a replay. After each pass, only the
//! functions that it was given are looked at.

use rustc_hash::{FxHashMap, FxHashSet};

use super::replay::Examiner;
use crate::backend::{Depth, Interest, Prober, Survey, Symptom};
use crate::llvm::{Function, Library, Module};

#[derive(Default)]
pub struct CodeTrail {
    symptoms: FxHashSet<Symptom>,
    prober: Prober,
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
        examiner: &'m dyn Examiner,
        module: Module<'m>,
        functions: Vec<Function<'m>>,
        step: Option<(&str, bool)>,
    ) {
        if self.symptoms.is_empty() {
            return;
        }
        let backend = examiner.backend(module);
        let library = Library::new(&backend.triple);
        let calls = self.symptoms.iter().any(|symptom| matches!(symptom, Symptom::Calls(_)));
        let mut survey = Survey::new(&backend, &library, Depth { calls, lowering_follows: false });
        let functions =
            survey.probes(functions.into_iter().filter(|function| !function.is_declaration()).collect());
        let probes: Vec<_> = functions.iter().flat_map(|(_, probes)| probes.iter().copied()).collect();
        let symptoms = &self.symptoms;
        let interest = Interest {
            wanted: &|symbol| symptoms.contains(&Symptom::Calls(symbol.to_owned())),
            must_verify: &|_, _| false,
        };
        let mut outcomes = self.prober.run(&backend, &probes, &interest.in_probes()).into_iter();
        let mut found = Vec::new();
        for (function, probes) in &functions {
            let shown = probes
                .iter()
                .zip(outcomes.by_ref())
                .flat_map(|(probe, outcome)| Symptom::all(*probe, outcome, &backend.triple));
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
            let callees = function
                .instructions()
                .filter_map(|call| call.callee())
                .filter(|callee| !callee.is_declaration());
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
        let mut pending = vec![if is_new { function.split('.').next()? } else { function }];
        let mut seen = FxHashSet::default();
        while let Some(source) = pending.pop() {
            if let Some(origin) = self.origins.get(source).and_then(|origins| origins.get(symptom)) {
                return origin.clone();
            }
            if moves_code && seen.insert(source) {
                pending.extend(self.callees.get(source).into_iter().flatten().map(String::as_str));
            }
        }
        Some(pass.to_owned())
    }
}
