//! Calls: what they pass, whether they come back, and what their callees do with constants.

use smallvec::SmallVec;

use super::frame::{Frame, Goal};
use super::known::{Form, Known};
use super::scan::Summary;
use super::{FaultKind, Oddity, Suspect, Trace, UndefinedUse};
use crate::llvm::{Attribute, Function, Instruction, Intrinsic, TypeKind, Value};

/// For each call in a function, how many instructions of its callees are evaluated, and how deep.
const FUEL: usize = 300;
const DEEPEST: usize = 4;

impl<'m> Frame<'_, 'm> {
    /// False if it does not come back, unless by an exception.
    pub(super) fn call(&mut self, call: Instruction<'m>) -> bool {
        match call.intrinsic() {
            Intrinsic::None => return self.call_function(call),
            Intrinsic::Assume => {
                self.may_assume = true;
                return self.operand(*call, 0).exact() != Some(0);
            }
            Intrinsic::LifetimeStart => {
                // The pointer is the last argument, after a size in older versions.
                let slot = call.inputs().last().and_then(|slot| self.outline.variable_at(slot));
                slot.into_iter().for_each(|variable| self.state[variable] = variable as u32);
            }
            Intrinsic::LifetimeEnd => {}
            Intrinsic::ReturnsArgument => self.set(*call, self.operand(*call, 0)),
            Intrinsic::MemCpy => {
                self.check_memory(call);
                self.check_overlap(call);
            }
            Intrinsic::Other => self.check_memory(call),
        }
        true
    }

    #[inline(never)]
    fn call_function(&mut self, call: Instruction<'m>) -> bool {
        let mut arguments = SmallVec::<[_; 10]>::new();
        call.inputs().for_each(|argument| arguments.push(self.known(argument)));
        let called = call.called().expect("it is a call");
        let callee = called.as_function().or_else(|| self.indirect_callee(call, called));
        self.check_arguments(call, &arguments);
        // The result is the only memory that `memory_locations` gives for a plain call, and this test is cheaper.
        if call.has_on_parameter(Attribute::StructReturn) {
            self.check_memory(call);
        }
        self.check_returns_twice(call);
        let body = callee.filter(|callee| !callee.is_declaration() && !self.scan.is_optimised);
        let summary = body.and_then(|body| self.scan.summary(body));
        self.may_assume |= match &summary {
            Some(summary) => summary.may_assume,
            None => body.is_some() || callee.is_none(),
        };
        let mut has_come_back = false;
        if let Some((body, summary)) = body.zip(summary) {
            let is_replaceable = match called == **body {
                true => summary.is_interposable,
                false => called.as_global().is_some_and(|name| name.is_interposable()),
            };
            let is_exact =
                !is_replaceable && call.call_signature().is_some_and(|(ty, _)| ty == body.value_type());
            self.reach_suspects(&summary, if is_exact { &arguments } else { &[] });
            if is_exact && !summary.may_return {
                return false;
            }
            has_come_back = is_exact && self.enter(call, &summary, &arguments);
        }
        // A call of the programmer's may never come back, but what was written after it is meant to run.
        let may_guard = !self.is_as_written() || arguments.iter().any(|argument| argument.is_imported);
        if may_guard && !has_come_back && self.is_certain() && !self.scan.callees.comes_back(call) {
            self.may_have_left = true;
        }
        self.has_called = true;
        self.recent_accesses.clear();
        !call.has(Attribute::NoReturn)
            && !callee.is_some_and(|callee: Function| callee.has(Attribute::NoReturn))
    }

    /// For a call through a pointer or an alias. It also checks that what is called can be.
    fn indirect_callee(&mut self, call: Instruction<'m>, called: Value<'m>) -> Option<Function<'m>> {
        let target = self.known(called);
        self.check_defined(target, UndefinedUse::Address, call);
        if matches!(target.exact(), Some(1 | -1)) {
            self.note_oddity(Oddity::AddressOneOrAllOnes, call);
        } else if self.is_invalid_null(target, called) {
            self.suspect(target, Suspect::removable(FaultKind::NullCall, call));
        } else if target.base().is_some_and(|base| base.block_address_function().is_some()) {
            self.suspect(target, Suspect::new(FaultKind::BlockAddressUse { is_call: true }, call));
        }
        let (base, _) = target.base_and_offset()?;
        base.as_function().or_else(|| base.as_global()?.object()?.as_function())
    }

    fn check_arguments(&mut self, call: Instruction<'m>, arguments: &[Known<'m>]) {
        let is_tail_call = call.is_tail_call();
        for (index, &argument) in arguments.iter().enumerate() {
            if argument.is_undefined() && call.parameter_has(index, Attribute::NoUndef) {
                self.check_defined(argument, UndefinedUse::Argument, call);
            }
            // `tail` only promises that the callee leaves the caller's frame alone.
            if is_tail_call
                && let Some(local) = self.local_at(argument)
                && !call.parameter_has(index, Attribute::ByValue)
                && !call.parameter_has(index, Attribute::ReadNone)
            {
                self.suspect(argument, Suspect::new(FaultKind::TailCalledLocal, call).about(local));
            }
        }
        if self.wants_oddities() && has_aliased_argument(call, arguments) {
            self.note_oddity(Oddity::AliasedArgument, call);
        }
    }

    /// Marks those of the callee's own faults that these arguments do not rule out.
    fn reach_suspects(&self, summary: &Summary<'m>, arguments: &[Known<'m>]) {
        if self.goal != Goal::Function || summary.suspects.iter().all(|(_, is_reached)| is_reached.get()) {
            return;
        }
        let frame = summary.outline().map(|outline| {
            let mut frame = Frame::new(self.scan, outline, Goal::Reach);
            frame.run(&passed(outline.function, arguments));
            frame
        });
        for (suspect, is_reached) in &summary.suspects {
            let is_live = |frame: &Frame<'_, 'm>| {
                frame.outline.index_of(suspect.anchor()).is_some_and(|block| frame.is_reached(block))
            };
            is_reached.set(is_reached.get() || frame.as_ref().is_none_or(is_live));
        }
    }

    /// Takes the callee's result, and the faults that it has only for these arguments. True if the
    /// callee is seen to come back.
    fn enter(&mut self, call: Instruction<'m>, summary: &Summary<'m>, arguments: &[Known<'m>]) -> bool {
        let imported = |number| Known { is_imported: true, ..Known::integer(number) };
        if let Some(result) = summary.result {
            self.set(*call, imported(result));
        }
        let depth = if let Goal::Call { depth } = self.goal { depth + 1 } else { 0 };
        let is_number = |argument: &Known| matches!(argument.form, Form::Number(_) | Form::NearNull);
        let is_constant =
            |argument: &Known| is_number(argument) || argument.base().is_some_and(Value::is_constant);
        let is_of_use = match self.is_certain() {
            true => arguments.iter().any(is_constant),
            false => summary.result.is_none() && call.scalar_bits() > 0 && arguments.iter().any(is_number),
        };
        let Some(outline) = (is_of_use && depth < DEEPEST).then(|| summary.outline()).flatten() else {
            return false;
        };
        if depth == 0 {
            self.scan.fuel.set(FUEL);
        }
        let mut frame = Frame::new(self.scan, outline, Goal::Call { depth });
        let has_come_back = frame.run(&passed(outline.function, arguments)) && frame.may_return();
        if let Some(result) = frame.result().filter(|_| has_come_back) {
            self.set(*call, imported(result));
        }
        let is_known =
            |new: &Suspect<'m>| summary.suspects.iter().any(|(own, _)| own.instruction == new.instruction);
        // Programs have such calls, in code that never runs, so that a function counts as used.
        let is_idle = |new: &Suspect| {
            let is_discarded = call.ty().kind() != TypeKind::Void && call.users().next().is_none();
            new.kind == FaultKind::NullAccess { writes: false } && is_discarded
        };
        for suspect in std::mem::take(&mut frame.suspects).into_iter().filter(|suspect| !is_known(suspect)) {
            if is_idle(&suspect) {
                self.may_assume = true;
            } else {
                self.suspect(
                    imported(0),
                    Suspect { call: Some(call), ..suspect }.shown_by(call, Trace::Inlined),
                );
            }
        }
        has_come_back
    }
}

