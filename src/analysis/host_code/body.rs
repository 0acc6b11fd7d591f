//! Lowers one function: its blocks and edges, and where each of its values is kept.

use rustc_hash::{FxHashMap, FxHashSet};

use super::captures::Capture;
use super::globals::{Lowering, local_name};
use super::layout::BlockLayout;
use super::locals::SlotContent;
use super::runtime::RuntimeEntry;
use super::slots::Slots;
use super::{BlockExit, Body, CodeBlock, CodeEdge, Fallback, Operand, SourcePlace, Step, StepKind};
use crate::llvm::{
    Attribute, Block, ConstantKind, Decoded, Function, Instruction, Opcode, Type, TypeKind, Value,
};

/// A value, and the block that has given it.
#[derive(Clone, Copy)]
pub(super) struct KeptValue {
    pub operand: KeptOperand,
    pub block: u32,
}

/// The operands that own no memory.
#[derive(Clone, Copy)]
pub(super) enum KeptOperand {
    Unknown,
    Integer(i64),
    Register(u32),
    /// That of a `phi`.
    Variable(u32),
    Global(u32, i64),
}

impl From<KeptOperand> for Operand {
    fn from(kept: KeptOperand) -> Self {
        match kept {
            KeptOperand::Unknown => Self::Unknown,
            KeptOperand::Integer(number) => Self::Integer(number),
            KeptOperand::Register(register) => Self::Register(register),
            KeptOperand::Variable(variable) => Self::Variable(variable),
            KeptOperand::Global(index, offset) => Self::Global(index, offset),
        }
    }
}

pub(super) struct BodyLowering<'l, 'm> {
    pub outer: &'l mut Lowering<'m>,
    pub layout: BlockLayout<'m>,
    pub slots: Slots<'m>,
    /// For each of the slots.
    pub contents: Vec<SlotContent>,
    /// For each launch, the captures before it that its kernel sets in vain, each with such a write.
    pub lost: FxHashMap<Instruction<'m>, Vec<(Capture<'m>, Instruction<'m>)>>,
    pub captures: FxHashSet<Instruction<'m>>,
    pub fallbacks: FxHashMap<Instruction<'m>, Fallback>,
    values: FxHashMap<Value<'m>, KeptValue>,
    /// The variable that takes each of these registers out of its loop.
    demoted: FxHashMap<u32, u32>,
    blocks: Vec<CodeBlock>,
    /// Those of the open block. It gets them at its end, in a list of just their size.
    steps: Vec<Step>,
    registers: u32,
    variables: u32,
}

impl<'l, 'm> BodyLowering<'l, 'm> {
    pub fn run(outer: &'l mut Lowering<'m>, function: Function<'m>) -> Option<Body> {
        let layout = BlockLayout::new(function)?;
        let slots = Slots::for_entry(layout.order.blocks[0], outer.runtime.has_constructs(function));
        let (contents, lost, captures, fallbacks, values, demoted) = Default::default();
        let (count, parameters) = (layout.order.blocks.len(), function.arguments().count() as u32);
        let mut this = Self {
            outer,
            layout,
            slots,
            contents,
            lost,
            captures,
            fallbacks,
            values,
            demoted,
            blocks: Vec::with_capacity(count),
            steps: Vec::with_capacity(12),
            registers: parameters,
            variables: 0,
        };
        this.survey(function);
        let first_blocks: FxHashSet<_> = this
            .fallbacks
            .values()
            .filter_map(|it| if let &Fallback::Block(first) = it { Some(first) } else { None })
            .collect();
        for number in 0..count {
            this.open_block(number as u32, first_blocks.contains(&(number as u32)));
            if number == 0 {
                this.take_parameters(function);
            }
            let block = this.layout.order.blocks[number];
            for decoded in block.decoded() {
                this.instruction(decoded);
            }
            this.blocks[number].exit = this.exit(block)?;
            this.blocks[number].steps = Vec::with_capacity(this.steps.len());
            this.blocks[number].steps.append(&mut this.steps);
        }
        this.close_blocks();
        Some(Body { parameters, registers: this.registers, blocks: this.blocks })
    }

