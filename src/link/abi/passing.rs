//! Judges one call by where the caller puts its values and where the callee looks for them.

use super::CallMismatch;
use super::party::{Party, in_own_registers};
use super::transfer::{ValueFault, ValueTransfer};
use crate::analysis::abi::{AbiType, ByteSet, CalleeRef, Demand, FunctionRef, LeafClass, Supply};
use crate::backend::CallLayout;
use crate::llvm::{Location, MachineRegister};

pub enum CallFault {
    /// The conventions differ, and the optimiser sees both.
    Undefined,
    /// WebAssembly's types differ. Each text is one side's.
    Trap {
        sent: String,
        taken: String,
    },
    /// One side passes the result through memory and the other does not, or the sizes differ.
    StructReturn {
        sent: Option<u64>,
        taken: Option<u64>,
    },
    /// Passing this argument as variadic or as fixed puts it in other registers. None stands for the stack.
    Restyled {
        value: usize,
        sent: Option<String>,
        taken: Option<String>,
    },
    /// A variadic callee needs this register, and the call does not set it.
    Unset(String),
    Value(ValueFault),
    /// The bytes that the callee takes off the stack.
    Popped {
        expected: i64,
        real: i64,
    },
    /// The callee leaves its result on the x87 stack.
    Unpopped,
    /// The callee may change registers that the caller relies on.
    Clobbered,
}

/// Whether LLVM will take the call for unreachable.
pub(super) fn is_undefined(pair: &CallMismatch) -> bool {
    // These three of Arm's may each be the C convention under another name.
    let plain = |convention: u32| if (66..=68).contains(&convention) { 0 } else { convention };
    let is_own = matches!(pair.call.callee, CalleeRef::Function(FunctionRef::Own(_)));
    let is_joined = pair.caller.options.is_for_lto && pair.callee.interface.options.is_for_lto;
    plain(pair.sent().convention) != plain(pair.taken().convention) && (is_own || is_joined) && !pair.is_copy
}

/// `restyled` is the layout that the call would have with as many fixed arguments as its callee has.
pub(super) fn fault(
    pair: &CallMismatch,
    sent: &CallLayout,
    restyled: &CallLayout,
    taken: &CallLayout,
) -> Option<CallFault> {
    let (call, callee) = (&pair.call, pair.callee.item);
    let [caller, defined] = &Party::both(pair, sent, restyled, taken);
    let (is_big_endian, results) = (pair.caller.options.is_big_endian, Vec::from_iter(callee.result));
    let inward = ValueTransfer { reader: defined, writer: caller, supplies: &call.supplies, is_big_endian };
    let outward = ValueTransfer { reader: caller, writer: defined, supplies: &results, is_big_endian };
    let of_argument = |value: usize| inward.fault(value, callee.demands[value]);
    let of_result =
        || match (pair.sent().struct_return(), pair.taken().struct_return()) {
            _ if results.is_empty() => None,
            (Some(_), Some(_)) => outward.fault_of_contents(0, 0, call.result.pointee?).map(|kind| {
                ValueFault { kind, read: 0, written: Some(0), location: None, counterpart: None }
            }),
            _ => outward.fault(0, call.result),
        };
    let after_return = || {
        let has_x87_result = |layout: &CallLayout| {
            let is_x87 = |location: &Location| matches!(location, Location::Register(register) if register.name == "fp0");
            layout.pieces.iter().any(|piece| piece.value == 0 && is_x87(&piece.location))
        };
        let clobbers =
            sent.preserved.iter().zip(&taken.preserved).any(|(expected, kept)| expected & !kept != 0);
        match () {
            () if callee.result.is_none() => None,
            () if sent.popped != taken.popped => {
                Some(CallFault::Popped { expected: sent.popped, real: taken.popped })
            }
            () if has_x87_result(taken) && !has_x87_result(sent) => Some(CallFault::Unpopped),
            () => (clobbers && pair.sent().convention != pair.taken().convention)
                .then_some(CallFault::Clobbered),
        }
    };
    struct_return(pair, sent, taken)
        .or_else(|| restyling(pair, sent, restyled))
        .or_else(|| (1..callee.demands.len()).find_map(of_argument).or_else(of_result).map(CallFault::Value))
        .or_else(after_return)
}

