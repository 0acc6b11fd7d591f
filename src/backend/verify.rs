//! Checks what probes suggest, by compiling the functions that they came from.

use super::Interest;
use super::{Backend, Outcome, Piece, Probe};
use crate::llvm::Function;
use rustc_hash::{FxHashMap, FxHashSet};

/// A function of which some probe showed something.
pub struct Candidate<'m> {
    pub function: Function<'m>,
    pub size: usize,
    pub evidence: Vec<(Probe<'m>, Outcome)>,
    pub verdict: Option<Outcome>,
}

impl Candidate<'_> {
    fn symbols(&self) -> impl Iterator<Item = &String> {
        self.evidence.iter().flat_map(|(_, outcome)| outcome.undefined())
    }
}

/// Compiles candidates alone, and returns the symbols that one of them really needs. Past a
/// budget, it stops at the first function that bears each symbol out.
pub fn verify<'m>(
    backend: &Backend<'m>,
    candidates: &mut [Candidate<'m>],
    interest: &Interest,
) -> FxHashSet<String> {
    const BUDGET: usize = 600;
    let mut order: Vec<_> = (0..candidates.len()).collect();
    order.sort_by_key(|&index| candidates[index].size);
    let (mut confirmed, mut budget, mut attempts) = (FxHashSet::default(), BUDGET, 1);
    loop {
        let mut tries: FxHashMap<&str, usize> = FxHashMap::default();
        let mut batch = Vec::new();
        for &index in order.iter().filter(|&&index| candidates[index].verdict.is_none()) {
            let candidate = &candidates[index];
            let is_required = candidate.evidence.iter().any(|(_, outcome)| outcome.rejection().is_some())
                || candidate.symbols().any(|symbol| (interest.must_verify)(candidate.function, symbol));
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
        let pieces: Vec<_> = batch.iter().map(|&index| Piece::Body(*candidates[index].function)).collect();
        for (index, verdict) in batch.into_iter().zip(backend.compile(&pieces)) {
            confirmed.extend(
                candidates[index].symbols().filter(|symbol| verdict.undefined().contains(symbol)).cloned(),
            );
            candidates[index].verdict = Some(verdict);
        }
        attempts *= 2;
    }
}
