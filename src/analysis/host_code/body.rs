//! Lowers one function: its blocks and edges, and where each of its values is kept.

use rustc_hash::{FxHashMap, FxHashSet};

use super::captures::Capture;
use super::globals::{Lowering, local_name};
use super::layout::BlockLayout;
use super::{
    BlockExit, Body, CodeBlock, CodeEdge, Fallback, LAUNCHERS, Operand, SourcePlace, Step, StepKind,
};
use crate::llvm::{Attribute, Block, Function, Instruction, Opcode, Type, TypeKind, Value};

/// How a promotable `alloca` is kept.
#[derive(Clone, Copy)]
pub(super) enum LocalHome {
    NeverSet,
    /// Its only store is in this block and dominates its loads, so they are all one value.
    SetOnce(u32),
    Variable(u32),
}

#[derive(Clone)]
struct KeptValue {
    operand: Operand,
    block: u32,
}

pub(super) struct BodyLowering<'l, 'm> {
    pub outer: &'l mut Lowering<'m>,
    pub layout: BlockLayout<'m>,
    pub locals: FxHashMap<Value<'m>, LocalHome>,
    /// For each launch, the captures before it that its kernel sets in vain, each with such a write.
    pub lost: FxHashMap<Instruction<'m>, Vec<(Capture<'m>, Instruction<'m>)>>,
    pub captures: FxHashSet<Instruction<'m>>,
    pub fallbacks: FxHashMap<Instruction<'m>, Fallback>,
    values: FxHashMap<Value<'m>, KeptValue>,
    /// The variable that takes each of these registers out of its loop.
    demoted: FxHashMap<u32, u32>,
    blocks: Vec<CodeBlock>,
    registers: u32,
    variables: u32,
}

impl<'l, 'm> BodyLowering<'l, 'm> {
    pub fn run(outer: &'l mut Lowering<'m>, function: Function<'m>) -> Option<Body> {
        let layout = BlockLayout::new(function)?;
        let (locals, lost, captures, fallbacks, values, demoted, blocks) = Default::default();
        let mut this = Self {
            outer,
            layout,
            locals,
            lost,
            captures,
            fallbacks,
            values,
            demoted,
            blocks,
            registers: 0,
            variables: 0,
        };
        this.survey();
        let parameters = function.arguments().count() as u32;
        this.registers = parameters;
        let first_blocks: FxHashSet<_> = this
            .fallbacks
            .values()
            .filter_map(|it| if let &Fallback::Block(first) = it { Some(first) } else { None })
            .collect();
        for number in 0..this.layout.blocks.len() as u32 {
            this.open_block(number, first_blocks.contains(&number));
            if number == 0 {
                this.take_parameters(function);
            }
            let block = this.layout.blocks[number as usize];
            block.instructions().for_each(|instruction| this.instruction(instruction));
            this.blocks[number as usize].exit = this.exit(block)?;
        }
        this.close_blocks();
        Some(Body { parameters, registers: this.registers, blocks: this.blocks })
    }

    /// Finds what must be known before the first step is written.
    fn survey(&mut self) {
        let (mut launches, mut loads, mut count) = (Vec::new(), Vec::new(), 0);
        for number in 0..self.layout.blocks.len() as u32 {
            for instruction in self.layout.blocks[number as usize].instructions() {
                count += 1;
                match instruction.opcode() {
                    Opcode::LLVMAlloca if instruction.is_promotable() => {
                        self.locals.insert(*instruction, LocalHome::NeverSet);
                    }
                    Opcode::LLVMLoad => {
                        self.note_access(instruction.operand(0), number, false);
                        loads.push(instruction);
                    }
                    Opcode::LLVMStore => self.note_access(instruction.operand(1), number, true),
                    Opcode::LLVMPHI if is_followed(instruction.ty()) => {
                        let operand = Operand::Variable(self.new_variable());
                        self.values.insert(*instruction, KeptValue { operand, block: 0 });
                    }
                    Opcode::LLVMCall | Opcode::LLVMInvoke if is_launch(instruction) => {
                        launches.push((instruction, std::mem::take(&mut loads)));
                    }
                    _ => {}
                }
            }
        }
        self.values.reserve(count);
        launches.into_iter().for_each(|(launch, loads)| self.survey_launch(launch, &loads));
    }

