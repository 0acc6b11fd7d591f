//! Traces the instructions of one call of a function.

use rustc_hash::FxHashMap;

use super::{IrBody, IrListing};
use crate::facts::offload::runtime_calls::listing::{TraceAbandoned, TraceOutcome};
use crate::facts::offload::runtime_calls::traced::{Traced, TracedOperator};
use crate::facts::offload::runtime_calls::tracer::{
    BlockEnd, CallArguments, CallPlace, RegisterFile, TraceState, Tracer,
};
use crate::llvm::{Attribute, Block, Function, Instruction, Intrinsic, Opcode, Type, TypeKind, Value};

/// A value of 16 bytes has two words, as a `dim3` does on AArch64. Any other has only the first.
type WordPair = [Traced; 2];
const NOTHING: WordPair = [Traced::UNKNOWN; 2];

/// The values of a block's `phi`s, in their order.
#[derive(Clone, PartialEq)]
struct PhiValues(Vec<Traced>);

impl RegisterFile for PhiValues {
    fn meet(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(own, &others)| *own = own.meet(others));
    }
}

struct IrFrame<'f, 'm> {
    listing: &'f IrListing<'m>,
    function: Function<'m>,
    body: &'f IrBody<'m>,
    values: FxHashMap<Value<'m>, WordPair>,
}

pub(super) fn run<'m>(
    tracer: &mut Tracer<IrListing<'m>>,
    function: Function<'m>,
    body: &IrBody<'m>,
    arguments: &CallArguments,
    mut state: TraceState,
) -> TraceOutcome {
    let mut frame = IrFrame { listing: tracer.listing, function, body, values: FxHashMap::default() };
    let mut place = 0;
    for (index, parameter) in function.arguments().enumerate() {
        let mut words = [arguments.word(place), arguments.word(place + 1)];
        place += frame.word_count(parameter.ty());
        if let Some(ty) =
            parameter.type_in_memory().filter(|_| function.parameter_has(index, Attribute::ByValue))
        {
            let copy = frame.listing.slot(body, parameter, tracer.depth());
            tracer.copy(&mut state, copy, words[0], Traced::number(frame.listing.module.allocation_size(ty)));
            words[0] = copy;
        }
        frame.values.insert(parameter, words);
    }
    tracer.settle(&body.order, (PhiValues(Vec::new()), state), |tracer, block, phis, state| {
        frame.run_block(tracer, block, phis, state)
    })
}

