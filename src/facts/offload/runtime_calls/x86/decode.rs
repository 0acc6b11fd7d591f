//! Decodes a function, finds what its instructions name, and cuts it into blocks.

use std::ops::Range;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};
use object::ObjectKind;

use crate::facts::offload::runtime_calls::listing::reverse_postorder;
use crate::facts::offload::runtime_calls::traced::{GlobalId, Traced, TracedObject};
use crate::object::address_space::{AddressSpace, Fixup};

#[derive(Clone, Copy)]
pub(super) struct DecodedInstruction {
    pub instruction: Instruction,
    /// What a direct call or jump goes to, or else the immediate if that is an address.
    pub target: Option<Traced>,
    /// The memory operand's displacement, if that is an address.
    pub displacement: Option<Traced>,
    /// What the memory operand holds, if it is a slot of the GOT.
    pub slot_content: Option<Traced>,
}

impl DecodedInstruction {
    pub fn named(&self) -> Option<Traced> {
        self.target.or(self.slot_content).or(self.displacement)
    }
}

pub(super) struct DecodedFunction {
    pub instructions: Vec<DecodedInstruction>,
    pub blocks: Vec<DecodedBlock>,
    pub order: Vec<usize>,
}

pub(super) struct DecodedBlock {
    pub instructions: Range<usize>,
    /// Where its last instruction may jump within the function.
    pub jumps: Vec<usize>,
    pub falls_to: Option<usize>,
}

pub(super) fn address(space: &AddressSpace, address: u64) -> Traced {
    space.locate(address).map_or(Traced::UNKNOWN, |(global, offset)| Traced::global(global, offset as i64))
}

/// An executable at a fixed address has no relocations, so only its value shows that a number is an address.
pub(super) fn number_or_address(space: &AddressSpace, number: u64) -> Traced {
    let is_address = space.kind == ObjectKind::Executable
        && space.section_at(number).is_some_and(|section| {
            section.is_constant
                || section.is_code
                || space.locate(number).is_some_and(|(_, offset)| offset == 0)
        });
    if is_address { address(space, number) } else { Traced::number(number) }
}

pub(super) fn instructions(
    space: &AddressSpace,
    function: GlobalId,
) -> impl Iterator<Item = DecodedInstruction> {
    let (start, bytes) = (space.objects[function].address, space.objects[function].bytes);
    let code = space.bytes_at(start);
    let mut decoder =
        Decoder::with_ip(64, &code[..code.len().min(bytes as usize)], start, DecoderOptions::NONE);
    std::iter::from_fn(move || decoder.can_decode().then(|| decode_next(space, &mut decoder)))
}

fn decode_next(space: &AddressSpace, decoder: &mut Decoder) -> DecodedInstruction {
    let instruction = decoder.decode();
    let mut decoded =
        DecodedInstruction { instruction, target: None, displacement: None, slot_content: None };
    let fields = decoder.get_constant_offsets(&instruction);
    let fixup = |offset: usize| {
        let field = instruction.ip().wrapping_add(offset as u64);
        // The processor counts from the instruction's end, and the relocation from its field.
        let rest = instruction.next_ip().wrapping_sub(field);
        space.fixups.get(&field).filter(|_| offset > 0).map(|&fixup| match fixup {
            Fixup::Relative(sum) => Fixup::Absolute(sum.wrapping_add(rest)),
            _ => fixup,
        })
    };
    let as_address = |number| Some(number_or_address(space, number)).filter(|it| it.as_number().is_none());
    let is_branch = instruction.op0_kind() == OpKind::NearBranch64;
    decoded.target = match fixup(fields.immediate_offset()) {
        Some(Fixup::Absolute(target)) => Some(address(space, target)),
        Some(_) => Some(Traced::UNKNOWN),
        None if is_branch => Some(past_plt(space, instruction.near_branch_target())),
        None if fields.immediate_size() >= 4 => {
            (0..2).find_map(|at| instruction.try_immediate(at).ok()).and_then(as_address)
        }
        None => None,
    };
    let number = instruction.memory_displacement64();
    match fixup(fields.displacement_offset()) {
        Some(Fixup::Indirect(content)) => decoded.slot_content = Some(address(space, content)),
        Some(Fixup::Absolute(target) | Fixup::Relative(target)) => {
            decoded.displacement = Some(address(space, target))
        }
        None if instruction.is_ip_rel_memory_operand() => {
            decoded.slot_content = got_content(space, number);
            decoded.displacement = Some(address(space, number));
        }
        None if fields.displacement_size() >= 4 => decoded.displacement = as_address(number),
        None => {}
    }
    decoded
}

fn got_content(space: &AddressSpace, slot: u64) -> Option<Traced> {
    space.section_at(slot).filter(|section| section.name.starts_with(".got"))?;
    Some(address(space, space.pointer_at(slot)?))
}

