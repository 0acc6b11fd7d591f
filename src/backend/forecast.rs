//! What the backend will do with a module: what it rejects, and which calls it adds.
//!
//! Probes name the candidates. A probe lacks its context, so the function that holds a candidate
//! is then compiled alone, and only what that bears out is kept.

use rustc_hash::FxHashSet;

use super::probe::ProbeResult;
use super::references::{is_added_by_backend, is_named_in_ir, is_needed_from_library, is_own_reference};
use super::supply::{CallInterest, is_defined_here};
use super::verify::{Candidate, verify};
use super::{Backend, Depth, Probe, ProbeCache, Rejection, Survey, Verdict, WholeModule};
use crate::analysis::{Analysis, ModuleContext, Proof, Stage};
use crate::llvm::{Function, Instruction, Topic};
use crate::model::{Gap, Position};

pub struct EmittedCall<'m> {
    /// None for what the module as a whole needs, and for what could not be traced.
    pub function: Option<Function<'m>>,
    /// None for what the function as a whole needs, such as a stack probe.
    pub instruction: Option<Instruction<'m>>,
    /// From the host's own backend: the call's place, then that of each call that it was inlined at.
    pub positions: Vec<Position>,
    pub symbol: String,
    /// Whether the instruction turns into this one call and nothing else.
    pub is_whole_operation: bool,
    /// Whether this very function was compiled, not only a probe and another function like it.
    pub is_verified: bool,
}

#[derive(Default)]
pub struct Forecast<'m> {
    pub rejections: Vec<Rejection<'m>>,
    pub calls: Vec<EmittedCall<'m>>,
}

/// The forecast with the calls that matter to the program.
pub struct CallForecast;

impl Analysis for CallForecast {
    type Output<'m> = Forecast<'m>;

    fn run<'m>(cx: &ModuleContext<'m>) -> Forecast<'m> {
        let interest = CallInterest::of(cx);
        // A backend with no runtime to call can only reject, and that is for the link to tell.
        if !cx.is_final() && (interest.is_none() || cx.triple().lacks_runtime()) {
            return Forecast::default();
        }
        Forecast::new(cx, interest.as_ref())
    }
}

/// The cheaper forecast, for when no lint is about calls.
struct RejectionForecast;

impl Analysis for RejectionForecast {
    type Output<'m> = Forecast<'m>;

    fn run<'m>(cx: &ModuleContext<'m>) -> Forecast<'m> {
        Forecast::new(cx, None)
    }
}

pub fn rejections<'c, 'm>(cx: &'c ModuleContext<'m>) -> &'c [Rejection<'m>] {
    &cx.cached::<CallForecast>().unwrap_or_else(|| cx.get::<RejectionForecast>()).rejections
}

/// What the whole module's object file leaves undefined, if that is to be, or has been, looked at.
fn proven_references<'c>(cx: &'c ModuleContext, is_in_doubt: bool) -> Option<&'c [String]> {
    let is_wanted = is_in_doubt || cx.build.confirm || cx.build.proof == Proof::RejectionsAndReferences;
    match (is_wanted && cx.is_final()).then(|| cx.get::<WholeModule>())? {
        Some(Verdict::Emitted(object)) if object.has_symbols => Some(&object.undefined),
        _ => None,
    }
}

/// Whether the object file leaves the symbol undefined. None unless the whole module has been compiled.
pub fn is_left_undefined(cx: &ModuleContext, symbol: &str) -> Option<bool> {
    match cx.backend_run() {
        // These targets have names of their own for an undefined function, or no symbols at all.
        Some(_) if cx.triple().format == "xcoff" || cx.triple().intrinsic_prefix == "nvvm" => None,
        Some(run) => Some(run.symbols.as_ref()?.undefined.contains(symbol)),
        None => Some(proven_references(cx, false)?.iter().any(|name| name == symbol)),
    }
}

impl<'m> Forecast<'m> {
    fn new(cx: &ModuleContext<'m>, interest: Option<&CallInterest<'_, 'm>>) -> Self {
        match cx.backend_run() {
            Some(run) => Self::observed(cx, run, interest),
            None => Self::predicted(cx, interest),
        }
    }

