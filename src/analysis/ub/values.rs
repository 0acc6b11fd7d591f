//! Works out what is known of the results of instructions other than calls and terminators.

use super::Oddity;
use super::frame::{Frame, VARIES};
use super::known::{Form, Known, Number, fold, sign_extend, zero_extend};
use crate::llvm::{ConstantKind, Decoded, Instruction, Intrinsic, Opcode, Value};

impl<'m> Frame<'_, 'm> {
    #[inline]
    pub(super) fn known(&self, value: Value<'m>) -> Known<'m> {
        match self.values.get(&value) {
            Some(&index) => self.knowns[index as usize],
            None => match value.constant_kind() {
                None => Known::opaque(value),
                Some(ConstantKind::Integer(number)) => Known::integer(number),
                Some(ConstantKind::Undefined) => Known::own(Form::Undefined(None)),
                Some(ConstantKind::Expression) => self.expression(value).unwrap_or(Known::opaque(value)),
            },
        }
    }

    /// The operand must exist.
    pub(super) fn operand(&self, user: Value<'m>, index: u32) -> Known<'m> {
        self.known(user.operand(index).expect("the opcode has this operand"))
    }

    #[inline(never)]
    fn expression(&self, value: Value<'m>) -> Option<Known<'m>> {
        match value.expression()? {
            Opcode::LLVMGetElementPtr => self.element(value),
            opcode => self.cast(opcode, value),
        }
    }

    pub(super) fn evaluate(&mut self, Decoded { instruction, opcode, first, second }: Decoded<'m>) {
        use Opcode::*;
        let Some(first) = first else { return };
        let result = match opcode {
            LLVMLoad | LLVMStore => {
                let address = second.unwrap_or(first);
                match self.outline.variable_at(address) {
                    Some(variable) if opcode == LLVMStore => return self.store_variable(variable, first),
                    Some(variable) => return self.load_variable(variable, instruction),
                    None => self.load_or_store(instruction, address, opcode == LLVMStore),
                }
            }
            LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMVAArg => return self.check_memory(instruction),
            LLVMGetElementPtr => self.element(*instruction),
            LLVMICmp => self.comparison(instruction),
            LLVMAdd | LLVMSub | LLVMMul | LLVMAnd | LLVMOr | LLVMXor | LLVMShl | LLVMLShr | LLVMAShr
            | LLVMUDiv | LLVMSDiv | LLVMURem | LLVMSRem => {
                self.binary(opcode, instruction, [first, second.unwrap_or(first)])
            }
            LLVMPHI => self.phi(instruction),
            LLVMSelect => self.select(instruction),
            LLVMExtractValue => {
                let is_built_here = first.as_instruction().is_some_and(|it| it.opcode() == LLVMInsertValue);
                is_built_here.then(|| self.simplified(instruction)).flatten()
            }
            LLVMExtractElement => return self.check_vector_index(instruction, 1),
            LLVMInsertElement => return self.check_vector_index(instruction, 2),
            LLVMAlloca => {
                if self.block > 0 && first.is_constant() {
                    self.note_oddity(Oddity::AllocaOutsideEntry, instruction);
                }
                return;
            }
            _ => self.cast(opcode, *instruction),
        };
        if let Some(result) = result {
            self.set(*instruction, result);
        }
    }

    fn load_variable(&mut self, variable: usize, load: Instruction<'m>) {
        // Later loads give the same value as this one, whatever that is.
        if self.state[variable] == VARIES {
            self.state[variable] = self.intern(Known::opaque(*load));
        } else {
            self.values.insert(*load, self.state[variable]);
        }
    }

    fn store_variable(&mut self, variable: usize, stored: Value<'m>) {
        let known = self.values.get(&stored).copied();
        self.state[variable] = known.unwrap_or_else(|| self.intern(self.known(stored)));
    }

    fn simplified(&self, instruction: Instruction<'m>) -> Option<Known<'m>> {
        Some(self.known(self.scan.cx.module.simplify(instruction)?))
    }

    fn element(&self, address: Value<'m>) -> Option<Known<'m>> {
        let (pointer, terms) = (self.operand(address, 0), self.scan.cx.module.element_offset(address)?);
        let (mut step, mut source) = (Some(Number::Exact(terms.constant)), pointer);
        if let Some((index, scale)) = terms.scaled {
            let index = self.known(index);
            let Form::Number(number) = index.form else { return Self::somewhere_from(pointer) };
            step = number.map(|index| index.checked_mul(scale)?.checked_add(terms.constant));
            source = pointer.using(index);
        }
        let form = match pointer.form {
            Form::Offset(base, offset) => {
                Form::Offset(base, offset.zip(step).and_then(|(to, by)| to.add(by)))
            }
            Form::Number(Number::Exact(0)) if step != Some(Number::Exact(0)) => Form::NearNull,
            Form::Number(number) => Form::Number(number.add(step?)?),
            form => form,
        };
        Some(Known { form, ..source })
    }

    /// A pointer plus an unknown offset. From null, that is an old way to make a pointer of an integer.
    fn somewhere_from(pointer: Known<'m>) -> Option<Known<'m>> {
        match pointer.form {
            Form::Offset(base, _) => Some(Known { form: Form::Offset(base, None), ..pointer }),
            _ => pointer.is_undefined().then_some(pointer),
        }
    }

    fn cast(&self, opcode: Opcode, cast: Value<'m>) -> Option<Known<'m>> {
        use Opcode::*;
        if !matches!(opcode, LLVMTrunc | LLVMZExt | LLVMSExt | LLVMPtrToInt | LLVMIntToPtr) {
            return None;
        }
        let operand = cast.operand(0)?;
        let source = self.known(operand);
        if source.is_undefined() {
            return Some(source);
        }
        let bits = |value: Value| match value.scalar_bits() {
            0 => self.scan.cx.module.pointer_bits(),
            bits => bits,
        };
        let Form::Number(number) = source.form else {
            let is_lossless = matches!(opcode, LLVMPtrToInt | LLVMIntToPtr) && bits(operand) == bits(cast);
            return is_lossless.then_some(source);
        };
        let (from, to) = (bits(operand), bits(cast));
        let number = match number {
            _ if from.max(to) > 64 => return None,
            _ if opcode == LLVMSExt => number,
            Number::Exact(value) => Number::Exact(sign_extend(zero_extend(value, from) as i64, to)),
            counted => counted.map(|value| (value >= 0).then_some(value))?.within(to)?,
        };
        Some(Known { form: Form::Number(number), ..source })
    }

    fn binary(
        &mut self,
        opcode: Opcode,
        instruction: Instruction<'m>,
        operands: [Value<'m>; 2],
    ) -> Option<Known<'m>> {
        use Opcode::*;
        let (left, right) = (self.known(operands[0]), self.known(operands[1]));
        self.check_arithmetic(opcode, instruction, left, right);
        let form = match (opcode, left.form, right.form) {
            (LLVMAnd | LLVMMul, ..) if left.exact() == Some(0) => return Some(left),
            (LLVMAnd | LLVMMul, ..) if right.exact() == Some(0) => return Some(right),
            (LLVMAdd, ..) if right.exact() == Some(0) => return Some(left.using(right)),
            (LLVMAdd | LLVMSub | LLVMAnd | LLVMXor, ..) if left.is_undefined() => return Some(left),
            (LLVMAdd | LLVMSub | LLVMXor, ..) if right.is_undefined() => return Some(right),
            (_, Form::Number(Number::Exact(left)), Form::Number(Number::Exact(right))) => {
                Number::Exact(fold(opcode, left, right, instruction.scalar_bits())?)
            }
            (LLVMAdd, Form::Number(left), Form::Number(right)) => {
                left.add(right)?.within(instruction.scalar_bits())?
            }
            (LLVMSub, Form::Number(counted), Form::Number(Number::Exact(term))) => {
                counted.map(|value| value.checked_sub(term))?.within(instruction.scalar_bits())?
            }
            _ => return None,
        };
        Some(Known::own(Form::Number(form)).using(left).using(right))
    }

    fn comparison(&mut self, comparison: Instruction<'m>) -> Option<Known<'m>> {
        let (left, right) = (self.operand(*comparison, 0), self.operand(*comparison, 1));
        if let Some(undefined) = [left, right].into_iter().find(|known| known.is_undefined()) {
            return Some(undefined);
        }
        let bound = right.exact()?;
        let number = match (left.exact(), left.base_and_offset()) {
            (Some(number), _) => number,
            (_, Some((base, 0))) if bound == 0 && comparison.is_equality() => {
                if !self.is_object(base) {
                    self.check_null_test(comparison, base);
                    return None;
                }
                1
            }
            // The operand's type may settle it, as in `(unsigned char)n < 300`.
            _ if comparison.operand(0)?.is_constant() => return None,
            _ if comparison.is_equality() && is_loaded_or_returned(comparison.operand(0)?) => return None,
            _ => return self.simplified(comparison).filter(|known| known.exact().is_some()),
        };
        Some(Known::integer(-i64::from(comparison.compare(number, bound))).using(left).using(right))
    }

    fn phi(&self, phi: Instruction<'m>) -> Option<Known<'m>> {
        if self.outline.loop_at(self.block).is_some() {
            return None;
        }
        let is_taken = |from| self.outline.index(from).is_some_and(|it| self.is_taken(it, self.block));
        let taken = phi.operands().zip(phi.incoming_blocks()).filter(|&(_, from)| is_taken(from));
        let mut incoming = taken.map(|(value, _)| self.known(value));
        let first = incoming.next()?;
        incoming.try_fold(first, |all, other| (other.form == all.form).then(|| all.using(other)))
    }

    fn select(&self, select: Instruction<'m>) -> Option<Known<'m>> {
        let condition = self.operand(*select, 0);
        Some(self.operand(*select, if condition.exact()? == 0 { 2 } else { 1 }).using(condition))
    }
}

/// Such a value may be any of its type, and LLVM's simplifier takes long to find that out.
fn is_loaded_or_returned(value: Value) -> bool {
    value.as_instruction().is_some_and(|it| {
        it.opcode() == Opcode::LLVMLoad || it.intrinsic() == Intrinsic::None && it.called().is_some()
    })
}
