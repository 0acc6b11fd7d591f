//! Asks a backend where its calling convention puts each value of a signature.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::analysis::abi::{AbiSignature, AbiType, AbiValue, Passing};
use crate::llvm::{
    Context, LocatedValues, Location, Machine, MachineRegister, OwnedModule, Processor, Triple, isolate,
};
use crate::model::Gap;
use crate::sys::{Child, ChildFailure, Task};

/// A signature, and all else that bears on its lowering.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct LayoutQuestion<'a> {
    pub signature: AbiSignature,
    pub triple: &'a str,
    pub abi: &'a str,
    /// Function attributes, as IR text.
    pub subtarget: &'a str,
}

#[derive(Serialize, Deserialize)]
pub struct CallLayout {
    /// For the result and the fixed arguments.
    pub pieces: Vec<Piece>,
    /// The registers that a call sets, each with the index of its argument, if it holds one.
    pub passed: Vec<(Option<usize>, MachineRegister)>,
    /// A bit for each register that a call leaves as it was.
    pub preserved: Vec<u32>,
    /// The bytes that the callee takes off the stack.
    pub popped: i64,
}

/// Some bytes of a value, and where they are.
#[derive(Clone, Serialize, Deserialize)]
pub struct Piece {
    /// Its index in the signature.
    pub value: usize,
    pub offset: u64,
    pub bytes: u64,
    pub location: Location,
    /// The bytes of the register or the slot, which an extension fills.
    pub width: u64,
    /// Whether the location holds only the address of the value.
    pub is_indirect: bool,
}

/// In the order of the questions. Each gap's subject is left to the caller.
pub fn layouts(questions: &[LayoutQuestion]) -> Vec<Result<CallLayout, Box<Gap>>> {
    let answers = isolate::map(Task::new("ask where arguments are passed", 30), questions, layout, |_| ());
    let refused =
        |why: String| Gap::input("", format!("the backend does not tell where it puts the values{why}"));
    let explain = |failure: ChildFailure| {
        failure.diagnostic().map_or_else(|| failure.gap(""), |why| refused(format!(": {why}")))
    };
    let answer = |answer| match answer {
        Ok(Some(layout)) => Ok(layout),
        Ok(None) => Err(Box::new(refused(String::new()))),
        Err(failure) => Err(Box::new(explain(failure))),
    };
    answers.into_iter().map(answer).collect()
}

fn layout(child: &Child, question: &LayoutQuestion) -> Option<CallLayout> {
    let (context, triple, addresses) =
        (Context::new(child), Triple::new(question.triple), Addresses::of(&question.signature)?);
    let probe =
        OwnedModule::parse(&context, probe_text(question, &addresses).as_bytes(), "", |_| None).ok()?;
    probe.verify().ok()?;
    // Some targets check their ABI against the machine's own features, and not the function's.
    let attribute = |key| probe.view().function("probe")?.string_attribute(key).map(String::from);
    let [cpu, features] = ["target-cpu", "target-features"].map(|key| attribute(key).unwrap_or_default());
    let processor = Processor { cpu: &cpu, features: &features, added_features: "" };
    // Without optimisation a quicker selector runs, which leaves other traces.
    let machine = Machine::new(child, &triple, processor, 1, Some(probe.view()), None)?;
    CallLayout::new(&question.signature, &addresses, machine.locate_values(probe)?)
}

/// Where the probe keeps each value.
struct Addresses(Vec<u64>);

impl Addresses {
    fn of(signature: &AbiSignature) -> Option<Self> {
        const STEP: u64 = 64;
        // It must fit a pointer of 16 bits.
        const LAST: u64 = 0x7fff;
        let (mut starts, mut next) = (Vec::new(), STEP);
        for value in &signature.values {
            starts.push(next);
            next += (if value.is_by_value() { 0 } else { value.ty.bytes().min(LAST) } / STEP + 1) * STEP;
        }
        (next <= LAST).then_some(Self(starts))
    }

    /// The index of the value at this address, and the offset in it.
    fn find(&self, address: u64) -> Option<(usize, u64)> {
        let value = self.0.partition_point(|&start| start <= address).checked_sub(1)?;
        Some((value, address - self.0[value]))
    }
}

/// A function that stores its arguments, calls another of the same signature, and stores the result.
fn probe_text(question: &LayoutQuestion, addresses: &Addresses) -> String {
    let AbiSignature { convention, values, fixed } = &question.signature;
    let ty = |index: usize| {
        if values[index].is_by_value() { "ptr".to_owned() } else { values[index].ty.to_string() }
    };
    let address = |index: usize| format!("ptr inttoptr (i32 {} to ptr)", addresses.0[index]);
    let list = |end: usize, item: &dyn Fn(usize) -> String, is_open: bool| {
        Vec::from_iter((1..end).map(item).chain(is_open.then(|| "...".to_owned()))).join(", ")
    };
    let operand =
        |prefix: &str, index| format!("{}{} %{prefix}{index}", ty(index), attributes(&values[index]));
    let (named, is_variadic) = (question.signature.named_values().len(), fixed.is_some());
    let (result, types) =
        (format!("cc {convention}{} {}", attributes(&values[0]), ty(0)), list(named, &ty, is_variadic));
    let parameters = list(named, &|index| operand("taken", index), is_variadic);

    let mut text = format!(
        "declare void @callee()\ndefine {result} @probe({parameters}) nounwind {} {{\n",
        question.subtarget
    );
    let mut add = |line: String| writeln!(text, "{line}").expect("a string takes any text");
    (1..named)
        .for_each(|index| add(format!("store volatile {} %taken{index}, {}", ty(index), address(index))));
    (1..values.len())
        .for_each(|index| add(format!("%given{index} = load volatile {}, {}", ty(index), address(index))));
    let call = format!(
        "call {result} ({types}) @callee({})",
        list(values.len(), &|index| operand("given", index), false)
    );
    add(match values[0].ty {
        AbiType::Void => format!("{call}\nret void\n}}"),
        _ => format!(
            "%result = {call}\nstore volatile {0} %result, {1}\nret {0} poison\n}}",
            ty(0),
            address(0)
        ),
    });
    if !question.abi.is_empty() {
        add(format!("!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !\"target-abi\", !{:?}}}", question.abi));
    }
    text
}

