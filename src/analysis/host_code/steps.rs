//! Lowers single instructions. Floating-point arithmetic is left out.

use super::body::{BodyLowering, is_followed};
use super::globals::local_name;
use super::runtime::{RuntimeEntry, ignores_upper_bound, schedule};
use super::slots::scalar_bytes;
use super::{Fallback, LoadPurpose, LostWrite, Operand, Operator, StepKind, purposes};
use crate::llvm::{Decoded, Instruction, Intrinsic, Opcode, Type, TypeKind, Value};

impl<'m> BodyLowering<'_, 'm> {
    #[inline]
    pub(super) fn instruction(&mut self, Decoded { instruction, opcode, first, second }: Decoded<'m>) {
        use Opcode::*;
        match opcode {
            LLVMPHI | LLVMBr | LLVMSwitch | LLVMRet | LLVMUnreachable => {}
            LLVMAlloca => self.alloca(instruction),
            LLVMLoad if let Some(pointer) = first => self.load(instruction, pointer),
            LLVMStore if let Some((stored, pointer)) = first.zip(second) => {
                self.store(instruction, stored, pointer)
            }
            LLVMCall | LLVMInvoke => self.call(instruction),
            LLVMAtomicRMW | LLVMAtomicCmpXchg => self.atomic_update(instruction),
            LLVMGetElementPtr if self.slots.find(*instruction).is_some() => {}
            _ if !is_followed(instruction.ty()) => {}
            LLVMSExt if instruction.operand(0).is_some_and(|value| value.scalar_bits() == 1) => {
                let operands = [Operand::Integer(0), self.operand_of(instruction, 0)];
                self.compute(
                    instruction,
                    StepKind::Binary { operator: Operator::Subtract, bits: 64, operands },
                );
            }
            LLVMSExt | LLVMPtrToInt | LLVMIntToPtr | LLVMBitCast | LLVMAddrSpaceCast | LLVMFreeze => {
                let operand = self.operand_of(instruction, 0);
                self.define(*instruction, operand);
            }
            _ => match self.computation(instruction) {
                Some(kind) => self.compute(instruction, kind),
                None => self.opaque(instruction),
            },
        }
    }

    fn compute(&mut self, instruction: Instruction<'m>, kind: StepKind) {
        use Operator::*;
        // The front end writes many of these, for the counters of loops and the first members of structures.
        let result = match kind {
            StepKind::Binary { operator: Add | Subtract, operands: [same, Operand::Integer(0)], .. }
            | StepKind::Binary { operator: Add, operands: [Operand::Integer(0), same], .. }
            | StepKind::Binary {
                operator: Multiply | Divide, operands: [same, Operand::Integer(1)], ..
            } => same,
            StepKind::ElementAddress { base, constant: 0, scaled } if scaled.is_empty() => base,
            kind => self.add_value(kind, None),
        };
        self.define(*instruction, result);
    }

    /// For a step that reads or calls something, and so has a place in the source.
    fn perform(&mut self, instruction: Instruction<'m>, kind: StepKind) {
        if is_followed(instruction.ty()) {
            let result = self.add_value(kind, Some(instruction));
            self.define(*instruction, result);
        } else {
            self.add(kind, Some(instruction));
        }
    }

    fn opaque(&mut self, instruction: Instruction<'m>) {
        let mut operands = self.inputs(instruction);
        operands.retain(|operand| !matches!(operand, Operand::Unknown | Operand::Integer(_)));
        if is_followed(instruction.ty()) || !operands.is_empty() {
            self.compute(instruction, StepKind::Opaque(operands));
        }
    }

    fn inputs(&mut self, instruction: Instruction<'m>) -> Vec<Operand> {
        self.map_inputs(instruction, Self::operand)
    }

    fn map_inputs(
        &mut self,
        of: Instruction<'m>,
        lower: impl Fn(&mut Self, Value<'m>) -> Operand,
    ) -> Vec<Operand> {
        let inputs = of.inputs();
        let mut operands = Vec::with_capacity(inputs.size_hint().1.unwrap_or(0));
        operands.extend(inputs.map(|input| lower(self, input)));
        operands
    }

    fn first<const N: usize>(&mut self, instruction: Instruction<'m>) -> [Operand; N] {
        std::array::from_fn(|index| self.operand_of(instruction, index as u32))
    }

    pub(super) fn bytes(&self, value: Value<'m>) -> u32 {
        scalar_bytes(value.ty()).unwrap_or_else(|| self.outer.module.store_size(value.ty()) as u32)
    }

    fn computation(&mut self, instruction: Instruction<'m>) -> Option<StepKind> {
        use Opcode::*;
        let (opcode, bits) = (instruction.opcode(), instruction.scalar_bits());
        let lane = |index| Some(instruction.operand(index)?.as_integer()? as u32);
        let operator = match opcode {
            LLVMInsertValue | LLVMInsertElement => {
                let ([aggregate, value], bytes) =
                    (self.first(instruction), self.bytes(instruction.operand(1)?));
                let offset = if opcode == LLVMInsertValue {
                    instruction.aggregate_offset() as u32
                } else {
                    lane(2)?.checked_mul(bytes)?
                };
                return Some(StepKind::Insert { aggregate, offset, bytes, value });
            }
            LLVMExtractValue | LLVMExtractElement => {
                let bytes = self.bytes(*instruction);
                let offset = if opcode == LLVMExtractValue {
                    instruction.aggregate_offset() as u32
                } else {
                    lane(1)?.checked_mul(bytes)?
                };
                return Some(StepKind::Extract { aggregate: self.operand_of(instruction, 0), offset, bytes });
            }
            _ if instruction.lane_count() > 0 || bits > 64 => return None,
            LLVMGetElementPtr => {
                let (constant, indices) = self.outer.module.element_offsets(*instruction)?;
                let scaled = indices.into_iter().map(|(index, scale)| (self.operand(index), scale)).collect();
                return Some(StepKind::ElementAddress {
                    base: self.operand_of(instruction, 0),
                    constant,
                    scaled,
                });
            }
            LLVMICmp => {
                let outcomes = [(0, 1), (0, 0), (1, 0)].map(|(left, right)| instruction.compare(left, right));
                let is_unsigned = instruction.compare(-1, 0) != outcomes[0];
                return Some(StepKind::Compare { outcomes, is_unsigned, operands: self.first(instruction) });
            }
            LLVMZExt => {
                let from_bits = instruction.operand(0)?.scalar_bits();
                return Some(StepKind::ZeroExtend { from_bits, value: self.operand_of(instruction, 0) });
            }
            LLVMTrunc => return Some(StepKind::Truncate { bits, value: self.operand_of(instruction, 0) }),
            LLVMSelect => return Some(StepKind::Select(self.first(instruction))),
            LLVMAdd => Operator::Add,
            LLVMSub => Operator::Subtract,
            LLVMMul => Operator::Multiply,
            LLVMSDiv | LLVMUDiv => Operator::Divide,
            LLVMSRem | LLVMURem => Operator::Remainder,
            LLVMShl => Operator::ShiftLeft,
            LLVMAShr | LLVMLShr => Operator::ShiftRight,
            LLVMAnd => Operator::And,
            LLVMOr => Operator::Or,
            LLVMXor => Operator::Xor,
            _ => return None,
        };
        Some(StepKind::Binary { operator, bits, operands: self.first(instruction) })
    }

    fn alloca(&mut self, instruction: Instruction<'m>) {
        if self.slots.find(*instruction).is_some() {
            return;
        }
        let bytes = instruction.allocated_type().map_or(0, |ty| self.outer.module.allocation_size(ty));
        let name = local_name(*instruction);
        let count = self.operand_of(instruction, 0);
        self.compute(instruction, StepKind::Allocate { bytes, count, name });
    }

    fn load(&mut self, load: Instruction<'m>, pointer: Value<'m>) {
        if let Some(address) = self.slots.find(pointer) {
            return self.load_slot(load, address.slot);
        }
        let purpose = match self.captures.contains(&load) {
            true => LoadPurpose::Capture,
            false => purposes::of_load(load, self.outer.code.is_optimised),
        };
        let (pointer, bytes, may_be_pointer) =
            (self.operand(pointer), self.bytes(*load), may_be_pointer(load.ty()));
        self.perform(load, StepKind::Load { pointer, bytes, may_be_pointer, purpose });
        // A signal handler or another thread may set it.
        if load.is_volatile() && !may_be_pointer {
            self.define(*load, Operand::Unknown);
        }
    }

    fn store(&mut self, store: Instruction<'m>, stored: Value<'m>, pointer: Value<'m>) {
        if let Some(address) = self.slots.find(pointer) {
            return self.store_slot(stored, address);
        }
        let (value, pointer, bytes) = (self.operand(stored), self.operand(pointer), self.bytes(stored));
        self.add(
            StepKind::Store { pointer, bytes, may_be_pointer: may_be_pointer(stored.ty()), value },
            Some(store),
        );
    }

    fn atomic_update(&mut self, update: Instruction<'m>) {
        let Some(value) = update.operand(1) else { return };
        let (mut operands, bytes, may_be_pointer) =
            (self.inputs(update), self.bytes(value), may_be_pointer(value.ty()));
        let pointer = operands.remove(0);
        let load =
            StepKind::Load { pointer: pointer.clone(), bytes, may_be_pointer, purpose: LoadPurpose::Use };
        operands.push(self.add_value(load, Some(update)));
        self.add(StepKind::Store { pointer, bytes, may_be_pointer, value: Operand::Unknown }, Some(update));
        self.compute(update, StepKind::Opaque(operands));
    }

    fn call(&mut self, call: Instruction<'m>) {
        if call.intrinsic() != Intrinsic::None {
            return self.intrinsic(call);
        }
        let Some(called) = call.called().filter(|_| call.inline_assembly().is_none()) else {
            return self.opaque(call);
        };
        let (callee, entry) = (self.operand(called), self.outer.runtime.called_by(call));
        let arguments = match entry {
            None => self.inputs(call),
            Some(RuntimeEntry::StaticSchedule { .. }) => match self.share_loop(call) {
                None => self.bounds_in_memory(call),
                // What is left of the call tells that the next loop goes over chunks.
                Some(true) if !ignores_upper_bound(call) => Vec::new(),
                Some(_) => return,
            },
            Some(_) => self.map_inputs(call, Self::list_or_operand),
        };
        if entry != Some(RuntimeEntry::Launch) {
            return self.perform(call, StepKind::Call { callee, arguments });
        }
        let mut lost = Vec::new();
        for (capture, write) in self.lost.remove(&call).unwrap_or_default() {
            let (variable, bytes) = (self.operand(capture.variable), self.bytes(*capture.load));
            lost.push(LostWrite { item: capture.item, variable, bytes, place: self.outer.place(*write) });
        }
        self.perform(
            call,
            StepKind::Launch {
                arguments,
                fallback: self.fallbacks.get(&call).copied().unwrap_or(Fallback::Missing),
                lost,
            },
        );
    }

    /// Null stands for an upper bound that the loop ignores.
    fn bounds_in_memory(&mut self, call: Instruction<'m>) -> Vec<Operand> {
        let mut arguments = self.inputs(call);
        if ignores_upper_bound(call) {
            arguments[schedule::UPPER as usize] = Operand::Integer(0);
        }
        arguments
    }

    fn intrinsic(&mut self, call: Instruction<'m>) {
        match call.intrinsic() {
            Intrinsic::LifetimeStart | Intrinsic::LifetimeEnd | Intrinsic::Assume => return,
            Intrinsic::MemCpy if let Some(list) = call.operand(0).and_then(|to| self.slots.find(to)) => {
                return self.copy_to_list(call, list);
            }
            _ => {}
        }
        let name = call.callee().map(|callee| callee.name()).unwrap_or_default();
        let stem = name.split('.').nth(1).unwrap_or_default();
        let operator = match stem {
            "memcpy" | "memmove" => {
                let [to, from, length] = self.first(call);
                return self.perform(call, StepKind::Copy { to, from, length });
            }
            "memset" => {
                let [to, byte, length] = self.first(call);
                return self.perform(call, StepKind::Fill { to, byte, length });
            }
            "invariant" | "prefetch" | "objectsize" | "dbg" => return,
            _ if call.intrinsic() == Intrinsic::ReturnsArgument => {
                let operand = self.operand_of(call, 0);
                return self.define(*call, operand);
            }
            _ if call.lane_count() > 0 => return self.opaque(call),
            // `new T[n]` checks its size so. The product is taken to fit.
            "umul" if call.operand(0).is_some_and(|factor| factor.scalar_bits() == 64) => {
                let operands = self.first(call);
                let product = self
                    .add_value(StepKind::Binary { operator: Operator::Multiply, bits: 64, operands }, None);
                let pair = Operand::aggregate(vec![(0, 8, product), (8, 1, Operand::Integer(0))]);
                return self.compute(call, StepKind::Move(pair));
            }
            "smin" | "umin" => Operator::Minimum,
            "smax" | "umax" => Operator::Maximum,
            _ => return self.opaque(call),
        };
        let operands = self.first(call);
        self.compute(call, StepKind::Binary { operator, bits: call.scalar_bits(), operands });
    }
}

fn may_be_pointer(ty: Type) -> bool {
    match ty.kind() {
        TypeKind::Aggregate | TypeKind::Vector => ty.parts().into_iter().any(may_be_pointer),
        kind => matches!(kind, TypeKind::Pointer { .. }),
    }
}
