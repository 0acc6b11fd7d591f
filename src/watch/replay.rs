//! Blames what no trigger explains, by running the pipeline again and looking after each pass.
//!
//! A large module is looked at only every so many steps; a second run then looks at each step of
//! the ranges in which something appeared.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;

use super::trail::CodeTrail;
use super::{Listener, Step, Watch};
use crate::backend::{Backend, Suspect};
use crate::llvm::Module;
use crate::report::{Finding, Trace};

/// How many instructions the lints may look at, over all the steps of one run.
const BUDGET: usize = 20_000_000;
/// What compiling one function costs, in the same unit.
const COMPILE_COST: usize = 100_000;

/// Examines the module as it is at some step.
pub trait Examiner {
    fn backend<'m>(&'m self, module: Module<'m>) -> Backend<'m>;
    fn findings(&self, module: Module) -> Vec<Finding>;
}

#[derive(Clone, PartialEq)]
enum Verdict {
    NotYetSeen,
    AppearedWithin(RangeInclusive<usize>),
    InInput,
    CausedBy(String),
}

pub struct Replay {
    examiner: Box<dyn Examiner>,
    trail: RefCell<CodeTrail>,
    sought: RefCell<Vec<(Finding, Verdict)>>,
    stride: usize,
    /// For the second run: the steps to look after.
    windows: Option<Vec<RangeInclusive<usize>>>,
    last_look: Cell<usize>,
}

impl Replay {
    /// `steps` is how many passes changed the IR when the findings were made.
    pub fn new(examiner: Box<dyn Examiner>, module: Module, findings: &[Finding], steps: usize) -> Self {
        let symptoms = findings.iter().filter_map(|finding| {
            if let Trace::Code(symptom) = &finding.trace { Some(symptom.clone()) } else { None }
        });
        let mut trail = CodeTrail::new(symptoms.collect());
        trail.update(&*examiner, module, module.functions().collect(), None);
        let sought = findings.iter().filter(|finding| matches!(finding.trace, Trace::Lint | Trace::Compile));
        let compiles = findings.iter().filter(|finding| finding.trace == Trace::Compile).count();
        let cost = module.functions().map(|function| 1 + function.instructions().count()).sum::<usize>()
            + compiles * COMPILE_COST;
        let replay = Self {
            examiner,
            trail: RefCell::new(trail),
            sought: RefCell::new(sought.map(|finding| (finding.clone(), Verdict::NotYetSeen)).collect()),
            stride: (cost.saturating_mul(steps) / BUDGET).clamp(1, steps.isqrt().max(1)),
            windows: None,
            last_look: Cell::new(0),
        };
        replay.look(module, 0, &Verdict::InInput);
        replay
    }

    /// Readies the second run, and says whether it is needed.
    pub fn narrow(&mut self) -> bool {
        let mut windows = Vec::new();
        for (_, verdict) in self.sought.get_mut() {
            if let Verdict::AppearedWithin(window) = verdict {
                windows.push(window.clone());
                *verdict = Verdict::NotYetSeen;
            }
        }
        !self.windows.insert(windows).is_empty()
    }

    pub fn culprit(&self, finding: &Finding) -> Option<String> {
        if let Trace::Code(symptom) = &finding.trace {
            return self.trail.borrow().culprit(finding.site.function.as_ref()?, symptom);
        }
        match &self.sought.borrow().iter().find(|(sought, _)| sought.is_like(finding))?.1 {
            Verdict::CausedBy(pass) => Some(pass.clone()),
            _ => None,
        }
    }

    fn look(&self, module: Module, step: usize, if_present: &Verdict) {
        let since = self.last_look.replace(step);
        let is_exact = step <= since + 1 || self.windows.is_some();
        let mut present = None;
        for (finding, verdict) in
            self.sought.borrow_mut().iter_mut().filter(|(_, verdict)| *verdict == Verdict::NotYetSeen)
        {
            let is_present = if finding.trace == Trace::Compile {
                let definition = finding
                    .symbol
                    .as_ref()
                    .and_then(|name| module.global(name))
                    .filter(|global| global.is_emitted());
                definition.is_some_and(|global| {
                    !self.examiner.backend(module).culprits(&[Suspect::Definition(global)]).is_empty()
                })
            } else {
                present
                    .get_or_insert_with(|| self.examiner.findings(module))
                    .iter()
                    .any(|other| other.is_like(finding))
            };
            if is_present {
                *verdict =
                    if is_exact { if_present.clone() } else { Verdict::AppearedWithin(since + 1..=step) };
            }
        }
    }
}

impl Listener for Replay {
    fn changed(&self, watch: &Watch, step: Step) {
        let (Some(module), number) = (watch.module(), watch.changes()) else { return };
        let pass = watch.name(step.pass);
        if !step.is_wrapper && self.windows.is_none() {
            let functions =
                if step.unit.is_module() { module.functions().collect() } else { step.unit.functions() };
            self.trail.borrow_mut().update(
                &*self.examiner,
                module,
                functions,
                Some((&pass, step.unit.function().is_none())),
            );
        }
        let is_due = match &self.windows {
            None => number % self.stride == 0 || step.unit.is_module(),
            Some(windows) => windows.iter().any(|window| window.contains(&number)),
        };
        if is_due {
            self.look(module, number, &Verdict::CausedBy(pass));
        }
    }
}
