//! Traces x86-64 instructions under the System V calling convention. It knows those that compilers move
//! and compare constants with. For any other, the decoder tells what is written, and that becomes unknown.

use iced_x86::{
    ConditionCode, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};

use super::X86Listing;
use super::decode::{DecodedFunction, DecodedInstruction};
use crate::facts::offload::runtime_calls::listing::{Listing, TraceAbandoned, TraceOutcome};
use crate::facts::offload::runtime_calls::traced::{GlobalId, Traced, TracedObject, TracedOperator};
use crate::facts::offload::runtime_calls::tracer::{
    BlockEnd, CallArguments, CallPlace, RegisterFile, TraceState, Tracer,
};

const ARGUMENTS: [Register; 6] =
    [Register::RDI, Register::RSI, Register::RDX, Register::RCX, Register::R8, Register::R9];
const UNKNOWN: Traced = Traced::UNKNOWN;

#[derive(Clone, PartialEq)]
struct X86Registers {
    general: [Traced; 16],
    /// The two halves of each XMM register. GCC moves pairs of pointers through them.
    vectors: [[Traced; 2]; 16],
    /// The numbers that were last compared, and their width.
    compared: Option<(Traced, Traced, u32)>,
}

impl RegisterFile for X86Registers {
    fn meet(&mut self, other: &Self) {
        let own = self.general.iter_mut().chain(self.vectors.as_flattened_mut());
        own.zip(other.general.iter().chain(other.vectors.as_flattened()))
            .for_each(|(own, &it)| *own = own.meet(it));
        self.compared.take_if(|own| Some(*own) != other.compared);
    }
}

pub(super) fn run(
    tracer: &mut Tracer<X86Listing>,
    function: GlobalId,
    body: &DecodedFunction,
    arguments: &CallArguments,
    state: TraceState,
) -> TraceOutcome {
    let mut entry = X86Registers { general: [UNKNOWN; 16], vectors: [[UNKNOWN; 2]; 16], compared: None };
    (0..)
        .zip(ARGUMENTS)
        .for_each(|(index, register)| entry.general[register.number()] = arguments.word(index));
    entry.general[Register::RSP.number()] = arguments.stack.unwrap_or(UNKNOWN).plus(-8);
    let mut effects = InstructionInfoFactory::new();
    tracer.settle(&body.order, (entry, state), |tracer, number, registers, state| {
        tracer.spend(body.blocks[number].instructions.len())?;
        X86Machine { tracer, state, registers, function, effects: &mut effects }.run_block(body, number)
    })
}

struct X86Machine<'a, 'l, 'c, 'd> {
    tracer: &'a mut Tracer<'l, X86Listing<'c, 'd>>,
    state: &'a mut TraceState,
    registers: X86Registers,
    function: GlobalId,
    effects: &'a mut InstructionInfoFactory,
}

fn is_high_byte(register: Register) -> bool {
    matches!(register, Register::AH | Register::BH | Register::CH | Register::DH)
}

fn operand_bytes(instruction: &Instruction, operand: u32) -> usize {
    match instruction.op_kind(operand) {
        OpKind::Register => instruction.op_register(operand).size(),
        _ => instruction.memory_size().size(),
    }
}

impl X86Machine<'_, '_, '_, '_> {
    fn run_block(
        mut self,
        body: &DecodedFunction,
        number: usize,
    ) -> Result<BlockEnd<X86Registers>, TraceAbandoned> {
        let block = &body.blocks[number];
        let (mut jumps, mut falls_to) = (&block.jumps[..], block.falls_to);
        for it in &body.instructions[block.instructions.clone()] {
            match it.instruction.flow_control() {
                FlowControl::Call | FlowControl::IndirectCall if self.call(it, 0).is_none() => {
                    falls_to = None
                }
                FlowControl::Call | FlowControl::IndirectCall => continue,
                FlowControl::Return => return Ok(BlockEnd::Return(self.get(Register::RAX))),
                FlowControl::ConditionalBranch => match self.condition(&it.instruction) {
                    Some(true) => falls_to = None,
                    Some(false) => jumps = &[],
                    None => {}
                },
                // A caller's constant may choose the case, and the others would then be traced with it too.
                FlowControl::IndirectBranch if !jumps.is_empty() && self.tracer.depth() > 0 => {
                    return Err(TraceAbandoned);
                }
                FlowControl::UnconditionalBranch | FlowControl::IndirectBranch if jumps.is_empty() => {
                    return Ok(self.call(it, 8).map_or(BlockEnd::Next(Vec::new()), BlockEnd::Return));
                }
                _ => {
                    self.step(it);
                    continue;
                }
            }
            break;
        }
        Ok(BlockEnd::Next(
            jumps.iter().chain(&falls_to).map(|&next| (next, self.registers.clone())).collect(),
        ))
    }

