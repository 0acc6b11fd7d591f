//! Blames what no trigger explains, by running the pipeline again and looking after each pass.
//!
//! A large module is looked at only every so many steps; a second run then looks at each step of
//! the ranges in which something appeared.

use std::cell::{Cell, RefCell};
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::trail::CodeTrail;
use crate::analysis::ModuleContext;
use crate::analysis::watch::{Listener, Watch};
use crate::backend::{Backend, ModulePart};
use crate::llvm::{MachineView, Module, PassRun};
use crate::model::{BlameMethod, Finding, GapKind, Report};

/// How many instructions the lints may look at, over all the steps of one run.
const BUDGET: usize = 20_000_000;
/// What compiling one function costs, in the same unit.
const COMPILE_COST: usize = 100_000;

/// Examines the module as it is at some step.
pub trait Examiner {
    fn context<'m>(&'m self, module: Module<'m>, host: Option<MachineView<'m>>) -> ModuleContext<'m>;
    fn findings(&self, cx: &ModuleContext) -> Report;
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Appearance {
    NotYetSeen,
    AppearedWithin(RangeInclusive<usize>),
    InInput,
    CausedBy(String),
}

/// What a first run leaves for a second to find out.
#[derive(Clone, Serialize, Deserialize)]
pub struct Narrowing {
    sought: Vec<(Finding, Appearance)>,
    windows: Vec<RangeInclusive<usize>>,
}

pub struct Replay {
    examiner: Box<dyn Examiner>,
    trail: RefCell<CodeTrail>,
    sought: RefCell<Vec<(Finding, Appearance)>>,
    stride: usize,
    /// For the second run: the steps to look after.
    windows: Option<Vec<RangeInclusive<usize>>>,
    last_look: Cell<usize>,
    /// Why a look failed, if one did. The first pass at fault may then have gone unseen.
    failure: RefCell<Option<String>>,
}

impl Replay {
    /// `steps` is how many passes changed the IR when the findings were made.
    pub fn new(
        examiner: Box<dyn Examiner>,
        module: Module,
        host: Option<MachineView>,
        findings: &[Finding],
        steps: usize,
    ) -> Self {
        let symptoms = findings.iter().filter_map(|finding| {
            if let BlameMethod::FollowCode(symptom) = &finding.blame_method {
                Some(symptom.clone())
            } else {
                None
            }
        });

        let sought = findings
            .iter()
            .filter(|finding| matches!(finding.blame_method, BlameMethod::Relint | BlameMethod::Recompile));
        let compiles =
            findings.iter().filter(|finding| finding.blame_method == BlameMethod::Recompile).count();
        let cost = module.functions().map(|function| 1 + function.instructions().count()).sum::<usize>()
            + compiles * COMPILE_COST;
        let replay = Self {
            examiner,
            trail: RefCell::new(CodeTrail::new(symptoms.collect())),
            sought: RefCell::new(sought.map(|finding| (finding.clone(), Appearance::NotYetSeen)).collect()),
            stride: (cost.saturating_mul(steps) / BUDGET).clamp(1, steps.isqrt().max(1)),
            windows: None,
            last_look: Cell::new(0),
            failure: RefCell::default(),
        };
        replay.with_context(module, host, |cx| {
            replay.trail.borrow_mut().update(cx, cx.module.functions().collect(), None)
        });
        replay.look(module, host, 0, &Appearance::InInput);
        replay
    }

    /// None if no second run is needed.
    pub fn narrowing(&self) -> Option<Narrowing> {
        let (mut sought, mut windows) = (self.sought.borrow().clone(), Vec::new());
        for (_, appearance) in &mut sought {
            if let Appearance::AppearedWithin(window) = appearance {
                windows.push(window.clone());
                *appearance = Appearance::NotYetSeen;
            }
        }
        (!windows.is_empty()).then_some(Narrowing { sought, windows })
    }

    /// The second run. It blames only what the first could not.
    pub fn narrowed(examiner: Box<dyn Examiner>, Narrowing { sought, windows }: Narrowing) -> Self {
        let (trail, last_look, failure) = Default::default();
        Self {
            examiner,
            trail,
            sought: RefCell::new(sought),
            stride: 1,
            windows: Some(windows),
            last_look,
            failure,
        }
    }

    pub fn failure(&self) -> Option<String> {
        self.failure.borrow().clone()
    }

    fn with_context<'m, T>(
        &'m self,
        module: Module<'m>,
        host: Option<MachineView<'m>>,
        look: impl FnOnce(&ModuleContext<'m>) -> T,
    ) -> T {
        let cx = self.examiner.context(module, host);
        let result = look(&cx);
        if let Some(gap) = cx.take_gaps().into_iter().find(|gap| gap.kind == GapKind::Failure) {
            self.failure.replace(Some(gap.cause));
        }
        result
    }

    fn findings(&self, module: Module, host: Option<MachineView>) -> Vec<Finding> {
        let report = self.examiner.findings(&self.examiner.context(module, host));
        if let Some(gap) = report.gaps_of(GapKind::Failure).next() {
            self.failure.replace(Some(gap.message.clone()));
        }
        report.findings
    }

    pub fn culprit(&self, finding: &Finding) -> Option<String> {
        if let BlameMethod::FollowCode(symptom) = &finding.blame_method {
            return self.trail.borrow().culprit(finding.site.function.as_ref()?, symptom);
        }
        match &self.sought.borrow().iter().find(|(sought, _)| sought.is_like(finding))?.1 {
            Appearance::CausedBy(pass) => Some(pass.clone()),
            _ => None,
        }
    }

    fn look(&self, module: Module, host: Option<MachineView>, step: usize, if_present: &Appearance) {
        let since = self.last_look.replace(step);
        let is_exact = step <= since + 1 || self.windows.is_some();
        let mut present = None;
        for (finding, appearance) in self
            .sought
            .borrow_mut()
            .iter_mut()
            .filter(|(_, appearance)| *appearance == Appearance::NotYetSeen)
        {
            let is_present = if finding.blame_method == BlameMethod::Recompile {
                let definition = finding
                    .symbol
                    .as_ref()
                    .and_then(|name| module.global(name))
                    .filter(|global| global.is_emitted());
                definition.is_some_and(|global| {
                    self.with_context(module, host, |cx| {
                        !Backend::of(cx).culprits(&[ModulePart::Definition(global)]).is_empty()
                    })
                })
            } else {
                present
                    .get_or_insert_with(|| self.findings(module, host))
                    .iter()
                    .any(|other| other.is_like(finding))
            };
            if is_present {
                *appearance =
                    if is_exact { if_present.clone() } else { Appearance::AppearedWithin(since + 1..=step) };
            }
        }
    }
}

impl Listener for Replay {
    fn changed(&self, watch: &Watch, step: PassRun) {
        let (module, number) = (step.module, watch.changes());
        let pass = watch.name(step.pass);
        if !step.is_wrapper && self.windows.is_none() {
            let functions =
                if step.unit.is_module() { module.functions().collect() } else { step.unit.functions() };
            let moves_code = step.unit.function().is_none();
            self.with_context(module, step.machine, |cx| {
                self.trail.borrow_mut().update(cx, functions.into_vec(), Some((&pass, moves_code)))
            });
        }
        let is_due = match &self.windows {
            None => number % self.stride == 0 || step.unit.is_module(),
            Some(windows) => windows.iter().any(|window| window.contains(&number)),
        };
        if is_due {
            self.look(module, step.machine, number, &Appearance::CausedBy(pass));
        }
    }
}