/// The arguments as the callee has them. It gets its own copy of what is passed `byval`, and knows no
/// loop or block of the caller's.
fn passed<'m>(callee: Function<'m>, arguments: &[Known<'m>]) -> Vec<Known<'m>> {
    let pairs = arguments.iter().zip(callee.arguments()).enumerate();
    let inside = pairs.map(|(index, (&argument, parameter))| {
        let is_plain = argument.exact().or(argument.base_and_offset().map(|(_, offset)| offset)).is_some()
            || argument.form == Form::NearNull;
        let is_kept = is_plain && !callee.parameter_has(index, Attribute::ByValue);
        if is_kept { argument } else { Known::opaque(parameter) }
    });
    inside.collect()
}

/// Whether a `noalias` argument equals another, and one of the two may be written.
fn has_aliased_argument(call: Instruction, arguments: &[Known]) -> bool {
    let has = |index, attribute| call.parameter_has(index, attribute);
    let conflict = |own: usize, other: usize| {
        own != other
            && arguments[own].base_and_offset().is_some()
            && arguments[own].base_and_offset() == arguments[other].base_and_offset()
            && !(has(other, Attribute::ByValue) || has(other, Attribute::ReadNone))
            && !(has(own, Attribute::ReadOnly) && has(other, Attribute::ReadOnly))
    };
    let mut restricted = (0..arguments.len()).filter(|&index| has(index, Attribute::NoAlias));
    restricted.any(|own| (0..arguments.len()).any(|other| conflict(own, other)))
}
