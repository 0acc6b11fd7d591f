//! Runs the checks of one module, and gathers its facts.

use std::cell::LazyCell;

use serde::{Deserialize, Serialize};

use super::Driver;
use super::proof::prove;
use crate::analysis::ub::{self, UbScope};
use crate::analysis::{HostBackend, ModuleContext};
use crate::backend;
use crate::facts::{Facts, Source};
use crate::lints::{self, Check, Findings, Lint};
use crate::model::{Finding, Gap, Level};
use crate::sys::{log, panics};

/// What is kept of a module once it is dropped.
#[derive(Serialize, Deserialize)]
pub struct ModuleResult {
    /// The module's own facts, then those of any images embedded in it.
    pub facts: Vec<Facts>,
    pub findings: Vec<Finding>,
    pub gaps: Vec<Gap>,
}

impl Driver<'_> {
    pub fn examine(&self, cx: &ModuleContext, source: Source) -> ModuleResult {
        log!(
            "checking {} for {} as {:?} IR: {}",
            source.origin(),
            cx.triple().text,
            cx.compilation.stage,
            self.plan()
        );
        // Facts come first, as their forecast of calls also answers for rejections.
        let facts = Facts::gather(cx, source, &self.needs);
        let mut found = Vec::new();
        let may_fail = match cx.compilation.host_backend {
            HostBackend::Unwatched => true,
            HostBackend::Follows => false,
            HostBackend::Ran(run) => !run.errors.is_empty(),
        };
        for &(lint, check) in &self.checks {
            match (check, cx.compilation.history) {
                (Check::Module(check) | Check::Hazard(check) | Check::Handles(check), _) => {
                    self.run(cx, lint, &mut found, |findings| check(cx, findings));
                }
                (Check::Suspicion(topic, _), _) if cx.backend_run().is_some() => {
                    found.extend(self.borne_out(cx, lint.info.name, *topic));
                }
                (Check::Cause(check), _) if may_fail => {
                    self.run(cx, lint, &mut found, |findings| check(cx, findings))
                }
                (Check::Final(check) | Check::Suspicion(_, check), _) if may_fail && cx.is_final() => {
                    self.run(cx, lint, &mut found, |findings| check(cx, findings))
                }
                (Check::History(check), Some(history)) => {
                    self.run(cx, lint, &mut found, |findings| check(cx, history, findings))
                }
                (Check::DanglingHandle(describe), Some(history)) => {
                    self.run(cx, lint, &mut found, |findings| {
                        findings.0.extend(history.dangling().iter().map(|event| describe(history, event)));
                    })
                }
                _ => {}
            }
        }
        self.describe_faults(cx, &mut found);
        if may_fail {
            self.run_backend_checks(cx, &mut found);
        }
        let inherited = cx.compilation.history.map(|history| history.gaps()).unwrap_or_default();
        inherited.into_iter().chain(cx.build.provided.failure().cloned()).for_each(|gap| cx.gap(gap));
        ModuleResult { facts, findings: found, gaps: cx.take_gaps() }
    }

    /// For an input that gave no module to examine.
    pub fn without_module(&self, source: Source, findings: Vec<Finding>, gaps: Vec<Gap>) -> ModuleResult {
        let mut facts = Facts::empty(source, &self.needs);
        facts.is_incomplete = true;
        ModuleResult { facts: vec![facts], findings, gaps }
    }

    fn plan(&self) -> String {
        let mut lints: Vec<_> = self
            .checks
            .iter()
            .filter(|(_, check)| !matches!(check, Check::Gap(_)))
            .map(|(lint, _)| lint.info.name)
            .collect();
        lints.dedup();
        let facts: Vec<_> = self.needs.iter().map(|need| need.name()).collect();
        format!("lints {}; facts {}", lints.join(" "), facts.join(" "))
    }

    /// A panic costs the findings of one check only.
    pub(super) fn run(
        &self,
        cx: &ModuleContext,
        lint: &Lint,
        found: &mut Vec<Finding>,
        check: impl FnOnce(&mut Findings),
    ) {
        let mut findings = Findings::default();
        let result = panics::catch(|| {
            panics::inject(lint.info.name);
            check(&mut findings);
        });
        match result {
            Ok(()) => found.extend(findings.0.into_iter().map(|finding| self.claim(lint, finding))),
            Err(panic) => cx.gap(panic.gap(format!("for {}", lint.info.name))),
        }
    }

    fn describe_faults(&self, cx: &ModuleContext, found: &mut Vec<Finding>) {
        let faults = match self.checks.iter().map(|(_, check)| check.ub_scope()).max() {
            None | Some(UbScope::Nothing) => return,
            Some(scope) => panics::catch(|| ub::faults(cx, scope)),
        };
        let faults = faults.map_err(|panic| cx.gap(panic.gap("for undefined behaviour"))).unwrap_or_default();
        let language = LazyCell::new(|| cx.language());
        for &(lint, check) in &self.checks {
            if let Check::Fault(_, describe) = check {
                let described = faults.iter().filter_map(|fault| describe(fault, *language));
                self.run(cx, lint, found, |findings| findings.0.extend(described));
            }
        }
    }

    #[inline(never)]
    fn run_backend_checks(&self, cx: &ModuleContext, found: &mut Vec<Finding>) {
        let has = |is_kind: fn(&Check) -> bool| self.checks.iter().any(|(_, check)| is_kind(check));
        if !cx.is_final() {
            if has(|check| matches!(check, Check::Final(_) | Check::Last(_) | Check::Rejection(..))) {
                let gap = Gap::input(backend::SUBJECT, "a link will optimise it again");
                cx.gap(
                    gap.cure("load the plugin into the linker too, or give the command `--passes='lto<O2>'`"),
                );
            }
            return prove(cx, found);
        }
        if has(|check| matches!(check, Check::Rejection(..))) {
            match panics::catch(|| lints::report_rejections(cx)) {
                Ok(rejections) => {
                    let claimed = rejections.into_iter().map(|(lint, finding)| self.claim(lint, finding));
                    // One whose lint is off keeps the module's failure from being reported in its place.
                    found.extend(claimed.filter(|finding| finding.level > Level::Allow || !cx.build.confirm));
                }
                Err(panic) => cx.gap(panic.gap(backend::SUBJECT)),
            }
        }
        if let Err(panic) = panics::catch(|| prove(cx, found)) {
            found.retain(|finding| finding.fails_in.is_empty());
            cx.gap(panic.gap(backend::SUBJECT));
        }
        for &(lint, check) in &self.checks {
            if let Check::Last(check) = check {
                self.run(cx, lint, found, |findings| check(cx, findings));
            }
        }
    }
}