    /// A tail call has the return address of its own caller, `above` bytes, on the stack.
    fn call(&mut self, it: &DecodedInstruction, above: i64) -> Option<Traced> {
        let (callee, stack) = (self.read(it, 0), self.get(Register::RSP).plus(above));
        let on_stack = [0, 8].map(|offset| self.state.memory.load(stack.plus(offset), 8));
        let words: Vec<_> =
            ARGUMENTS.into_iter().map(|register| self.get(register)).chain(on_stack).collect();
        let name = callee.as_global().map(|callee| self.tracer.listing.describe(callee).name);
        let result = match name.as_deref() {
            Some("memcpy" | "memmove" | "__asan_memcpy") => {
                self.tracer.copy(self.state, words[0], words[1], words[2]);
                words[0]
            }
            _ => {
                let place = CallPlace { function: self.function, call: it.instruction.ip() as usize };
                self.tracer.call(self.state, callee, &CallArguments { words, stack: Some(stack) }, place)?
            }
        };
        for register in ARGUMENTS.into_iter().chain([Register::R10, Register::R11]) {
            self.registers.general[register.number()] = UNKNOWN;
        }
        (self.registers.vectors, self.registers.compared) = ([[UNKNOWN; 2]; 16], None);
        self.registers.general[Register::RAX.number()] = result;
        Some(result)
    }

    fn get(&self, register: Register) -> Traced {
        if !register.is_gpr() || is_high_byte(register) {
            return UNKNOWN;
        }
        self.registers.general[register.full_register().number()].low(8 * register.size() as u32)
    }

    fn set(&mut self, register: Register, value: Traced) {
        if register.is_vector_register() {
            self.registers.vectors.get_mut(register.number()).into_iter().for_each(|it| *it = [UNKNOWN; 2]);
        } else if register.is_gpr() {
            if !matches!(register, Register::RSP | Register::RBP) {
                self.state.memory.expose(value);
            }
            let whole = &mut self.registers.general[register.full_register().number()];
            *whole = match (register.size(), value) {
                _ if is_high_byte(register) => UNKNOWN,
                // Code for a fixed address has the addresses of globals in 32 bits.
                (8, _) | (4, Traced::Address(TracedObject::Global(_), _)) => value,
                (4, _) => value.low(32),
                (bytes, _) => whole.with_field(0, 8 * bytes as u32, value),
            };
        }
    }

    fn address(&self, it: &DecodedInstruction) -> Traced {
        let instruction = &it.instruction;
        if matches!(instruction.segment_prefix(), Register::FS | Register::GS) {
            return UNKNOWN;
        }
        let term = |register| match register {
            Register::None | Register::RIP => Traced::number(0),
            _ => self.get(register),
        };
        let scale = Traced::number(instruction.memory_index_scale().into());
        let index = term(instruction.memory_index()).apply(TracedOperator::Multiply, scale, 64);
        let displacement = it.displacement.unwrap_or(Traced::number(instruction.memory_displacement64()));
        let add = |left: Traced, right| left.apply(TracedOperator::Add, right, 64);
        add(add(term(instruction.memory_base()), displacement), index)
    }

    /// At most eight bytes.
    fn read(&self, it: &DecodedInstruction, operand: u32) -> Traced {
        self.read_pair(it, operand)[0]
    }

    fn read_pair(&self, it: &DecodedInstruction, operand: u32) -> [Traced; 2] {
        let (instruction, register) = (&it.instruction, it.instruction.op_register(operand));
        let load = |offset, bytes| self.tracer.load(self.state, self.address(it).plus(offset), bytes);
        let value = match (instruction.op_kind(operand), instruction.memory_size().size()) {
            (OpKind::Register, _) if register.is_xmm() => {
                return self.registers.vectors.get(register.number()).copied().unwrap_or([UNKNOWN; 2]);
            }
            (OpKind::Register, _) => self.get(register),
            (OpKind::Memory, 16) => return [load(0, 8), load(8, 8)],
            (OpKind::Memory, bytes @ 1..=8) => it.slot_content.unwrap_or_else(|| load(0, bytes as i64)),
            _ => it.target.or(instruction.try_immediate(operand).ok().map(Traced::number)).unwrap_or(UNKNOWN),
        };
        [value, UNKNOWN]
    }

