//! What the backend will do with a module: what it rejects, and which calls it adds.
//!
//! Probes name the candidates. A probe lacks its context, so the function that holds a candidate
//! is then compiled alone, and only what that bears out is kept.

use rustc_hash::FxHashSet;

use super::references::{LINKER_SYMBOLS, is_named_in_ir, is_own_reference};
use super::verify::{Candidate, verify};
use super::{Backend, Cause, Outcome, Probe, Prober, Survey, selected_blocks};
use crate::llvm::{Function, Instruction};

/// Which calls are worth telling of.
pub struct Interest<'a> {
    pub wanted: &'a dyn Fn(&str) -> bool,
    /// Whether this function's call of this symbol must be borne out, whatever that costs.
    pub must_verify: &'a dyn Fn(Function, &str) -> bool,
}

pub struct Rejection<'m> {
    pub function: Function<'m>,
    pub instruction: Option<Instruction<'m>>,
    pub cause: Cause,
    /// In LLVM's words.
    pub reason: String,
}

impl Rejection<'_> {
    /// The function that is called, if a call is at fault; else the one that holds the fault.
    pub fn subject_name(&self) -> String {
        let callee = self.instruction.and_then(Instruction::callee).filter(|callee| !callee.is_intrinsic());
        callee.unwrap_or(self.function).name().into_owned()
    }
}

pub struct EmittedCall<'m> {
    pub function: Function<'m>,
    /// None for what the function as a whole needs, such as a stack probe.
    pub instruction: Option<Instruction<'m>>,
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
    /// None if the code was not surveyed.
    pub inline_assembly: Option<Vec<Instruction<'m>>>,
}

impl Interest<'_> {
    /// The rule for a [`Prober`]: a probe's own names, and the linker's, are of no interest.
    pub fn in_probes(&self) -> impl Fn(&str) -> bool {
        |symbol| !LINKER_SYMBOLS.contains(&symbol) && !symbol.contains("irlint_") && (self.wanted)(symbol)
    }
}