    #[inline(never)]
    pub(super) fn predicted(cx: &ModuleContext<'m>, interest: Option<&CallInterest<'_, 'm>>) -> Self {
        let backend = Backend::of(cx);
        let depth =
            Depth { calls: interest.is_some(), lowering_follows: cx.compilation.stage != Stage::Final };
        let emitted = cx.module.functions().filter(|&function| {
            function.is_emitted() && interest.is_none_or(|interest| interest.covers(function))
        });
        let mut by_function = Survey::new(cx, depth).probes(emitted.collect());
        by_function.retain(|(_, probes)| !probes.is_empty());
        let probes: Vec<_> = by_function.iter().flat_map(|(_, probes)| probes.iter().copied()).collect();
        let wanted = |symbol: &str| {
            is_needed_from_library(cx.triple(), symbol)
                && interest.is_some_and(|interest| interest.wants(symbol))
        };
        let mut cache = ProbeCache::default();
        let mut results = cache.run(backend, &probes, &wanted).into_iter();
        let candidate = |(function, probes): (_, Vec<_>)| {
            candidate(cx, function, probes.into_iter().zip(results.by_ref()))
        };
        let mut candidates: Vec<_> = by_function.into_iter().filter_map(candidate).collect();
        let confirmed = verify(backend, &mut candidates, interest);
        let mut forecast = Self::default();
        let is_for_bans = interest.is_some_and(|interest| interest.is_for_bans);
        for candidate in &candidates {
            forecast.add_rejections(cx, candidate);
            forecast.add_calls(candidate, &confirmed, &wanted, is_for_bans);
        }
        let is_in_doubt = !forecast.rejections.is_empty() && cx.build.proof != Proof::Nothing;
        if interest.is_some()
            && let Some(undefined) = proven_references(cx, is_in_doubt)
        {
            forecast
                .calls
                .retain(|call| is_defined_here(cx, &call.symbol) || undefined.contains(&call.symbol));
            forecast.add_untraced(cx, undefined.iter(), &wanted);
        }
        forecast
    }