    /// To the first operand.
    fn write(&mut self, it: &DecodedInstruction, value: Traced) {
        self.write_pair(it, [value, Traced::number(0)]);
    }

    fn write_pair(&mut self, it: &DecodedInstruction, pair: [Traced; 2]) {
        let register = it.instruction.op0_register();
        if it.instruction.op0_kind() == OpKind::Memory {
            let (address, bytes) = (self.address(it), it.instruction.memory_size().size() as i64);
            self.state.memory.expose(pair[0]);
            self.state.memory.store(address, bytes.min(8), pair[0]);
            if bytes == 16 {
                self.state.memory.store(address.plus(8), 8, pair[1]);
            }
        } else if let Some(vector) =
            self.registers.vectors.get_mut(register.number()).filter(|_| register.is_xmm())
        {
            pair.into_iter().for_each(|half| self.state.memory.expose(half));
            *vector = pair;
        } else {
            self.set(register, pair[0]);
        }
    }

    fn condition(&self, instruction: &Instruction) -> Option<bool> {
        let (left, right, width) = self.registers.compared?;
        let unsigned = left.low(width).as_number()?.cmp(&right.low(width).as_number()?);
        let (left, right) = (left.as_signed(width)?, right.as_signed(width)?);
        let is_negative = || Some(Traced::number(left.wrapping_sub(right) as u64).as_signed(width)? < 0);
        Some(match instruction.condition_code() {
            ConditionCode::e => left == right,
            ConditionCode::ne => left != right,
            ConditionCode::l => left < right,
            ConditionCode::le => left <= right,
            ConditionCode::g => left > right,
            ConditionCode::ge => left >= right,
            ConditionCode::b => unsigned.is_lt(),
            ConditionCode::be => unsigned.is_le(),
            ConditionCode::a => unsigned.is_gt(),
            ConditionCode::ae => unsigned.is_ge(),
            ConditionCode::s => is_negative()?,
            ConditionCode::ns => !is_negative()?,
            _ => return None,
        })
    }

    fn step(&mut self, it: &DecodedInstruction) {
        if it.instruction.rflags_modified() != 0 {
            self.registers.compared = None;
        }
        let is_wide =
            (0..it.instruction.op_count()).any(|operand| operand_bytes(&it.instruction, operand) > 16);
        if is_wide || !(self.step_move(it) || self.step_vector(it) || self.step_arithmetic(it)) {
            self.step_unknown(it);
        }
    }

    /// The answer of this and the next two says whether the instruction is of their kind.
    fn step_move(&mut self, it: &DecodedInstruction) -> bool {
        let (instruction, stack) = (&it.instruction, self.get(Register::RSP));
        let source_width = || 8 * operand_bytes(instruction, 1) as u32;
        match instruction.mnemonic() {
            Mnemonic::Mov | Mnemonic::Movzx => self.write(it, self.read(it, 1)),
            Mnemonic::Movsx | Mnemonic::Movsxd => {
                self.write(it, self.read(it, 1).sign_extended(source_width()))
            }
            Mnemonic::Cdqe => self.set(Register::RAX, self.get(Register::EAX).sign_extended(32)),
            Mnemonic::Lea => self.write(it, self.address(it)),
            Mnemonic::Push => {
                let value = self.read(it, 0);
                self.state.memory.expose(value);
                self.state.memory.store(stack.plus(-8), 8, value);
                self.set(Register::RSP, stack.plus(-8));
            }
            Mnemonic::Pop => {
                self.set(Register::RSP, stack.plus(8));
                self.write(it, self.state.memory.load(stack, 8));
            }
            // `cmovCC` has two operands, and `setCC` one.
            _ if instruction.condition_code() != ConditionCode::None => {
                let choices = match instruction.op_count() {
                    1 => [Traced::number(0), Traced::number(1)],
                    _ => [self.read(it, 0), self.read(it, 1)],
                };
                let chosen = self.condition(instruction).map(|holds| choices[usize::from(holds)]);
                self.write(it, chosen.unwrap_or(choices[0].meet(choices[1])));
            }
            _ => return false,
        }
        true
    }

