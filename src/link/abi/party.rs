//! One side of a call: what its values are made of, and where it has them.

use super::CallMismatch;
use crate::analysis::abi::{
    AbiSignature, AbiValue, Interface, Leaf, LeafClass, Members, Passing, Prototype, SourceLanguage,
};
use crate::backend::{CallLayout, Piece};
use crate::llvm::{Location, MachineRegister};

/// A small integer's slot on the stack is filled to at least this size.
const SMALLEST_SLOT: u64 = 4;

pub(super) struct Party<'a> {
    pub values: Vec<PartyValue<'a>>,
    pub pieces: Vec<Piece>,
}

pub(super) struct PartyValue<'a> {
    pub ir: &'a AbiValue,
    pub bytes: u64,
    /// A piece of a structure whose members are not known has the class `Bytes`.
    pub leaves: Vec<Leaf>,
    pub is_structure: bool,
    /// Whether the leaves are those of the source.
    pub has_members: bool,
    /// Rustc describes a structure by any types that fill the same registers.
    pub may_be_padded: bool,
    /// Whether its type in the source is not known.
    pub is_unspelled: bool,
    pub is_unsigned: bool,
}

impl<'a> Party<'a> {
    /// The caller, then the callee. `restyled` has the places of the arguments that the call passes as variadic.
    pub fn both(
        pair: &CallMismatch<'a>,
        sent: &CallLayout,
        restyled: &CallLayout,
        taken: &CallLayout,
    ) -> [Self; 2] {
        let named = pair.sent().named_values().len();
        let as_fixed =
            |value| Vec::from_iter(restyled.pieces.iter().filter(|piece| piece.value == value).cloned());
        let variable = (named..pair.sent().values.len())
            .flat_map(|value| in_own_registers(value, sent, restyled).unwrap_or_else(|| as_fixed(value)));
        let given = sent.pieces.iter().cloned().chain(variable);
        let (call, callee) = (&pair.call, pair.callee.item);
        let of_call =
            |value: usize| if value == 0 { call.result.is_coerced } else { call.supplies[value].is_coerced };
        let of_callee = |value: usize| match value {
            0 => callee.result.is_some_and(|result| result.is_coerced),
            _ => callee.demands[value].is_coerced,
        };
        [
            Self::new(pair.caller, &call.prototype, given.collect(), &of_call),
            Self::new(pair.callee.interface, &callee.prototype, taken.pieces.clone(), &of_callee),
        ]
    }

    fn new(
        interface: &'a Interface,
        prototype: &Prototype,
        mut pieces: Vec<Piece>,
        is_coerced: &dyn Fn(usize) -> bool,
    ) -> Self {
        let signature: &AbiSignature = interface.signature(prototype);
        let is_rust = interface.options.language == SourceLanguage::Rust;
        let is_described = interface.options.language == SourceLanguage::C && prototype.source_type.is_some();
        let is_spelled = |index: usize| {
            is_described
                && (index == 0
                    || (index < signature.named_values().len() && interface.follows_source(prototype)))
        };
        let unsigned = interface.source_type(prototype.source_type).map_or(&[][..], |ty| &ty.unsigned);
        let value = |(index, ir): (usize, &'a AbiValue)| {
            let result = signature.struct_return().filter(|_| index == 0).map(|(_, bytes)| bytes);
            let members = interface
                .members(prototype, index)
                .filter(|_| !matches!(ir.passing, Passing::StructReturn { .. }));
            match members.filter(|members| result.is_some() || describes(members, ir)) {
                Some(members) => {
                    for piece in
                        pieces.iter_mut().filter(|piece| piece.value == index && members.are_behind(ir))
                    {
                        (piece.is_indirect, piece.bytes) = (true, members.bytes);
                    }
                    PartyValue {
                        ir,
                        bytes: members.bytes,
                        leaves: members.leaves.clone(),
                        is_structure: true,
                        has_members: true,
                        may_be_padded: false,
                        is_unspelled: false,
                        is_unsigned: false,
                    }
                }
                None => PartyValue {
                    is_unsigned: is_spelled(index) && unsigned.contains(&signature.source_number(index)),
                    ..PartyValue::of_ir(ir, result, is_coerced(index), is_rust, !is_spelled(index))
                },
            }
        };
        Self { values: signature.values.iter().enumerate().map(value).collect(), pieces }
    }

    pub fn pieces(&self, value: usize) -> impl Iterator<Item = &Piece> {
        self.pieces.iter().filter(move |piece| piece.value == value)
    }

    /// The bytes of its location that a piece fills.
    pub fn filled(&self, piece: &Piece) -> u64 {
        match (self.values[piece.value].ir.passing, &piece.location) {
            _ if piece.is_indirect => piece.width,
            (Passing::SignExtended | Passing::ZeroExtended, Location::Stack(_)) => {
                piece.width.max(SMALLEST_SLOT)
            }
            (Passing::SignExtended | Passing::ZeroExtended, _) => piece.width,
            _ => piece.bytes,
        }
    }
}

/// The pieces of a variable argument, if the call has one register for each piece that it would have as a fixed one.
pub(super) fn in_own_registers(value: usize, sent: &CallLayout, restyled: &CallLayout) -> Option<Vec<Piece>> {
    let registers = Vec::from_iter(sent.passed.iter().filter(|(own, _)| *own == Some(value)));
    let pieces = Vec::from_iter(restyled.pieces.iter().filter(|piece| piece.value == value));
    let moved = |(piece, (_, register)): (&&Piece, &&(_, MachineRegister))| Piece {
        location: Location::Register(register.clone()),
        ..Piece::clone(piece)
    };
    (registers.len() == pieces.len()).then(|| pieces.iter().zip(&registers).map(moved).collect())
}

/// Whether the value's bytes are the structure's. Where floats get registers of their own, its IR type tells more.
fn describes(members: &Members, ir: &AbiValue) -> bool {
    let has_floats = ir.ty.is_aggregate() && ir.ty.leaves().iter().any(|leaf| leaf.class == LeafClass::Float);
    let fits = members.leaves.iter().all(|leaf| leaf.offset < ir.ty.bytes());
    members.are_behind(ir) || (fits && !has_floats && !ir.is_by_value())
}

impl<'a> PartyValue<'a> {
    /// `result` is the size of a result that goes through memory.
    fn of_ir(
        ir: &'a AbiValue,
        result: Option<u64>,
        is_coerced: bool,
        is_rust: bool,
        is_unspelled: bool,
    ) -> Self {
        let is_gathered = ir.ty.is_aggregate() && !ir.is_by_value();
        let blurred = |leaf: Leaf| {
            let is_exact = match leaf.class {
                _ if ir.is_by_value() => true,
                LeafClass::Integer => !is_coerced && !is_gathered,
                LeafClass::Pointer => !is_gathered,
                _ => !(is_gathered && is_rust),
            };
            Leaf { class: if is_exact { leaf.class } else { LeafClass::Bytes }, ..leaf }
        };
        let whole = |bytes| vec![Leaf { offset: 0, bytes, class: LeafClass::Bytes }];
        Self {
            ir,
            bytes: result.unwrap_or(ir.ty.bytes()),
            leaves: result.map_or_else(|| ir.ty.leaves().into_iter().map(blurred).collect(), whole),
            is_structure: ir.ty.is_aggregate(),
            has_members: false,
            may_be_padded: is_gathered && is_rust,
            is_unspelled,
            is_unsigned: false,
        }
    }
}
