//! Tests of a pointer that the optimiser knows not to be null.

use super::frame::Frame;
use super::{FaultKind, Suspect, Trace};
use crate::analysis::{CfgNode, DominatorTree};
use crate::llvm::{Attribute, Block, Instruction, Opcode, Value};

impl<'m> Frame<'_, 'm> {
    pub(super) fn note_access(&mut self, access: Instruction<'m>, base: Value<'m>) {
        self.recent_accesses.push((base, access));
        if self.wants_oddities() {
            self.first_accesses.entry(base).or_insert(access);
        }
    }

    /// `test` compares `pointer` with zero.
    pub(super) fn check_null_test(&mut self, test: Instruction<'m>, pointer: Value<'m>) {
        if test.operand(0).is_none_or(|tested| self.may_be_at_null(tested)) || !self.is_as_written() {
            return;
        }
        let recent =
            self.recent_accesses.iter().find(|(base, _)| *base == pointer).map(|&(_, access)| access);
        let is_nonnull = self.is_declared_nonnull(pointer);
        let access = recent.or_else(|| self.dominating_access(pointer));
        if !is_nonnull && access.is_none() {
            return;
        }
        let kind = match self.null_arm(test) {
            _ if test.is_sanitizer_code() => return,
            // Without lines, a macro's test looks like the programmer's.
            Some(_) if is_nonnull && test.position().is_some() => FaultKind::CheckOfNonNull,
            Some(arm) if recent.is_some() && self.is_own_code(arm) => FaultKind::CheckAfterUse,
            _ if self.wants_oddities() => FaultKind::RedundantCheck,
            _ => return,
        };
        let access = access.filter(|_| kind != FaultKind::CheckOfNonNull);
        let variable = test.operand(0).and_then(|load| load.operand(0));
        let variable = variable.filter(|&slot| self.outline.variable_at(slot).is_some());
        let suspect = Suspect::new(kind, test).about(variable).with_counterpart(access);
        self.suspects.push(suspect.shown_by(test, Trace::Folded));
    }

    /// C++ marks references and `this` too, and then gives their size or their alignment.
    fn is_declared_nonnull(&self, pointer: Value<'m>) -> bool {
        let function = self.outline.function;
        function.has_on_parameter(Attribute::NonNull)
            && function.arguments().position(|argument| argument == pointer).is_some_and(|index| {
                let has = |attribute| function.parameter_has(index, attribute);
                has(Attribute::NonNull) && !has(Attribute::Dereferenceable) && !has(Attribute::Alignment)
            })
    }

    fn dominating_access(&self, pointer: Value<'m>) -> Option<Instruction<'m>> {
        let access = *self.first_accesses.get(&pointer)?;
        self.dominates(access.block()?, self.block).then_some(access)
    }

    pub(super) fn dominates(&self, earlier: Block<'m>, block: usize) -> bool {
        let tree = self.scan.cx.get_for::<DominatorTree>(self.outline.function);
        let mut dominators = tree.dominators(CfgNode::Block(self.outline.blocks[block]));
        dominators.any(|node| node == CfgNode::Block(earlier))
    }

    /// Where the block at hand goes if the pointer is null. None for the test of an assertion, of a macro,
    /// or of something like `delete`: all of their code is at one place in the source.
    fn null_arm(&self, test: Instruction<'m>) -> Option<usize> {
        self.outline.condition(self.block).filter(|&condition| condition == *test)?;
        let (arms, place) =
            (self.outline.successors(self.block), self.outline.terminator(self.block).line_and_column());
        let is_at_branch = |instruction: Instruction| instruction.line_and_column() == place;
        let is_generated = place.0 > 0 && self.outline.instructions_in(arms).any(is_at_branch);
        let arm = arms[usize::from(!test.compare(0, 0))];
        (!is_generated && self.outline.terminator(arm).opcode() != Opcode::LLVMUnreachable).then_some(arm)
    }

    /// Whether the block handles a null pointer, rather than only skips some code or picks a value.
    fn is_own_code(&self, arm: usize) -> bool {
        let starts_with_phi = |&block: &usize| {
            self.outline.instructions_in(&[block]).next().is_some_and(|it| it.opcode() == Opcode::LLVMPHI)
        };
        self.outline.predecessors(arm).iter().all(|&from| self.outline.condition(from).is_some())
            && !self.outline.successors(arm).iter().chain([&arm]).any(starts_with_phi)
    }
}
