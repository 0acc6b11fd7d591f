//! Loops: what they count through, and those that the optimiser may delete or make endless.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::frame::{Frame, VARIES};
use super::known::{Form, Known, Number, sign_extend, zero_extend};
use super::outline::Loop;
use super::{FaultKind, Suspect, Trace};
use crate::llvm::{Instruction, Intrinsic, Opcode, TypeKind, Value};

const DELETED: Trace = Trace::ChangedBy("LoopDeletionPass");

/// A variable that a loop's header tests against a constant, and that only its latch changes.
struct Counter<'m> {
    variable: usize,
    start: Known<'m>,
    bound: Known<'m>,
    test: Instruction<'m>,
    /// The result of the test that keeps the loop going.
    stays_if: bool,
    /// Whether the test is of its zero extension.
    is_unsigned: bool,
    /// The arithmetic whose result the latch stores.
    update: Instruction<'m>,
}

impl Counter<'_> {
    fn stays_at(&self, value: i64) -> bool {
        let tested =
            if self.is_unsigned { zero_extend(value, self.update.scalar_bits()) as i64 } else { value };
        self.bound.exact().is_some_and(|bound| self.test.compare(tested, bound) == self.stays_if)
    }

    fn step(&self) -> Option<i64> {
        let step = self.update.operand(1)?.as_integer()?;
        Some(sign_extend(step as i64, self.update.scalar_bits()))
    }

    /// Its values in the first and the last round, and the number of rounds.
    fn range(&self) -> Option<(i64, i64, i64)> {
        let (first, step) = (self.start.exact()?, self.step()?);
        let steps = self.bound.exact()?.checked_sub(first)?.checked_div(step)?;
        let value = |steps: i64| step.checked_mul(steps)?.checked_add(first);
        let is_last = |&steps: &i64| {
            let fits = |next: &i64| sign_extend(*next, self.update.scalar_bits()) == *next;
            let next = value(steps.saturating_add(1)).filter(fits);
            steps >= 0
                && value(steps).zip(next).is_some_and(|(it, next)| self.stays_at(it) && !self.stays_at(next))
        };
        let is_plain = self.update.opcode() == Opcode::LLVMAdd && self.stays_at(first);
        let steps = [steps.saturating_sub(1), steps].into_iter().find(is_last).filter(|_| is_plain)?;
        Some((first, value(steps)?, steps + 1))
    }

    /// Whether it grows in a way that must not overflow, and passes its test until it does.
    fn needs_overflow(&self) -> bool {
        let Some((start, bound)) = self.start.exact().zip(self.bound.exact()) else { return false };
        let grows = match (self.update.opcode(), self.step()) {
            (Opcode::LLVMAdd, Some(step)) => step > 0,
            // That is `n += n`.
            (Opcode::LLVMAdd, None) => {
                start > 0
                    && self.update.operand(1).and_then(loaded_from)
                        == self.update.operand(0).and_then(loaded_from)
            }
            (Opcode::LLVMMul, Some(factor)) => start > 0 && factor > 1,
            _ => false,
        };
        let largest = i64::MAX >> (64 - self.update.scalar_bits());
        grows
            && self.update.has_no_signed_wrap()
            && [start, bound.clamp(start, largest), largest].into_iter().all(|value| self.stays_at(value))
    }
}