fn phis_of(block: Block<'_>) -> impl Iterator<Item = Instruction<'_>> {
    block.instructions().take_while(|instruction| instruction.opcode() == Opcode::LLVMPHI)
}

/// Pointers have no width of their own.
fn width(value: Value) -> u32 {
    Some(value.scalar_bits()).filter(|&bits| bits > 0).unwrap_or(64)
}

impl<'m> IrFrame<'_, 'm> {
    fn bytes(&self, ty: Type<'m>) -> i64 {
        self.listing.module.store_size(ty).try_into().unwrap_or(i64::MAX)
    }

    fn word_count(&self, ty: Type<'m>) -> usize {
        if self.bytes(ty) == 16 { 2 } else { 1 }
    }

    fn words(&self, value: Value<'m>) -> WordPair {
        match self.values.get(&value) {
            Some(&words) => words,
            None if !value.is_constant() => NOTHING,
            None => match self.bytes(value.ty()) as u64 {
                bytes @ 1..=8 => [self.listing.constant(value, 0, bytes), Traced::UNKNOWN],
                16 if value.scalar_bits() <= 64 => {
                    [0, 8].map(|offset| self.listing.constant(value, offset, 8))
                }
                _ => NOTHING,
            },
        }
    }

    fn operand(&self, instruction: Instruction<'m>, index: u32) -> Traced {
        instruction.operand(index).map_or(Traced::UNKNOWN, |value| self.words(value)[0])
    }

    fn run_block(
        &mut self,
        tracer: &mut Tracer<IrListing<'m>>,
        number: usize,
        phis: PhiValues,
        state: &mut TraceState,
    ) -> Result<BlockEnd<PhiValues>, TraceAbandoned> {
        let (block, length) = self.body.blocks[number];
        tracer.spend(length)?;
        self.values.extend(phis_of(block).zip(&phis.0).map(|(phi, &value)| (*phi, [value, Traced::UNKNOWN])));
        for instruction in block.instructions().skip(phis.0.len()) {
            let Some(result) = self.step(tracer, instruction, state) else {
                return Ok(BlockEnd::Next(Vec::new()));
            };
            self.values.insert(*instruction, result);
        }
        let last = block.terminator().ok_or(TraceAbandoned)?;
        let condition = last.operand(0).and_then(|value| self.operand(last, 0).as_signed(width(value)));
        let only = match last.opcode() {
            Opcode::LLVMRet => return Ok(BlockEnd::Return(self.operand(last, 0))),
            Opcode::LLVMBr => condition.map(|condition| usize::from(condition == 0)),
            Opcode::LLVMSwitch => condition.map(|value| last.switch_successor(value)),
            _ => None,
        };
        let taken =
            block.successors().enumerate().filter(|&(index, _)| only.is_none_or(|only| only == index));
        let edge = |(_, next): (_, Block<'m>)| {
            let incoming = |phi: Instruction<'m>| {
                let index = phi.incoming_blocks().position(|from| from == block);
                index.map_or(Traced::UNKNOWN, |index| self.operand(phi, index as u32))
            };
            (self.body.numbers[&next], PhiValues(phis_of(next).map(incoming).collect()))
        };
        Ok(BlockEnd::Next(taken.map(edge).collect()))
    }

    /// None for a call that does not return.
    fn step(
        &self,
        tracer: &mut Tracer<IrListing<'m>>,
        instruction: Instruction<'m>,
        state: &mut TraceState,
    ) -> Option<WordPair> {
        use Opcode::*;
        let first = || self.operand(instruction, 0);
        let result = match instruction.opcode() {
            LLVMAlloca => self.listing.slot(self.body, *instruction, tracer.depth()),
            LLVMLoad if !instruction.is_volatile() => match self.bytes(instruction.ty()) {
                bytes @ 1..=8 => tracer.load(state, first(), bytes),
                16 => return Some([0, 8].map(|offset| tracer.load(state, first().plus(offset), 8))),
                _ => Traced::UNKNOWN,
            },
            LLVMStore => {
                let (value, address) = (instruction.operand(0)?, self.operand(instruction, 1));
                match (self.bytes(value.ty()), self.words(value)) {
                    (bytes @ 1..=8, [word, _]) => state.memory.store(address, bytes, word),
                    (16, words) => {
                        (0..).zip(words).for_each(|(at, it)| state.memory.store(address.plus(8 * at), 8, it))
                    }
                    (bytes, _) => state.memory.erase(address, bytes),
                }
                Traced::UNKNOWN
            }
            LLVMCall | LLVMInvoke | LLVMCallBr => self.call(tracer, instruction, state)?,
            LLVMAtomicRMW | LLVMAtomicCmpXchg | LLVMVAArg => {
                state.memory.erase(first(), i64::MAX);
                Traced::UNKNOWN
            }
            LLVMInsertValue | LLVMInsertElement => return Some(self.insert(instruction).unwrap_or(NOTHING)),
            _ => self.compute(instruction).unwrap_or(Traced::UNKNOWN),
        };
        Some([result, Traced::UNKNOWN])
    }

    fn insert(&self, instruction: Instruction<'m>) -> Option<WordPair> {
        let (mut words, bytes) =
            (self.words(instruction.operand(0)?), self.bytes(instruction.operand(1)?.ty()) as u64);
        let offset = match instruction.opcode() {
            Opcode::LLVMInsertValue => instruction.aggregate_offset(),
            _ => instruction.operand(2)?.as_integer()?.checked_mul(bytes)?,
        };
        let is_followed = offset % 8 + bytes <= 8 && matches!(self.bytes(instruction.ty()), 8 | 16);
        let word = words.get_mut(offset as usize / 8).filter(|_| is_followed)?;
        *word = word.with_field(8 * (offset % 8) as u32, 8 * bytes as u32, self.operand(instruction, 1));
        Some(words)
    }

    fn compute(&self, instruction: Instruction<'m>) -> Option<Traced> {
        use Opcode::*;
        let is_scalar = |value: Value| {
            matches!(value.ty().kind(), TypeKind::Integer { bits: ..=64 } | TypeKind::Pointer { .. })
        };
        let source = instruction.operand(0).filter(|&source| is_scalar(source) && is_scalar(*instruction))?;
        let (left, right) = (self.operand(instruction, 0), || self.operand(instruction, 1));
        let operator = match instruction.opcode() {
            LLVMGetElementPtr => {
                let Some((constant, indices)) = self.listing.module.element_offsets(*instruction) else {
                    return Some(left.apply(TracedOperator::Add, Traced::UNKNOWN, 64));
                };
                let add = |address: Traced, (index, scale): (Value<'m>, i64)| {
                    let index = self.words(index)[0].sign_extended(width(index));
                    let step = index.apply(TracedOperator::Multiply, Traced::number(scale as u64), 64);
                    address.apply(TracedOperator::Add, step, 64)
                };
                return Some(indices.into_iter().fold(left.plus(constant), add));
            }
            LLVMICmp => {
                let (left, right) = (left.as_signed(width(source))?, right().as_signed(width(source))?);
                return Some(Traced::number(instruction.compare(left, right).into()));
            }
            LLVMSelect => {
                let choices = [self.operand(instruction, 2), right()];
                return Some(
                    left.low(1).as_number().map_or(choices[0].meet(choices[1]), |it| choices[it as usize]),
                );
            }
            LLVMSExt => return Some(left.sign_extended(width(source)).low(width(*instruction))),
            LLVMZExt | LLVMTrunc | LLVMPtrToInt | LLVMIntToPtr | LLVMBitCast | LLVMAddrSpaceCast
            | LLVMFreeze => {
                return Some(left.low(width(source).min(width(*instruction))));
            }
            LLVMAdd => TracedOperator::Add,
            LLVMSub => TracedOperator::Subtract,
            LLVMMul => TracedOperator::Multiply,
            LLVMSDiv | LLVMUDiv => TracedOperator::Divide,
            LLVMAnd => TracedOperator::And,
            LLVMOr => TracedOperator::Or,
            LLVMXor => TracedOperator::Xor,
            LLVMShl => TracedOperator::ShiftLeft,
            LLVMLShr => TracedOperator::ShiftRight,
            _ => return None,
        };
        Some(left.apply(operator, right(), width(*instruction)))
    }

    fn call(
        &self,
        tracer: &mut Tracer<IrListing<'m>>,
        call: Instruction<'m>,
        state: &mut TraceState,
    ) -> Option<Traced> {
        let operand = |index| self.operand(call, index);
        if call.intrinsic() == Intrinsic::None {
            let words = call
                .inputs()
                .flat_map(|input| self.words(input).into_iter().take(self.word_count(input.ty())));
            let place = CallPlace { function: self.function.id().address(), call: self.listing.key(*call) };
            let callee = self.words(call.called()?)[0];
            return tracer.call(state, callee, &CallArguments { words: words.collect(), stack: None }, place);
        }
        match call.callee()?.name().split('.').nth(1) {
            Some("memcpy" | "memmove") => tracer.copy(state, operand(0), operand(1), operand(2)),
            Some("memset") => tracer.copy(state, operand(0), Traced::UNKNOWN, operand(2)),
            Some("lifetime" | "assume" | "experimental") => {}
            _ if call.has_side_effects() => state.memory.clobber(),
            _ => {}
        }
        Some(Traced::UNKNOWN)
    }
}
