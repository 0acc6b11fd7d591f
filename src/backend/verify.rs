//! Checks what probes suggest, by compiling the functions that they came from.

use rustc_hash::{FxHashMap, FxHashSet};

use super::supply::CallInterest;
use super::{Backend, Extract, Probe, Verdict};
use crate::analysis::HelperKind;
use crate::llvm::{Function, Opcode};

/// A function of which some probe showed something.
pub(super) struct Candidate<'m> {
    pub function: Function<'m>,
    pub size: usize,
    pub(super) evidence: Vec<(Probe<'m>, Verdict)>,
    /// Whether it has an operation that makes no valid probe.
    pub(super) needs_context: bool,
    pub(super) is_compiled: bool,
    /// None if it was not compiled, or if that left a gap.
    pub verdict: Option<Verdict>,
}

impl Candidate<'_> {
    pub fn symbols(&self) -> impl Iterator<Item = &String> {
        self.evidence.iter().flat_map(|(_, verdict)| verdict.undefined())
    }

    /// A branch may test the opposite of a comparison, and so call `__nedf2` where its probe calls `__eqdf2`.
    pub fn inverse_comparison(&self, probe: Probe, predicted: &str) -> Option<&String> {
        let compares = |probe: Probe| probe.instruction().is_some_and(|at| at.opcode() == Opcode::LLVMFCmp);
        let kind = HelperKind::of(predicted).filter(|_| compares(probe))?;
        let is_comparison = |symbol: &String| {
            let mut users = self.evidence.iter().filter(|(_, verdict)| verdict.undefined().contains(symbol));
            users.all(|(probe, _)| compares(*probe)) && symbol.starts_with("__")
        };
        let mut undefined = self.verdict.as_ref()?.undefined().iter();
        undefined.find(|symbol| HelperKind::of(symbol) == Some(kind) && is_comparison(symbol))
    }
}

/// Compiles candidates alone, and returns the symbols that one of them really needs. Past a
/// budget, it stops at the first function that bears each symbol out.
pub fn verify<'m>(
    backend: Backend<'_, 'm>,
    candidates: &mut [Candidate<'m>],
    interest: Option<&CallInterest<'_, 'm>>,
) -> FxHashSet<String> {
    const BUDGET: usize = 600;
    let mut order: Vec<_> = (0..candidates.len()).collect();
    order.sort_by_key(|&index| candidates[index].size);
    let (mut confirmed, mut budget, mut attempts) = (FxHashSet::default(), BUDGET, 1);
    loop {
        let mut tries: FxHashMap<&str, usize> = FxHashMap::default();
        let mut batch = Vec::new();
        for &index in order.iter().filter(|&&index| !candidates[index].is_compiled) {
            let candidate = &candidates[index];
            let is_required = candidate.needs_context
                || candidate.evidence.iter().any(|(_, verdict)| verdict.rejection().is_some())
                || candidate.symbols().any(|symbol| {
                    interest.is_some_and(|interest| interest.must_verify(candidate.function, symbol))
                });
            let is_witness = candidate.symbols().any(|symbol| {
                !confirmed.contains(symbol)
                    && tries.get(symbol.as_str()).is_none_or(|&tried| tried < attempts)
            });
            // Setting the backend up costs about as much as this many instructions.
            let cost = candidate.size + 30;
            if is_required || is_witness || cost <= budget {
                budget = budget.saturating_sub(cost);
                candidate
                    .symbols()
                    .collect::<FxHashSet<_>>()
                    .into_iter()
                    .for_each(|symbol| *tries.entry(symbol).or_default() += 1);
                batch.push(index);
            }
        }
        if batch.is_empty() {
            return confirmed;
        }
        let extracts: Vec<_> =
            batch.iter().map(|&index| Extract::Body(*candidates[index].function)).collect();
        for (index, verdict) in batch.into_iter().zip(backend.compile(&extracts)) {
            let candidate = &mut candidates[index];
            let undefined = verdict.as_ref().map_or(&[][..], Verdict::undefined);
            confirmed.extend(candidate.symbols().filter(|symbol| undefined.contains(symbol)).cloned());
            (candidate.is_compiled, candidate.verdict) = (true, verdict);
        }
        attempts *= 2;
    }
}