    fn step_vector(&mut self, it: &DecodedInstruction) -> bool {
        use Mnemonic::*;
        let (instruction, count) = (&it.instruction, it.instruction.op_count());
        if count < 2 || instruction.op_mask() != Register::None {
            return false;
        }
        // The forms for AVX have their first source in an operand of its own.
        let sources = |last: u32| (self.read_pair(it, last - 1), self.read_pair(it, last));
        let pair = match instruction.mnemonic() {
            Movaps | Movups | Movdqa | Movdqu | Vmovaps | Vmovups | Vmovdqa | Vmovdqu => {
                self.read_pair(it, 1)
            }
            Movq | Vmovq => [self.read(it, 1), Traced::number(0)],
            Movd | Vmovd => [self.read(it, 1).low(32), Traced::number(0)],
            Movhps | Vmovhps if instruction.op0_kind() == OpKind::Memory => {
                [self.read_pair(it, 1)[1], UNKNOWN]
            }
            Movhps | Vmovhps | Movlhps | Vmovlhps | Punpcklqdq | Vpunpcklqdq => {
                let (low, high) = sources(count - 1);
                [low[0], high[0]]
            }
            Pinsrq | Vpinsrq => {
                let (mut pair, inserted) = sources(count - 2);
                pair[usize::from(instruction.immediate8() & 1)] = inserted[0];
                pair
            }
            _ => return false,
        };
        self.write_pair(it, pair);
        true
    }

    fn step_arithmetic(&mut self, it: &DecodedInstruction) -> bool {
        use TracedOperator::*;
        let (instruction, mnemonic, count) =
            (&it.instruction, it.instruction.mnemonic(), it.instruction.op_count());
        let operator = match mnemonic {
            _ if count < 2 => return false,
            Mnemonic::Add => Add,
            Mnemonic::Sub | Mnemonic::Cmp => Subtract,
            Mnemonic::Imul => Multiply,
            Mnemonic::And | Mnemonic::Test => And,
            Mnemonic::Or => Or,
            Mnemonic::Xor => Xor,
            Mnemonic::Shl => ShiftLeft,
            Mnemonic::Shr => ShiftRight,
            _ => return false,
        };
        let (left, right) = (self.read(it, count - 2), self.read(it, count - 1));
        let (width, register) = (8 * operand_bytes(instruction, 0) as u32, instruction.op0_register());
        let result = match (operator, left, right.as_number()) {
            (Xor, ..) if register != Register::None && register == instruction.op1_register() => {
                Traced::number(0)
            }
            // Aligning the stack moves it by an amount that is not known, and on which nothing depends.
            (And, Traced::Address(TracedObject::Stack, Some(offset)), Some(mask))
                if register == Register::RSP =>
            {
                Traced::Address(TracedObject::Stack, Some(offset & mask as i64))
            }
            _ => left.apply(operator, right, width),
        };
        self.registers.compared = match operator {
            Subtract => Some((left, right, width)),
            And | Or | Xor => Some((result, Traced::number(0), width)),
            _ => None,
        };
        if !matches!(mnemonic, Mnemonic::Cmp | Mnemonic::Test) {
            self.write(it, result);
        }
        true
    }

    fn step_unknown(&mut self, it: &DecodedInstruction) {
        let is_written = |access| {
            matches!(
                access,
                OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite
            )
        };
        let (operand, destination) = (self.address(it), self.get(Register::RDI));
        let effects = self.effects.info(&it.instruction);
        for memory in effects.used_memory().iter().filter(|memory| is_written(memory.access())) {
            // A repeated string instruction has no size.
            let bytes =
                Some(memory.memory_size().size() as i64).filter(|&bytes| bytes > 0).unwrap_or(i64::MAX);
            self.state
                .memory
                .erase(if it.instruction.is_string_instruction() { destination } else { operand }, bytes);
        }
        let written = effects.used_registers().iter().filter(|used| is_written(used.access()));
        for register in Vec::from_iter(written.map(|used| used.register())) {
            self.set(register, UNKNOWN);
        }
    }
}