    fn note_access(&mut self, pointer: Option<Value<'m>>, block: u32, is_store: bool) {
        let Some((slot, &home)) = pointer.and_then(|slot| Some((slot, self.locals.get(&slot)?))) else {
            return;
        };
        let home = match home {
            LocalHome::NeverSet if is_store => LocalHome::SetOnce(block),
            LocalHome::SetOnce(stored) if !is_store && self.layout.dominates(stored, block) => return,
            LocalHome::Variable(_) => return,
            _ => LocalHome::Variable(self.new_variable()),
        };
        self.locals.insert(slot, home);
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
        let number = self.layout.numbers.get(&block).copied();
        // A block that other paths share is no part of the kernel.
        let is_own = |&number: &u32| {
            self.layout.predecessors[number as usize].iter().filter(|&&it| it < number).count() == 1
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
                self.locals.remove(&capture.variable);
                self.lost.entry(launch).or_default().push((capture, write));
            }
        }
    }

    fn open_block(&mut self, number: u32, is_fallback: bool) {
        let parent = self.blocks.get(self.layout.immediate_dominators[number as usize] as usize);
        self.blocks.push(CodeBlock {
            steps: Vec::new(),
            exit: BlockExit::Unreachable,
            header: self.layout.headers[number as usize],
            outer_header: self.layout.outer_headers[number as usize],
            carried: Vec::new(),
            fallback: parent.and_then(|parent| parent.fallback).or(is_fallback.then_some(number)),
            is_dead_end: false,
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
        let (last, targets) = (block.terminator()?, Vec::from_iter(block.successors()));
        let mut cases = Vec::new();
        match last.opcode() {
            Opcode::LLVMRet => return Some(BlockExit::Return(self.operand_of(last, 0))),
            _ if targets.is_empty() => return Some(BlockExit::Unreachable),
            Opcode::LLVMBr => cases.extend(targets.get(1).map(|&target| (0, target))),
            Opcode::LLVMSwitch => {
                cases.extend(last.case_values()?.into_iter().zip(targets[1..].iter().copied()))
            }
            Opcode::LLVMInvoke => {}
            _ => return None,
        }
        Some(BlockExit::Branch {
            on: if cases.is_empty() { Operand::Unknown } else { self.operand_of(last, 0) },
            cases: cases.into_iter().map(|(value, target)| (value, self.edge(block, target))).collect(),
            default: self.edge(block, targets[0]),
        })
    }

    fn edge(&mut self, from: Block<'m>, to: Block<'m>) -> CodeEdge {
        let (target, mut moves) = (self.layout.numbers[&to], Vec::new());
        for phi in to.instructions().take_while(|instruction| instruction.opcode() == Opcode::LLVMPHI) {
            if let Some(&KeptValue { operand: Operand::Variable(variable), .. }) = self.values.get(&*phi)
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

    fn current(&self) -> u32 {
        self.blocks.len() as u32 - 1
    }

    fn new_variable(&mut self) -> u32 {
        self.variables += 1;
        self.variables - 1
    }

    pub fn add(&mut self, kind: StepKind, at: Option<Instruction<'m>>) -> &mut Step {
        let place = at.map_or_else(SourcePlace::default, |instruction| self.outer.place(*instruction));
        let steps = &mut self.blocks.last_mut().expect("a block is open").steps;
        steps.push(Step { result: None, kind, place });
        steps.last_mut().expect("it was just added")
    }

    pub fn add_value(&mut self, kind: StepKind, at: Option<Instruction<'m>>) -> Operand {
        let register = self.registers;
        self.registers += 1;
        self.add(kind, at).result = Some(register);
        Operand::Register(register)
    }

    pub fn assign(&mut self, variable: u32, operand: Operand) {
        self.add(StepKind::Assign(variable, operand), None);
        for header in self.layout.loops_of(self.current()) {
            self.blocks[header as usize].carried.push(variable);
        }
    }

    /// From here on, this operand stands for the value.
    pub fn define(&mut self, value: Value<'m>, operand: Operand) {
        // A variable may be set again while the value is still wanted.
        let operand = match operand {
            Operand::Variable(_) => self.add_value(StepKind::Move(operand), None),
            _ => operand,
        };
        self.values.insert(value, KeptValue { operand, block: self.current() });
    }

    pub fn operand_of(&mut self, instruction: Instruction<'m>, index: u32) -> Operand {
        instruction.operand(index).map_or(Operand::Unknown, |value| self.operand(value))
    }

    pub fn operand(&mut self, value: Value<'m>) -> Operand {
        let Some(KeptValue { operand, block }) = self.values.get(&value).cloned() else {
            let is_wanted = value.is_constant() && is_followed(value.ty());
            return if is_wanted { self.outer.constant(value) } else { Operand::Unknown };
        };
        let (Operand::Register(register), Some(header)) = (&operand, self.layout.headers[block as usize])
        else {
            return operand;
        };
        if self.layout.loops_of(self.current()).any(|own| own == header) {
            return operand;
        }
        if !self.demoted.contains_key(register) {
            let variable = self.new_variable();
            self.demoted.insert(*register, variable);
            let kind = StepKind::Assign(variable, operand.clone());
            self.blocks[block as usize].steps.push(Step {
                result: None,
                kind,
                place: SourcePlace::default(),
            });
        }
        Operand::Variable(self.demoted[register])
    }
}

/// Whether a value of this type can bear on an address or a length.
pub(super) fn is_followed(ty: Type) -> bool {
    match ty.kind() {
        TypeKind::Integer { .. } | TypeKind::Pointer { .. } | TypeKind::Aggregate => true,
        TypeKind::Vector => ty.parts().first().is_some_and(|&element| is_followed(element)),
        _ => false,
    }
}

pub(super) fn is_launch(call: Instruction) -> bool {
    call.callee().is_some_and(|callee| LAUNCHERS.iter().any(|name| callee.is_named(name)))
}

fn failure_block(launch: Instruction<'_>) -> Option<Block<'_>> {
    let test = launch.users().find_map(Value::as_instruction).filter(|test| test.is_equality())?;
    let branch =
        test.users().filter_map(Value::as_instruction).find(|user| user.opcode() == Opcode::LLVMBr)?;
    branch.block()?.successors().nth(usize::from(test.compare(0, 0)))
}