fn loaded_from(value: Value<'_>) -> Option<Value<'_>> {
    value.as_instruction().filter(|load| load.opcode() == Opcode::LLVMLoad)?.operand(0)
}

/// What a build without threads leaves of a wait on a condition variable: an address that is cast to
/// `void`, or passed for nothing.
fn is_stub(instruction: Instruction) -> bool {
    let is_pointer = |value: Value| matches!(value.ty().kind(), TypeKind::Pointer { .. });
    match instruction.opcode() {
        _ if instruction.users().next().is_some() || instruction.intrinsic() != Intrinsic::None => false,
        Opcode::LLVMCall => instruction.inputs().any(is_pointer),
        _ => is_pointer(*instruction),
    }
}

impl<'m> Frame<'_, 'm> {
    /// At the header, before its instructions.
    pub(super) fn enter_loop(&mut self, found: &Loop) {
        if found.contains(0) {
            return self.state.fill(VARIES);
        }
        if self.state.is_empty() {
            return;
        }
        let outline = self.outline;
        let mut stores = SmallVec::<[_; 8]>::new();
        for it in found.blocks.iter().flat_map(|&block| outline.blocks[block].decoded()) {
            let address = it.second.filter(|_| it.opcode == Opcode::LLVMStore);
            if let Some(variable) = address.and_then(|address| outline.variable_at(address)) {
                stores.push((variable, it.instruction));
            }
        }
        let counter = self.counter(found, &stores);
        stores.iter().for_each(|&(variable, _)| self.state[variable] = VARIES);
        let Some(counter) = counter else { return };
        if let Some((first, last, rounds)) = counter.range() {
            let form = Form::Number(Number::Counted { first, last, header: self.block });
            self.state[counter.variable] =
                self.intern(Known::own(form).using(counter.start).using(counter.bound));
            self.rounds.insert(self.block, rounds);
        } else if counter.needs_overflow() && self.exits(found).all(|block| block == self.block) {
            let suspect = Suspect::new(FaultKind::ExitByOverflow, counter.update)
                .about(outline.variables[counter.variable])
                .with_counterpart(counter.test);
            self.suspect(counter.start.using(counter.bound), suspect.shown_by(counter.test, Trace::Folded));
        }
    }

    fn counter(&self, found: &Loop, stores: &[(usize, Instruction<'m>)]) -> Option<Counter<'m>> {
        let outline = self.outline;
        let test =
            outline.condition(self.block)?.as_instruction().filter(|it| it.opcode() == Opcode::LLVMICmp)?;
        let &[when_true, when_false] = outline.successors(self.block) else { return None };
        let variable_in = |value: Value<'m>| outline.variable_at(loaded_from(value)?);
        let before_loop = |variable: usize| self.knowns.get(self.state[variable] as usize).copied();
        let changes =
            |variable| stores.iter().filter(move |(it, _)| *it == variable).map(|&(_, store)| store);
        let tested = test.operand(0)?;
        let widening = tested.as_instruction().map(Instruction::opcode);
        let is_unsigned = widening == Some(Opcode::LLVMZExt);
        let is_widened = is_unsigned || widening == Some(Opcode::LLVMSExt);
        let variable = variable_in(if is_widened { tested.operand(0)? } else { tested })?;
        let bound = match variable_in(test.operand(1)?) {
            Some(limit) => before_loop(limit).filter(|_| changes(limit).next().is_none())?,
            None => self.operand(*test, 1),
        };
        let (start, store) = (before_loop(variable)?, changes(variable).next()?);
        let update = store.operand(0)?.as_instruction()?;
        let is_regular = start.exact().and(bound.exact()).is_some()
            && changes(variable).count() == 1
            && outline.edges.latches(self.block) == [outline.index_of(store)?]
            && outline.edges.latches(self.block) != [self.block]
            && found.contains(when_true) != found.contains(when_false)
            && (1..=64).contains(&update.scalar_bits())
            && variable_in(update.operand(0)?) == Some(variable);
        is_regular.then(|| Counter {
            variable,
            start,
            bound,
            test,
            is_unsigned,
            stays_if: found.contains(when_true),
            update,
        })
    }

    /// The blocks from which the loop can be left.
    fn exits(&self, found: &Loop) -> impl Iterator<Item = usize> {
        let is_exit = |block: &usize| self.outline.successors(*block).iter().any(|&to| !found.contains(to));
        found.blocks.iter().copied().filter(is_exit)
    }

    /// A value that the number takes in the block at hand, and that does not fit. That of a counter
    /// counts only if its loop is meant to get that far.
    pub(super) fn misfit(&self, number: Number, fits: impl Fn(i64) -> bool) -> Option<i64> {
        let (first, last, header) = match number {
            Number::Exact(value) => return (!fits(value)).then_some(value),
            Number::Counted { first, last, header } => (first, last, header),
        };
        let misfit = [first, last].into_iter().find(|&value| !fits(value))?;
        let found = self.outline.loop_at(header).filter(|found| found.contains(self.block))?;
        // With a second exit, a generous bound may never be met. One that is off by one is a slip.
        let step = last.checked_sub(first)?.checked_div(self.rounds.get(&header)? - 1).unwrap_or(0);
        let is_meant = misfit == first || fits(last - step) || self.exits(found).all(|block| block == header);
        (is_meant && self.dominates(self.outline.blocks[self.block], self.outline.edges.latches(header)[0]))
            .then_some(misfit)
    }

    /// After the last block.
    pub(super) fn check_idle_loops(&mut self) {
        for found in &self.outline.loops {
            let suspect = self.idle_loop(found.header, found);
            self.suspects.extend(suspect);
        }
    }

    /// A loop with no effect, which ends at once or never.
    fn idle_loop(&self, header: usize, found: &Loop) -> Option<Suspect<'m>> {
        let outline = self.outline;
        let latch =
            outline.edges.latches(header).iter().copied().find(|&latch| self.is_taken(latch, header))?;
        let has_effect = |it: Instruction<'m>| {
            outline.variable_of(it.opcode(), it).is_none() && !self.scan.callees.has_no_effect(it)
        };
        if found.contains(0) || outline.instructions_in(&found.blocks).any(has_effect) {
            return None;
        }
        let leaves = |&from: &usize| {
            outline.successors(from).iter().any(|&to| !found.contains(to) && self.is_taken(from, to))
        };
        let exit = self.exits(found).find(leaves).map(|block| outline.terminator(block));
        let reads = self.invariant_reads(header, found);
        match (exit, reads.as_deref()) {
            (Some(_), Some([_, ..])) if outline.instructions_in(&found.blocks).any(is_stub) => None,
            (Some(exit), Some(&[read, ..])) => {
                let variable = loaded_from(*read)
                    .and_then(|it| self.known(it).base())
                    .filter(|base| base.as_global().is_some());
                let suspect = Suspect::new(FaultKind::WaitLoop, read).about(variable);
                let traces = [Trace::Removed, DELETED, Trace::ChangedBy("SimpleLoopUnswitchPass")];
                Some(traces.into_iter().fold(suspect, |suspect, trace| suspect.shown_by(exit, trace)))
            }
            (None, _) | (_, Some([])) if outline.terminator(latch).must_progress() => {
                let start = outline.terminator(header);
                Some(Suspect::new(FaultKind::EndlessLoop, start).shown_by(outline.terminator(latch), DELETED))
            }
            _ => None,
        }
    }

    /// The loop's loads and calls, if each of its branches goes the same way in every round.
    fn invariant_reads(&self, header: usize, found: &Loop) -> Option<Vec<Instruction<'m>>> {
        let outline = self.outline;
        let stored = |it: Instruction<'m>| {
            outline.variable_of(Opcode::LLVMStore, it).filter(|_| it.opcode() == Opcode::LLVMStore)
        };
        let changed: FxHashSet<_> = outline.instructions_in(&found.blocks).filter_map(stored).collect();
        let (mut varying, mut reads) = (FxHashSet::default(), Vec::new());
        // The variables that have just been set to what does not vary, on the one way here.
        let mut settled = FxHashSet::default();
        for &block in &found.blocks {
            if outline.predecessors(block).len() > 1 || !outline.successors(block - 1).contains(&block) {
                settled.clear();
            }
            for instruction in outline.instructions_in(&[block]) {
                let opcode = instruction.opcode();
                let uses_varying = instruction.operands().any(|operand| varying.contains(&operand));
                let varies = match (opcode, outline.variable_of(opcode, instruction)) {
                    (Opcode::LLVMStore, Some(variable)) if uses_varying => settled.remove(&variable),
                    (Opcode::LLVMStore, Some(variable)) => settled.insert(variable),
                    (_, Some(variable)) => changed.contains(&variable) && !settled.contains(&variable),
                    (Opcode::LLVMBr | Opcode::LLVMSwitch, _) if uses_varying => return None,
                    (Opcode::LLVMPHI, _) if block == header || outline.loop_at(block).is_some() => true,
                    (Opcode::LLVMLoad | Opcode::LLVMCall, _)
                        if !uses_varying && instruction.intrinsic() == Intrinsic::None =>
                    {
                        reads.push(instruction);
                        false
                    }
                    _ => uses_varying,
                };
                varying.extend(varies.then_some(*instruction));
            }
        }
        Some(reads)
    }
}