impl<'m> Forecast<'m> {
    pub fn new(
        backend: &Backend<'m>,
        mut survey: Survey<'_, 'm>,
        is_live: &dyn Fn(Function<'m>) -> bool,
        interest: &Interest,
    ) -> Self {
        let emitted = backend.module.functions().filter(|function| function.is_emitted());
        let mut by_function = survey.probes(emitted.collect());
        by_function.retain(|(_, probes)| !probes.is_empty());
        let probes: Vec<_> = by_function.iter().flat_map(|(_, probes)| probes.iter().copied()).collect();
        let (mut prober, wanted) = (Prober::default(), interest.in_probes());
        let mut outcomes = prober.run(backend, &probes, &wanted).into_iter();
        let mut candidates = Vec::new();
        for (function, probes) in by_function {
            let evidence = gather_evidence(function, probes.into_iter().zip(outcomes.by_ref()));
            if !evidence.is_empty() && is_live(function) {
                candidates.push(Candidate {
                    function,
                    size: function.instructions().count(),
                    evidence,
                    verdict: None,
                });
            }
        }
        let confirmed = verify(backend, &mut candidates, interest);
        let mut forecast = Self { inline_assembly: Some(survey.assembly), ..Self::default() };
        for candidate in &candidates {
            forecast.add_rejections(backend, candidate);
            forecast.add_calls(candidate, &confirmed, &wanted);
        }
        forecast
    }

    fn add_rejections(&mut self, backend: &Backend, candidate: &Candidate<'m>) {
        let Some(verdict) = candidate.verdict.as_ref().and_then(Outcome::rejection) else { return };
        let wording = |reason: &str| reason.replace(|c: char| c.is_ascii_digit(), "");
        let has_plain_cause = candidate
            .evidence
            .iter()
            .any(|(probe, outcome)| !matches!(probe, Probe::InContext(_)) && outcome.rejection().is_some());
        let mut causes = FxHashSet::default();
        for (probe, reason) in
            candidate.evidence.iter().filter_map(|(probe, outcome)| Some((*probe, outcome.rejection()?)))
        {
            let cause = Cause::of(probe, reason, &backend.triple);
            let (is_borne_out, reason) = match probe {
                // The probe's frame is rounded up, so the function must fail in the same words.
                Probe::Frame(..) => (wording(verdict) == wording(reason), verdict),
                // The function may have failed on any of its other instructions.
                Probe::InContext(at) if at.is_must_tail() => {
                    (cause == Cause::TailCall && verdict == reason, reason)
                }
                Probe::InContext(_) => (!has_plain_cause && verdict == reason, reason),
                _ => (true, reason),
            };
            if is_borne_out && causes.insert(cause.clone()) {
                let (function, instruction) = (candidate.function, probe.instruction());
                self.rejections.push(Rejection { function, instruction, cause, reason: reason.to_owned() });
            }
        }
    }

    fn add_calls(
        &mut self,
        candidate: &Candidate<'m>,
        confirmed: &FxHashSet<String>,
        wanted: &dyn Fn(&str) -> bool,
    ) {
        let Candidate { function, evidence, verdict, .. } = candidate;
        let (mut told, mut mispredicted) = (FxHashSet::default(), None);
        let mut tell = |symbol: &String, instruction, is_whole_operation| {
            if told.insert(symbol.clone()) {
                let (function, symbol, is_verified) = (*function, symbol.clone(), verdict.is_some());
                self.calls.push(EmittedCall {
                    function,
                    instruction,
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
        for (probe, outcome) in evidence {
            for symbol in outcome.undefined() {
                let is_real = match (verdict, *probe) {
                    (Some(verdict), _) => verdict.undefined().contains(symbol),
                    (None, Probe::Operation(at)) => {
                        confirmed.contains(symbol) && !is_merged(at) && !may_be_expanded(at)
                    }
                    (None, _) => false,
                };
                if is_real {
                    tell(
                        symbol,
                        probe.instruction(),
                        matches!(probe, Probe::Operation(_)) && outcome.undefined().len() == 1,
                    );
                } else {
                    mispredicted = mispredicted.or(probe.instruction());
                }
            }
        }
        // Context can turn one call into another, such as a narrower division.
        for symbol in verdict
            .iter()
            .flat_map(Outcome::undefined)
            .filter(|symbol| wanted(symbol) && !is_named_in_ir(*function, symbol))
        {
            tell(symbol, mispredicted, false);
        }
    }
}

/// Whether it calls a library function that its context could turn into code: a comparison of a
/// known length, or arithmetic.
fn may_be_expanded(instruction: Instruction) -> bool {
    instruction.callee().is_some_and(|callee| !callee.is_intrinsic())
        && instruction.inputs().any(|input| input.is_plain_data() || input.ty().kind().is_float())
}

/// The probes that showed something, of code that will be selected.
fn gather_evidence<'m, 'o>(
    function: Function<'m>,
    results: impl Iterator<Item = (Probe<'m>, &'o Outcome)>,
) -> Vec<(Probe<'m>, Outcome)> {
    let (mut evidence, mut selected) = (Vec::new(), None);
    for (probe, outcome) in
        results.filter(|(_, outcome)| outcome.rejection().is_some() || !outcome.undefined().is_empty())
    {
        let is_selected = probe.instruction().is_none_or(|at| {
            let blocks = selected.get_or_insert_with(|| selected_blocks(function));
            !at.is_unused() && at.block().is_some_and(|block| blocks.contains(&block))
        });
        let mut outcome = outcome.clone();
        if let Outcome::Emitted { undefined, .. } = &mut outcome {
            undefined.retain(|symbol| !is_own_reference(function, probe, symbol));
        }
        if is_selected && (outcome.rejection().is_some() || !outcome.undefined().is_empty()) {
            evidence.push((probe, outcome));
        }
    }
    evidence
}
