//! Finds the definitions that make the backend fail, by compiling halves.

use rustc_hash::FxHashSet;

use super::{Backend, Outcome, Piece};
use crate::llvm::{Global, Opcode, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Suspect<'m> {
    ModuleAssembly,
    Definition(Global<'m>),
}

pub struct Culprit<'m> {
    pub suspect: Suspect<'m>,
    /// [`Outcome::Rejected`] or [`Outcome::Endless`].
    pub outcome: Outcome,
}

fn fails(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Rejected(_) | Outcome::Endless)
}

impl<'m> Backend<'m> {
    /// Of suspects that fail only together, the last one is the culprit.
    pub fn culprits(&self, suspects: &[Suspect<'m>]) -> Vec<Culprit<'m>> {
        // Inline assembly may use the macros and the labels of the module's.
        let with_assembly = suspects.contains(&Suspect::ModuleAssembly);
        let alone = with_assembly
            .then(|| self.compile_one(Piece::Definitions { globals: Vec::new(), with_assembly }));
        let broken_assembly = alone.filter(|outcome| fails(outcome) && !is_about_the_rest(outcome));
        let search = Search { backend: self, with_assembly: with_assembly && broken_assembly.is_none() };
        let mut found: Vec<_> = broken_assembly
            .map(|outcome| Culprit { suspect: Suspect::ModuleAssembly, outcome })
            .into_iter()
            .collect();
        let globals = suspects.iter().filter_map(|suspect| {
            if let Suspect::Definition(global) = suspect { Some(*global) } else { None }
        });
        search.split(&globals.collect::<Vec<_>>(), &mut found);
        found
    }
}

/// Whether a piece may have failed only for want of a label that another piece defines.
fn is_about_the_rest(outcome: &Outcome) -> bool {
    outcome.rejection().is_some_and(|reason| reason.contains("Undefined temporary symbol"))
}

struct Search<'a, 'm> {
    backend: &'a Backend<'m>,
    with_assembly: bool,
}

impl<'m> Search<'_, 'm> {
    fn compile(&self, globals: &[Global<'m>]) -> Outcome {
        self.backend.compile_one(Piece::Definitions {
            globals: with_companions(globals),
            with_assembly: self.with_assembly,
        })
    }

    /// Returns the globals that are not at fault.
    fn split(&self, globals: &[Global<'m>], found: &mut Vec<Culprit<'m>>) -> Vec<Global<'m>> {
        let outcome = if globals.is_empty() { Outcome::Unknown } else { self.compile(globals) };
        if !fails(&outcome) || (is_about_the_rest(&outcome) && globals.len() == 1 && self.with_assembly) {
            return globals.to_vec();
        }
        if let [global] = globals {
            // It may only have drawn in a companion that is at fault.
            let mut companions = with_companions(globals);
            companions.remove(0);
            let piece = Piece::Definitions { globals: companions.clone(), with_assembly: self.with_assembly };
            if companions.is_empty() || !fails(&self.backend.compile_one(piece)) {
                found.push(Culprit { suspect: Suspect::Definition(*global), outcome });
            }
            return Vec::new();
        }
        let (left, right) = globals.split_at(globals.len() / 2);
        let mut innocent = self.split(left, found);
        let settled = innocent.len();
        innocent.extend(self.split(right, found));
        let mut outcome = if innocent.len() == globals.len() { outcome } else { self.compile(&innocent) };
        while fails(&outcome) && settled > 0 && innocent.len() > settled && !is_about_the_rest(&outcome) {
            let lengths: Vec<_> = (settled + 1..innocent.len()).collect();
            let last =
                settled + lengths.partition_point(|&length| !fails(&self.compile(&innocent[..length])));
            let shortest = self.compile(&innocent[..=last]);
            found.push(Culprit {
                suspect: Suspect::Definition(innocent.remove(last)),
                outcome: if fails(&shortest) { shortest } else { outcome },
            });
            outcome = self.compile(&innocent);
        }
        innocent
    }
}

/// The globals, then the definitions without which they would mean something else: an aliasee, a
/// comdat's leader, the ends of a difference, the function that a block address points into.
fn with_companions<'m>(globals: &[Global<'m>]) -> Vec<Global<'m>> {
    let mut all = globals.to_vec();
    let mut seen: FxHashSet<Value> = all.iter().map(|global| **global).collect();
    let mut next = 0;
    while let Some(&global) = all.get(next) {
        next += 1;
        let leader = global
            .comdat()
            .filter(|_| global.module().triple().contains("windows"))
            .and_then(|comdat| comdat.leader(global.module()));
        let mut pending: Vec<_> = leader.map(|leader| (*leader, true)).into_iter().collect();
        match global.as_function() {
            Some(function) => pending.extend(
                function
                    .instructions()
                    .filter(|call| call.is_must_tail())
                    .filter_map(|call| Some((call.called()?, true))),
            ),
            None => pending.extend(global.operands().map(|operand| (operand, !global.is_variable()))),
        }
        let mut walked = FxHashSet::default();
        while let Some((value, is_needed)) = pending.pop() {
            match value
                .block_address_function()
                .map(|function| (*function, true))
                .or(value.as_global().map(|other| (other, is_needed)))
            {
                Some((other, true)) if !other.is_declaration() && seen.insert(*other) => all.push(other),
                Some(_) => {}
                None if value.is_constant() && walked.insert((value, is_needed)) => {
                    let is_needed = is_needed || value.expression() == Some(Opcode::LLVMSub);
                    pending.extend(
                        value
                            .operands()
                            .filter(|operand| !operand.is_plain_data())
                            .map(|operand| (operand, is_needed)),
                    );
                }
                None => {}
            }
        }
    }
    all
}