    /// Adds those of the whole module's undefined symbols that no call accounts for.
    pub(super) fn add_untraced<'s>(
        &mut self,
        cx: &ModuleContext<'m>,
        undefined: impl Iterator<Item = &'s String>,
        wanted: &dyn Fn(&str) -> bool,
    ) {
        let traced: FxHashSet<_> = self.calls.iter().map(|call| call.symbol.clone()).collect();
        for symbol in undefined
            .filter(|&symbol| !traced.contains(symbol) && wanted(symbol) && is_added_by_backend(cx, symbol))
        {
            let (symbol, positions) = (symbol.clone(), Vec::new());
            self.calls.push(EmittedCall {
                function: None,
                instruction: None,
                positions,
                symbol,
                is_whole_operation: false,
                is_verified: true,
            });
        }
    }

    fn add_rejections(&mut self, cx: &ModuleContext<'m>, candidate: &Candidate<'m>) {
        let Some(of_function) = candidate.verdict.as_ref().and_then(Verdict::rejection) else { return };
        let rejected =
            || candidate.evidence.iter().filter_map(|(probe, verdict)| Some((*probe, verdict.rejection()?)));
        let has_plain_cause = rejected().any(|(probe, _)| !matches!(probe, Probe::InContext(_)));
        let count = self.rejections.len();
        for (probe, of_probe) in rejected() {
            let (is_borne_out, diagnostic) = match probe {
                // The probe's frame is rounded up, so the function must fail in the same way.
                Probe::Frame(..) => (of_function.is_like(of_probe), of_function),
                // The function may have failed on any of its other instructions.
                Probe::InContext(at) if at.is_must_tail() => {
                    (of_probe.mentions(Topic::TailCall) && of_function.is_same(of_probe), of_probe)
                }
                Probe::InContext(_) => (!has_plain_cause && of_function.is_same(of_probe), of_probe),
                _ => (true, of_probe),
            };
            if is_borne_out {
                self.rejections.push(Rejection {
                    function: candidate.function,
                    probe,
                    diagnostic: diagnostic.clone(),
                });
            }
        }
        if self.rejections.len() == count {
            Backend::of(cx).suspect_module(of_function);
        }
        if candidate.symbols().next().is_some() {
            let gap =
                Gap::input("which calls the backend adds to a function", "the backend rejects that function");
            cx.gap(gap.cure("fix the rejection first").at(cx.site_of(*candidate.function)));
        }
    }

    fn add_calls(
        &mut self,
        candidate: &Candidate<'m>,
        confirmed: &FxHashSet<String>,
        wanted: &dyn Fn(&str) -> bool,
        tells_each_place: bool,
    ) {
        let Candidate { function, evidence, verdict, is_compiled, .. } = candidate;
        let (mut told, mut mispredicted) = (FxHashSet::default(), None);
        let mut tell = |symbol: &String, instruction, is_whole_operation, may_repeat| {
            if told.insert(symbol.clone()) || may_repeat {
                let (function, symbol, is_verified) = (Some(*function), symbol.clone(), verdict.is_some());
                self.calls.push(EmittedCall {
                    function,
                    instruction,
                    positions: Vec::new(),
                    symbol,
                    is_whole_operation,
                    is_verified,
                });
            }
        };
        let is_merged = |at| {
            evidence
                .iter()
                .any(|(probe, _)| matches!(*probe, Probe::Pair(first, second) if first == at || second == at))
        };
        for (probe, of_probe) in evidence {
            for symbol in of_probe.undefined() {
                let is_real = match (verdict, *probe) {
                    (Some(verdict), _) => verdict.undefined().contains(symbol),
                    (None, Probe::Operation(at)) if !is_compiled => {
                        confirmed.contains(symbol) && !is_merged(at) && !may_be_expanded(at)
                    }
                    (None, _) => false,
                };
                if is_real {
                    tell(
                        symbol,
                        probe.instruction(),
                        matches!(probe, Probe::Operation(_)) && of_probe.undefined().len() == 1,
                        tells_each_place,
                    );
                } else if let Some(inverse) = candidate
                    .inverse_comparison(*probe, symbol)
                    .filter(|symbol| tells_each_place && wanted(symbol))
                {
                    tell(inverse, probe.instruction(), false, true);
                } else {
                    mispredicted = mispredicted.or(probe.instruction());
                }
            }
        }
        // Context can turn one call into another, such as a narrower division.
        for symbol in verdict
            .iter()
            .flat_map(Verdict::undefined)
            .filter(|symbol| wanted(symbol) && !is_named_in_ir(*function, symbol))
        {
            tell(symbol, mispredicted, false, false);
        }
    }
}

/// Whether it calls a library function that its context could turn into code: a comparison of a
/// known length, or arithmetic.
fn may_be_expanded(instruction: Instruction) -> bool {
    instruction.callee().is_some_and(|callee| !callee.is_intrinsic())
        && instruction.inputs().any(|input| input.is_constant_data() || input.ty().kind().is_float())
}

/// The function, if it will be emitted, and a probe of code that will be selected showed something.
fn candidate<'m, 'r>(
    cx: &ModuleContext<'m>,
    function: Function<'m>,
    results: impl Iterator<Item = (Probe<'m>, &'r ProbeResult)>,
) -> Option<Candidate<'m>> {
    let shows_something =
        |verdict: &Verdict| verdict.rejection().is_some() || !verdict.undefined().is_empty();
    let is_selected =
        |probe: Probe<'m>| probe.instruction().is_none_or(|at| !at.is_unused() && cx.is_reachable(at));
    let (mut evidence, mut needs_context) = (Vec::new(), false);
    for (probe, result) in results {
        match result {
            ProbeResult::Judged(verdict) if shows_something(verdict) && is_selected(probe) => {
                let mut verdict = verdict.clone();
                if let Verdict::Emitted(object) = &mut verdict {
                    object.undefined.retain(|symbol| !is_own_reference(function, probe, symbol));
                }
                evidence.extend(shows_something(&verdict).then_some((probe, verdict)));
            }
            ProbeResult::NeedsContext => needs_context |= is_selected(probe),
            ProbeResult::Judged(_) | ProbeResult::Unchecked => {}
        }
    }
    ((needs_context || !evidence.is_empty()) && cx.is_live(*function)).then(|| Candidate {
        function,
        size: function.instructions().count(),
        evidence,
        needs_context,
        is_compiled: false,
        verdict: None,
    })
}