    /// Finds what must be known before the first step is written.
    fn survey(&mut self, function: Function<'m>) {
        let (module, has_constructs) = (self.outer.module, self.outer.runtime.has_constructs(function));
        let (mut launches, mut loads, mut count) = (Vec::new(), Vec::new(), 0);
        let (slots, nest) = (&mut self.slots, &self.layout.nest);
        for (block, number) in self.layout.order.blocks.iter().zip(0..) {
            for decoded @ Decoded { instruction, opcode, .. } in block.decoded() {
                match opcode {
                    Opcode::LLVMAlloca => slots.note_alloca(instruction, has_constructs),
                    Opcode::LLVMGetElementPtr if has_constructs => slots.note_element(module, decoded),
                    Opcode::LLVMStore => slots.note_store(decoded, number, nest),
                    Opcode::LLVMLoad => {
                        slots.note_load(decoded, number, nest);
                        if has_constructs {
                            loads.push(instruction);
                        }
                        count += 1;
                    }
                    Opcode::LLVMPHI if is_followed(instruction.ty()) => {
                        let operand = KeptOperand::Variable(self.variables);
                        self.values.insert(*instruction, KeptValue { operand, block: 0 });
                        self.variables += 1;
                    }
                    Opcode::LLVMCall | Opcode::LLVMInvoke => {
                        match self.outer.runtime.called_by(instruction) {
                            Some(entry) => {
                                slots.note_runtime_call(instruction, entry, number, nest);
                                launches.extend(
                                    (entry == RuntimeEntry::Launch).then_some((instruction, loads.len())),
                                );
                            }
                            None => slots.note_intrinsic(instruction, number),
                        }
                    }
                    Opcode::LLVMBr => {}
                    _ => count += 1,
                }
            }
        }
        self.values.reserve(count + self.registers as usize);
        let mut start = 0;
        for (launch, end) in launches {
            self.survey_launch(launch, &loads[std::mem::replace(&mut start, end)..end]);
        }
        self.slots.end_survey(&mut self.variables);
        self.contents.resize_with(self.slots.all.len(), SlotContent::default);
    }

