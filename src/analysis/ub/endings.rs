//! Functions that return though they must not, and those that cannot though they must.

use super::frame::Frame;
use super::{Callees, FaultKind, Oddity, Suspect, Trace};
use crate::analysis::SourceLanguage;
use crate::analysis::walk;
use crate::llvm::{Attribute, Function, Instruction, Intrinsic, Opcode, TypeKind};

impl<'m> Callees<'_, 'm> {
    /// For a function of one block that does something and then gets to an `unreachable`: that, and the
    /// functions of other modules which must all return for it to get there.
    pub fn dead_end(&self, function: Function<'m>) -> Option<(Instruction<'m>, Vec<Function<'m>>)> {
        let entry = function.entry_block()?;
        let end = entry.terminator().filter(|end| end.opcode() == Opcode::LLVMUnreachable);
        let end = end.filter(|&end| self.only_end(function) == Some(end))?;
        let is_foreign = |callee: &Function| callee.is_declaration() && !callee.has(Attribute::NoReturn);
        let doubtful = entry.instructions().filter(|&instruction| !self.comes_back(instruction));
        Some((end, doubtful.map(|call| call.callee().filter(is_foreign)).collect::<Option<_>>()?))
    }

    /// The `unreachable` of a function that does something, and has no other way to end but a call that
    /// does not return. Any `ret`, even a dead one, shows that the programmer has thought of the end.
    fn only_end(&self, function: Function<'m>) -> Option<Instruction<'m>> {
        let ends = function.blocks().filter_map(|block| block.terminator());
        let mut exits = ends.filter(|&end| match end.opcode() {
            Opcode::LLVMUnreachable => !follows_noreturn_call(end),
            opcode => opcode == Opcode::LLVMRet,
        });
        let end = exits.next().filter(|exit| exit.opcode() == Opcode::LLVMUnreachable)?;
        let is_local = |pointer| self.cx.module.base_and_offset(pointer).0.is_alloca();
        let is_work = |instruction: Instruction<'m>| match instruction.opcode() {
            Opcode::LLVMCall => instruction.intrinsic() == Intrinsic::None,
            Opcode::LLVMStore => returns_value(function) && !instruction.operand(1).is_some_and(is_local),
            _ => false,
        };
        // A constructor that only says that it is never called still constructs its bases, and Rust ends a
        // function in this way if it has a value of an empty type.
        let is_excused = || may_be_constructor(function) || self.cx.language() == SourceLanguage::Rust;
        (exits.next().is_none() && function.instructions().any(is_work) && !is_excused()).then_some(end)
    }
}

fn before(instruction: Instruction<'_>) -> Option<Instruction<'_>> {
    instruction.block()?.instructions().take_while(|&other| other != instruction).last()
}

fn follows_noreturn_call(unreachable: Instruction) -> bool {
    before(unreachable).is_some_and(|call| {
        call.has(Attribute::NoReturn) || call.callee().is_some_and(|callee| callee.has(Attribute::NoReturn))
    })
}

/// On Arm, a constructor returns its object.
fn may_be_constructor(function: Function) -> bool {
    function.is_unnamed_addr() && (!returns_value(function) || function.parameter_has(0, Attribute::Returned))
}

fn returns_value(function: Function) -> bool {
    function.value_type().parts()[0].kind() != TypeKind::Void
        || function.parameter_attributes(1).struct_return.is_some()
}

impl<'m> Frame<'_, 'm> {
    pub(super) fn check_unreachable(&mut self, unreachable: Instruction<'m>) {
        self.may_assume |= !follows_noreturn_call(unreachable);
        if self.wants_oddities() && before(unreachable).is_some_and(|before| !before.has_side_effects()) {
            self.note_oddity(Oddity::UnreachableWithoutEffect, unreachable);
        }
    }

    /// After the last block.
    pub(super) fn check_endings(&mut self) {
        let (outline, function) = (self.outline, self.outline.function);
        if self.wants_oddities() && !function.has_name() && !function.is_local() {
            self.note_oddity(Oddity::UnnamedFunction, outline.terminator(0));
        }
        let suspect = match self.may_return() {
            true if outline.promises_not_to_return() => self.unguarded_return(),
            true => None,
            false => self.straight_dead_end().or_else(|| self.missing_return()),
        };
        self.suspects.extend(suspect);
    }

    /// Whether nothing in the block could end the program.
    fn is_open(&self, block: usize) -> bool {
        self.outline.instructions_in(&[block]).all(|instruction| self.scan.callees.comes_back(instruction))
    }

    /// A `ret` to which some path leads through open blocks. A `switch` may cover every value, so its
    /// default does not count.
    fn unguarded_return(&self) -> Option<Suspect<'m>> {
        let outline = self.outline;
        let successors = |from: usize| {
            let skipped = usize::from(outline.terminator(from).opcode() == Opcode::LLVMSwitch);
            let all = if self.is_open(from) { &outline.successors(from)[skipped..] } else { &[] };
            all.iter().copied().filter(move |&to| self.is_taken(from, to))
        };
        let is_return =
            |&block: &usize| outline.terminator(block).opcode() == Opcode::LLVMRet && self.is_open(block);
        let exit = outline.terminator(walk([0], successors).find(is_return)?);
        Some(Suspect::new(FaultKind::NoReturnReturns, exit))
    }

    fn straight_dead_end(&self) -> Option<Suspect<'m>> {
        let function = self.outline.function;
        let (end, _) = self.scan.callees.dead_end(function).filter(|(_, foreign)| foreign.is_empty())?;
        Some(Suspect::removable(FaultKind::FallsThrough { returns_value: returns_value(function) }, end))
    }

    /// A function with a result and no `ret`, in which a test leads through open blocks to the end.
    fn missing_return(&self) -> Option<Suspect<'m>> {
        let (outline, function) = (self.outline, self.outline.function);
        let end = self.is_as_written().then(|| self.scan.callees.only_end(function))??;
        // The front end's own `unreachable` has the place of the last statement. The programmer's comes later.
        let line = |instruction: Instruction| instruction.line_and_column().0;
        let is_written =
            line(end) > 0 && function.instructions().all(|other| other == end || line(other) < line(end));
        let last = outline
            .index_of(end)
            .filter(|&last| !is_written && returns_value(function) && self.is_open(last))?;
        let incoming =
            |to: usize| outline.predecessors(to).iter().copied().filter(move |&from| self.is_taken(from, to));
        let is_passed = |&from: &usize| outline.successors(from).len() == 1 && self.is_open(from);
        let tail = walk([last], |to| incoming(to).filter(is_passed));
        let guard =
            outline.terminator(tail.flat_map(incoming).find(|&from| outline.condition(from).is_some())?);
        let suspect = Suspect::removable(FaultKind::FallsThrough { returns_value: true }, end);
        Some(suspect.with_counterpart(guard).shown_by(guard, Trace::Removed))
    }
}