fn attributes(value: &AbiValue) -> String {
    let passing = match value.passing {
        Passing::Plain => String::new(),
        Passing::SignExtended => " signext".to_owned(),
        Passing::ZeroExtended => " zeroext".to_owned(),
        Passing::ByValue { alignment: 0 } => format!(" byval({})", value.ty),
        Passing::ByValue { alignment } => format!(" byval({}) align {alignment}", value.ty),
        Passing::StructReturn { bytes } => format!(" sret([{bytes} x i8])"),
    };
    passing + &value.attributes
}

impl CallLayout {
    /// None if an argument has no location, as on a target whose registers are all virtual.
    fn new(signature: &AbiSignature, addresses: &Addresses, found: LocatedValues) -> Option<Self> {
        let mut pieces = Vec::new();
        for (index, value) in signature.named_values().iter().enumerate() {
            let mut own: Vec<Piece> = Vec::new();
            for (address, location, width) in &found.stored {
                let (_, offset) = addresses.find(*address).filter(|&(value, _)| value == index).unzip();
                if let Some(offset) = offset {
                    let (location, width) = (location.clone(), *width);
                    own.push(Piece {
                        value: index,
                        offset,
                        bytes: width,
                        location,
                        width,
                        is_indirect: false,
                    });
                }
            }
            own.sort_by_key(|piece| piece.offset);
            let mut seen = Vec::new();
            own.retain(|piece| {
                !seen.contains(&piece.location) && {
                    seen.push(piece.location.clone());
                    true
                }
            });
            match own.first().cloned() {
                None if index == 0 || value.ty.bytes() == 0 => {}
                None => return None,
                Some(first) if value.is_by_value() => {
                    pieces.extend(copied(first, value.ty.bytes(), &found.spilled))
                }
                Some(_) => pieces.extend(divided(own, &value.ty)),
            }
        }
        let argument = |(address, register)| (addresses.find(address).map(|(value, _)| value), register);
        let passed = found.passed.iter().cloned().map(argument).collect();
        Some(Self { pieces, passed, preserved: found.preserved.clone(), popped: found.popped })
    }
}

/// The pieces of a `byval` argument, from where its address points.
fn copied(first: Piece, bytes: u64, spilled: &[(MachineRegister, i64, u64)]) -> Vec<Piece> {
    let Location::Stack(mut start) = first.location else {
        return vec![Piece { bytes, is_indirect: true, ..first }];
    };
    let (mut pieces, mut offset) = (Vec::new(), 0);
    // On some targets its start comes in registers, which the callee stores just below the rest.
    while offset < bytes {
        let Some((register, _, width)) = spilled.iter().find(|(_, at, width)| *at == start && *width > 0)
        else {
            break;
        };
        let location = Location::Register(register.clone());
        pieces.push(Piece { offset, bytes: *width, width: *width, location, ..first });
        (start, offset) = (start + *width as i64, offset + width);
    }
    let rest = bytes.saturating_sub(offset);
    pieces.extend((rest > 0).then_some(Piece {
        offset,
        bytes: rest,
        width: rest,
        location: Location::Stack(start),
        ..first
    }));
    pieces
}

/// Shares a value's bytes out among its locations.
fn divided(mut pieces: Vec<Piece>, ty: &AbiType) -> Vec<Piece> {
    let (leaves, total) = (ty.leaves(), ty.bytes());
    if pieces.iter().map(|piece| piece.width).sum::<u64>() < leaves.iter().map(|leaf| leaf.bytes).sum() {
        return vec![Piece { bytes: total, is_indirect: true, ..pieces.swap_remove(0) }];
    }
    // Several locations may be joined before one store.
    for index in 1..pieces.len() {
        if pieces[index].offset <= pieces[index - 1].offset {
            pieces[index].offset =
                pieces[index - 1].offset + pieces[index - 1].width.min(total / pieces.len() as u64);
        }
    }
    let mut end = total;
    for piece in pieces.iter_mut().rev() {
        let leaf = leaves.iter().rfind(|leaf| leaf.offset <= piece.offset);
        let leaf_end = leaf.map_or(end, |leaf| leaf.offset + leaf.bytes);
        piece.bytes = piece.width.min(end.min(leaf_end).saturating_sub(piece.offset));
        end = piece.offset;
    }
    pieces
}