    fn survey_launch(&mut self, launch: Instruction<'m>, loads: &[Instruction<'m>]) {
        let captures: Vec<_> =
            loads.iter().filter_map(|&load| Capture::of(self.outer.module, load)).collect();
        self.captures.extend(captures.iter().map(|capture| capture.load));
        let Some(block) = failure_block(launch) else {
            let is_selected = |test: Value| {
                test.users()
                    .all(|user| user.as_instruction().is_some_and(|it| it.opcode() == Opcode::LLVMSelect))
            };
            let is_hoisted = launch.users().next().is_some() && launch.users().all(is_selected);
            return self.fallbacks.extend(is_hoisted.then_some((launch, Fallback::Hoisted)));
        };
        let number = self.layout.order.index(block).map(|number| number as u32);
        // A block that other paths share is no part of the kernel.
        let is_own = |&number: &u32| {
            self.layout
                .order
                .edges
                .predecessors(number as usize)
                .iter()
                .filter(|&&it| it < number as usize)
                .count()
                == 1
        };
        // With `-fopenmp-offload-mandatory` the host has no copy.
        let is_empty =
            block.instructions().next().is_some_and(|first| first.opcode() == Opcode::LLVMUnreachable);
        self.fallbacks.extend(
            number
                .filter(|number| is_own(number) && !is_empty)
                .map(|number| (launch, Fallback::Block(number))),
        );
        for capture in captures {
            if let Some(write) = capture.lost_write(self.outer.module, block) {
                // Only a variable in memory can be marked as stale.
                self.slots.leave_in_memory(capture.variable);
                self.lost.entry(launch).or_default().push((capture, write));
            }
        }
    }

    fn open_block(&mut self, number: u32, is_fallback: bool) {
        let nested = &self.layout.nest[number];
        let parent = self.blocks.get(nested.immediate_dominator as usize);
        self.blocks.push(CodeBlock {
            header: nested.header,
            outer_header: nested.outer_header,
            fallback: parent.and_then(|parent| parent.fallback).or(is_fallback.then_some(number)),
            ..CodeBlock::default()
        });
    }

    fn close_blocks(&mut self) {
        for number in (0..self.blocks.len()).rev() {
            self.blocks[number].is_dead_end = match &self.blocks[number].exit {
                BlockExit::Branch { cases, default, .. } => {
                    cases.is_empty() && self.blocks[default.target as usize].is_dead_end
                }
                exit => matches!(exit, BlockExit::Unreachable),
            };
            self.blocks[number].carried.sort_unstable();
            self.blocks[number].carried.dedup();
        }
    }

    fn take_parameters(&mut self, function: Function<'m>) {
        for (argument, index) in function.arguments().zip(0..) {
            let mut operand = Operand::Register(index);
            if function.parameter_has(index as usize, Attribute::ByValue)
                && let Some(ty) = function.parameter_attributes(index + 1).by_value
            {
                let bytes = self.outer.module.allocation_size(ty);
                let to = self.add_value(
                    StepKind::Allocate { bytes, count: Operand::Integer(1), name: local_name(argument) },
                    None,
                );
                let from = std::mem::replace(&mut operand, to.clone());
                self.add(StepKind::Copy { to, from, length: Operand::Integer(bytes as i64) }, None);
            }
            self.define(argument, operand);
        }
    }

    /// None for a terminator whose targets are not known.
    fn exit(&mut self, block: Block<'m>) -> Option<BlockExit> {
        let last = block.terminator()?;
        let cases = match (last.opcode(), self.layout.order.edges.successors(self.current() as usize).len()) {
            (Opcode::LLVMRet, _) => return Some(BlockExit::Return(self.operand_of(last, 0))),
            (_, 0) => return Some(BlockExit::Unreachable),
            (Opcode::LLVMBr | Opcode::LLVMInvoke, 1) => Vec::new(),
            (Opcode::LLVMBr, _) => vec![(0, self.edge(block, 1))],
            (Opcode::LLVMSwitch, _) => last
                .case_values()?
                .into_iter()
                .zip(1..)
                .map(|(value, arm)| (value, self.edge(block, arm)))
                .collect(),
            _ => return None,
        };
        let on = if cases.is_empty() { Operand::Unknown } else { self.operand_of(last, 0) };
        Some(BlockExit::Branch { on, cases, default: self.edge(block, 0) })
    }

    /// To this one of the open block's successors.
    fn edge(&mut self, from: Block<'m>, successor: usize) -> CodeEdge {
        let index = self.layout.order.edges.successors(self.current() as usize)[successor];
        let (to, target, mut moves) = (self.layout.order.blocks[index], index as u32, Vec::new());
        for phi in to.instructions().take_while(|instruction| instruction.opcode() == Opcode::LLVMPHI) {
            if let Some(&KeptValue { operand: KeptOperand::Variable(variable), .. }) = self.values.get(&*phi)
                && let Some(index) = phi.incoming_blocks().position(|block| block == from)
            {
                moves.push((variable, self.operand_of(phi, index as u32)));
                if target <= self.current() {
                    self.blocks[target as usize].carried.push(variable);
                }
            }
        }
        CodeEdge { target, moves }
    }

    pub fn current(&self) -> u32 {
        self.blocks.len() as u32 - 1
    }

    pub fn add(&mut self, kind: StepKind, at: Option<Instruction<'m>>) {
        self.add_with_result(None, kind, at);
    }

    pub fn add_value(&mut self, kind: StepKind, at: Option<Instruction<'m>>) -> Operand {
        Operand::Register(self.add_register(kind, at))
    }

    fn add_register(&mut self, kind: StepKind, at: Option<Instruction<'m>>) -> u32 {
        self.add_with_result(Some(self.registers), kind, at);
        self.registers += 1;
        self.registers - 1
    }

    fn add_with_result(&mut self, result: Option<u32>, kind: StepKind, at: Option<Instruction<'m>>) {
        let place = at.map_or_else(SourcePlace::default, |instruction| self.outer.place(*instruction));
        self.steps.push(Step { result, kind, place });
    }

    pub fn assign(&mut self, variable: u32, operand: Operand) {
        self.add(StepKind::Assign(variable, operand), None);
        for header in self.layout.nest.loops_of(self.current()) {
            self.blocks[header as usize].carried.push(variable);
        }
    }

    /// A variable may be set again while its value is still wanted, so that goes to a register.
    #[inline]
    pub fn keep(&mut self, operand: Operand) -> KeptValue {
        let operand = match operand {
            Operand::Unknown => KeptOperand::Unknown,
            Operand::Integer(number) => KeptOperand::Integer(number),
            Operand::Register(register) => KeptOperand::Register(register),
            Operand::Global(index, offset) => KeptOperand::Global(index, offset),
            _ => KeptOperand::Register(self.add_register(StepKind::Move(operand), None)),
        };
        KeptValue { operand, block: self.current() }
    }

    /// From here on, this operand stands for the value.
    pub fn define(&mut self, value: Value<'m>, operand: Operand) {
        let kept = self.keep(operand);
        self.values.insert(value, kept);
    }

    pub fn operand_of(&mut self, instruction: Instruction<'m>, index: u32) -> Operand {
        instruction.operand(index).map_or(Operand::Unknown, |value| self.operand(value))
    }

    pub fn operand(&mut self, value: Value<'m>) -> Operand {
        match self.values.get(&value) {
            Some(&kept) => self.fetch(kept),
            None => match value.constant_kind() {
                Some(ConstantKind::Integer(number @ 0..)) => Operand::Integer(number),
                _ if value.is_constant() && is_followed(value.ty()) => self.outer.constant(value),
                _ => Operand::Unknown,
            },
        }
    }

    /// The value as the open block can read it.
    #[inline]
    pub fn fetch(&mut self, KeptValue { operand, block }: KeptValue) -> Operand {
        match operand {
            KeptOperand::Register(register)
                if block != self.current() && !self.layout.nest.stays_in_loops_of(self.current(), block) =>
            {
                Operand::Variable(self.demote(register, block))
            }
            _ => operand.into(),
        }
    }

    fn demote(&mut self, register: u32, block: u32) -> u32 {
        *self.demoted.entry(register).or_insert_with(|| {
            let kind = StepKind::Assign(self.variables, Operand::Register(register));
            self.blocks[block as usize].steps.push(Step {
                result: None,
                kind,
                place: SourcePlace::default(),
            });
            self.variables += 1;
            self.variables - 1
        })
    }
}

/// Whether a value of this type can bear on an address or a length.
#[inline]
pub(super) fn is_followed(ty: Type) -> bool {
    match ty.kind() {
        TypeKind::Integer { .. } | TypeKind::Pointer { .. } | TypeKind::Aggregate => true,
        TypeKind::Vector => has_followed_lanes(ty),
        _ => false,
    }
}

#[cold]
fn has_followed_lanes(vector: Type) -> bool {
    vector.parts().first().is_some_and(|element| !element.kind().is_float())
}

fn failure_block(launch: Instruction<'_>) -> Option<Block<'_>> {
    let test = launch.users().find_map(Value::as_instruction).filter(|test| test.is_equality())?;
    let branch =
        test.users().filter_map(Value::as_instruction).find(|user| user.opcode() == Opcode::LLVMBr)?;
    branch.block()?.successors().nth(usize::from(test.compare(0, 0)))
}