/// Old code passes last arguments only where a constant before them asks for that, as callers of `open` do.
pub(super) fn is_optional(pair: &CallMismatch, fault: &CallFault) -> bool {
    let demands = &pair.callee.item.demands;
    let is_left_out = matches!(fault, CallFault::Value(fault) if fault.read >= pair.call.supplies.len());
    let decides = |(demand, supply): (&Demand, &Supply)| {
        supply.is_constant && (demand.selects || (demand.tests_zero && supply.unsigned_bits == 0))
    };
    is_left_out
        && demands[pair.call.supplies.len()..].iter().all(|demand| !demand.is_read_on_entry)
        && demands.iter().zip(&pair.call.supplies).any(decides)
}

fn struct_return(pair: &CallMismatch, sent: &CallLayout, taken: &CallLayout) -> Option<CallFault> {
    let (own, theirs) = (pair.sent().struct_return(), pair.taken().struct_return());
    let sides = [(pair.sent(), sent), (pair.taken(), taken)];
    // A function that takes a pointer in that very place, and returns no value of its own, does the same by hand.
    let is_by_hand = |index: usize, with: usize| {
        let ((signature, layout), (_, other)) = (sides[1 - with], sides[with]);
        let place = other.pieces.iter().find(|piece| piece.value == index).map(|piece| &piece.location);
        let is_pointer = |value: usize| matches!(signature.values[value].ty, AbiType::Pointer { .. });
        let is_in_registers = layout.pieces.iter().any(|piece| piece.value == 0);
        let takes_it = layout
            .pieces
            .iter()
            .any(|piece| piece.value > 0 && Some(&piece.location) == place && is_pointer(piece.value));
        // The backend itself returns through memory what no register can hold.
        (!is_in_registers && signature.values[0].ty.bytes() > 0)
            || (takes_it && (!is_in_registers || is_pointer(0)))
    };
    let agrees = match (own, theirs) {
        (None, None) => true,
        (Some((_, room)), Some(_)) => pair.callee.item.result_bytes_written <= room,
        (Some((index, _)), None) => {
            is_by_hand(index, 0) || pair.call.result.pointee.is_some_and(ByteSet::is_empty)
        }
        (None, Some((index, _))) => is_by_hand(index, 1),
    };
    let bytes = |found: Option<(usize, u64)>| found.map(|(_, bytes)| bytes);
    (!agrees && pair.callee.item.result.is_some())
        .then_some(CallFault::StructReturn { sent: bytes(own), taken: bytes(theirs) })
}

fn registers(layout: &CallLayout, value: Option<usize>) -> Vec<&MachineRegister> {
    layout.passed.iter().filter(|(own, _)| *own == value).map(|(_, register)| register).collect()
}

/// What goes wrong because one side is variadic and the other is not.
fn restyling(pair: &CallMismatch, sent: &CallLayout, restyled: &CallLayout) -> Option<CallFault> {
    let (callee, values) = (pair.callee.item, &pair.sent().values);
    let is_read = |&value: &usize| {
        callee.demands.get(value).map_or(callee.reads_variable_arguments, |it| !it.bytes.is_empty())
    };
    let lacking = |value| {
        let (given, needed) = (registers(sent, value), registers(restyled, value));
        let lacks = needed.iter().find(|register| !given.iter().any(|own| own.overlaps(register)));
        let has_moved = lacks.is_some() || (needed.is_empty() && !given.is_empty());
        has_moved.then(|| [given.first(), lacks].map(|register| register.map(|it| it.name.clone())))
    };
    // An argument that both sides have as fixed is followed to its place.
    let named = pair.sent().named_values().len().min(callee.demands.len());
    let is_unfollowed =
        |&value: &usize| value >= callee.demands.len() || in_own_registers(value, sent, restyled).is_none();
    let moved = (named..values.len()).filter(is_read).filter(is_unfollowed).find_map(|value| {
        let [sent, taken] = lacking(Some(value))?;
        Some(CallFault::Restyled { value, sent, taken })
    });
    // Such a register tells the callee whether to save those that hold floating-point arguments.
    let is_float = |value: usize| {
        let has_float = values[value]
            .ty
            .leaves()
            .iter()
            .any(|leaf| matches!(leaf.class, LeafClass::Float | LeafClass::Vector));
        has_float && !registers(restyled, Some(value)).is_empty()
    };
    let needs_flag = (callee.demands.len()..values.len()).filter(is_read).any(is_float);
    moved.or_else(|| {
        lacking(None).filter(|_| needs_flag).and_then(|[_, register]| register).map(CallFault::Unset)
    })
}