/// An entry of the PLT stands for the function whose slot it jumps through.
fn past_plt(space: &AddressSpace, target: u64) -> Traced {
    let imported = || {
        space.section_at(target).filter(|section| section.name.starts_with(".plt"))?;
        let entry = Decoder::with_ip(64, space.bytes_at(target), target, DecoderOptions::NONE);
        let jump = entry
            .into_iter()
            .take(2)
            .find(|it| it.mnemonic() == Mnemonic::Jmp && it.is_ip_rel_memory_operand())?;
        got_content(space, jump.ip_rel_memory_address())
    };
    imported().unwrap_or_else(|| address(space, target))
}

/// Machine code does not mark a call that never returns, and what follows it belongs to another path.
fn never_returns(name: &str) -> bool {
    matches!(name, "exit" | "_exit" | "abort" | "__assert_fail" | "__stack_chk_fail" | "_Unwind_Resume")
        || matches!(name, "__cxa_throw" | "__cxa_rethrow" | "_ZSt9terminatev" | "__clang_call_terminate")
        || name.starts_with("_ZSt") && name.contains("__throw_")
        || name.starts_with("__asan_report_") && !name.ends_with("_noabort")
}

impl DecodedFunction {
    pub fn new(space: &AddressSpace, function: GlobalId) -> Self {
        let instructions: Vec<_> = instructions(space, function).collect();
        let jump_of = |it: &DecodedInstruction| {
            let is_jump = it.instruction.op0_kind() == OpKind::NearBranch64 && !it.instruction.is_call_near();
            let Traced::Address(TracedObject::Global(global), offset) = it.target? else { return None };
            let target = space.objects[global].address.checked_add_signed(offset?)?;
            instructions.binary_search_by_key(&target, |it| it.instruction.ip()).ok().filter(|_| is_jump)
        };
        let goes_on = |it: &DecodedInstruction| match it.instruction.flow_control() {
            FlowControl::Call | FlowControl::IndirectCall => !it
                .named()
                .and_then(Traced::as_global)
                .is_some_and(|callee| never_returns(&space.objects[callee].name)),
            flow => matches!(flow, FlowControl::Next | FlowControl::ConditionalBranch),
        };
        let ends_block = |it: &DecodedInstruction| {
            !goes_on(it) || it.instruction.flow_control() == FlowControl::ConditionalBranch
        };
        let after_ends = instructions.iter().zip(1..).filter(|(it, _)| ends_block(it)).map(|(_, next)| next);
        let mut starts: Vec<_> = after_ends.chain(instructions.iter().filter_map(jump_of)).collect();
        starts.extend([0, instructions.len()]);
        starts.sort_unstable();
        starts.dedup();
        let block = |(number, bounds): (usize, &[usize])| {
            let last = &instructions[bounds[1] - 1];
            DecodedBlock {
                instructions: bounds[0]..bounds[1],
                jumps: Vec::from_iter(jump_of(last).and_then(|target| starts.binary_search(&target).ok())),
                falls_to: (goes_on(last) && bounds[1] < instructions.len()).then_some(number + 1),
            }
        };
        let mut blocks: Vec<_> = starts.windows(2).enumerate().map(block).collect();
        add_table_jumps(&instructions, &mut blocks);
        let order =
            if blocks.is_empty() { Vec::new() } else { reverse_postorder(blocks.len(), edges(&blocks)) };
        Self { instructions, blocks, order }
    }
}

fn edges(blocks: &[DecodedBlock]) -> impl Iterator<Item = (usize, usize)> {
    let of_block = |(from, block): (usize, &DecodedBlock)| {
        Vec::from_iter(block.jumps.iter().chain(&block.falls_to).map(|&to| (from, to)))
    };
    blocks.iter().enumerate().flat_map(of_block)
}

/// Jump tables are not read. A jump through one may go to any block that nothing else leads to.
fn add_table_jumps(instructions: &[DecodedInstruction], blocks: &mut [DecodedBlock]) {
    const MOST_EDGES: usize = 10_000;
    let mut is_reached = vec![false; blocks.len()];
    edges(blocks).for_each(|(_, to)| is_reached[to] = true);
    let orphans: Vec<_> = (1..blocks.len()).filter(|&block| !is_reached[block]).collect();
    let is_table_jump = |block: &&mut DecodedBlock| {
        let last = &instructions[block.instructions.end - 1];
        last.instruction.flow_control() == FlowControl::IndirectBranch && last.slot_content.is_none()
    };
    let jumps = blocks.iter_mut().filter(is_table_jump).take(MOST_EDGES.div_ceil(orphans.len().max(1)));
    jumps.for_each(|block| block.jumps.clone_from(&orphans));
}
