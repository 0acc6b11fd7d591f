//! Finds the definitions that make the backend fail, by bisection.

use super::{Backend, Extract};
use crate::analysis::walk;
use crate::llvm::{Diagnostic, Global, Opcode, Topic, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum ModulePart<'m> {
    ModuleAssembly,
    Definition(Global<'m>),
}

pub struct Culprit<'m> {
    pub suspect: ModulePart<'m>,
    pub diagnostic: Diagnostic,
}

impl<'m> Backend<'_, 'm> {
    /// Of suspects that fail only together, the last one is the culprit.
    pub fn culprits(self, suspects: &[ModulePart<'m>]) -> Vec<Culprit<'m>> {
        // Inline assembly may use the macros and the labels of the module's.
        let mut bisection = Bisection {
            backend: self,
            with_assembly: suspects.contains(&ModulePart::ModuleAssembly),
            found: Vec::new(),
        };
        if bisection.with_assembly
            && let Some(diagnostic) = bisection.compile(Vec::new())
            && !bisection.may_need_the_rest(&diagnostic)
        {
            bisection.found.push(Culprit { suspect: ModulePart::ModuleAssembly, diagnostic });
            bisection.with_assembly = false;
        }
        let globals = suspects.iter().filter_map(|suspect| {
            if let ModulePart::Definition(global) = suspect { Some(*global) } else { None }
        });
        bisection.split(&globals.collect::<Vec<_>>());
        bisection.found
    }
}

struct Bisection<'c, 'm> {
    backend: Backend<'c, 'm>,
    with_assembly: bool,
    found: Vec<Culprit<'m>>,
}

impl<'m> Bisection<'_, 'm> {
    fn compile(&self, globals: Vec<Global<'m>>) -> Option<Diagnostic> {
        let verdict =
            self.backend.compile_one(Extract::Definitions { globals, with_assembly: self.with_assembly });
        verdict?.rejection().filter(|diagnostic| self.backend.may_explain_host(diagnostic)).cloned()
    }

    fn rejection_of(&self, globals: &[Global<'m>]) -> Option<Diagnostic> {
        (!globals.is_empty()).then(|| self.compile(with_companions(globals)))?
    }

    /// Whether an extract may have failed only for want of a label that the rest of the module
    /// defines. Only the whole module can tell.
    fn may_need_the_rest(&self, diagnostic: &Diagnostic) -> bool {
        let lacks_label = diagnostic.mentions(Topic::UndefinedLabel);
        if lacks_label {
            self.backend.suspect_module(diagnostic);
        }
        lacks_label
    }

    /// Returns the globals that are not at fault.
    fn split(&mut self, globals: &[Global<'m>]) -> Vec<Global<'m>> {
        let Some(diagnostic) = self.rejection_of(globals) else { return globals.to_vec() };
        if let [global] = globals {
            if self.with_assembly && self.may_need_the_rest(&diagnostic) {
                return globals.to_vec();
            }
            // It may only have drawn in a companion that is at fault.
            let companions = with_companions(globals).split_off(1);
            if companions.is_empty() || self.compile(companions).is_none() {
                self.found.push(Culprit { suspect: ModulePart::Definition(*global), diagnostic });
            } else {
                self.backend.suspect_module(diagnostic);
            }
            return Vec::new();
        }
        let (left, right) = globals.split_at(globals.len() / 2);
        let mut innocent = self.split(left);
        let settled = innocent.len();
        innocent.extend(self.split(right));
        let mut together =
            if innocent.len() == globals.len() { Some(diagnostic) } else { self.rejection_of(&innocent) };
        while let Some(diagnostic) = together
            && settled > 0
            && innocent.len() > settled
            && !self.may_need_the_rest(&diagnostic)
        {
            let lengths: Vec<_> = (settled + 1..innocent.len()).collect();
            let last =
                settled + lengths.partition_point(|&length| self.rejection_of(&innocent[..length]).is_none());
            let diagnostic = self.rejection_of(&innocent[..=last]).unwrap_or(diagnostic);
            self.found.push(Culprit { suspect: ModulePart::Definition(innocent.remove(last)), diagnostic });
            together = self.rejection_of(&innocent);
        }
        innocent
    }
}

/// The globals, then the definitions without which they would mean something else.
fn with_companions<'m>(globals: &[Global<'m>]) -> Vec<Global<'m>> {
    walk(globals.iter().copied(), companions).collect()
}

/// An aliasee, a comdat's leader, the callee of a tail call, the ends of a difference, and the
/// function that a block address points into.
fn companions(global: Global<'_>) -> Vec<Global<'_>> {
    let module = global.module();
    let leader = global
        .comdat()
        .filter(|_| module.triple().contains("windows"))
        .and_then(|comdat| comdat.leader(module));
    // Each value goes with whether a global in it is needed.
    let mut roots: Vec<(Value, bool)> = leader.map(|leader| (*leader, true)).into_iter().collect();
    match global.as_function() {
        Some(function) => roots.extend(
            function
                .instructions()
                .filter(|call| call.is_must_tail())
                .filter_map(|call| Some((call.called()?, true))),
        ),
        None => roots.extend(global.operands().map(|operand| (operand, !global.is_variable()))),
    }
    let parts = |(value, is_needed)| {
        let is_compound = Value::is_constant(value)
            && value.as_global().is_none()
            && value.block_address_function().is_none();
        let is_needed = is_needed || value.expression() == Some(Opcode::LLVMSub);
        let operands = is_compound.then(|| value.operands()).into_iter().flatten();
        operands.filter(|operand| !operand.is_constant_data()).map(move |operand| (operand, is_needed))
    };
    let needed = walk(roots, parts).filter_map(|(value, is_needed)| {
        value.block_address_function().map(|function| *function).or(value.as_global().filter(|_| is_needed))
    });
    needed.filter(|other| !other.is_declaration()).collect()
}
