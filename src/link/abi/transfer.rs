//! Follows each byte that one side reads back to what the other side has put in that place.

use super::party::Party;
use crate::analysis::abi::{AbiType, ByteSet, Demand, Leaf, LeafClass, Passing, Supply};
use crate::backend::Piece;
use crate::llvm::Location;

/// The arguments on their way to the callee, or the result on its way back.
pub(super) struct ValueTransfer<'a> {
    pub reader: &'a Party<'a>,
    pub writer: &'a Party<'a>,
    /// For each of the writer's values.
    pub supplies: &'a [Supply],
    pub is_big_endian: bool,
}

pub struct ValueFault {
    pub kind: TransferFault,
    /// The index of the reader's value, and that of the writer's which it gets.
    pub read: usize,
    pub written: Option<usize>,
    pub location: Option<Location>,
    /// Where the writer has its value of the reader's index.
    pub counterpart: Option<Location>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum TransferFault {
    /// Nothing is put there.
    Missing,
    /// Only its first bytes are.
    Narrower,
    /// A wider integer is.
    Truncated,
    /// A value of another kind is.
    Reinterpreted,
    /// The middle of another value is.
    Misplaced,
    /// The rest of the register is not filled as the reader expects.
    Unextended,
}

/// A fault, and the index of the writer's value.
type Mishap = (TransferFault, Option<usize>);

/// A longer array is checked at its start.
const LONGEST_LEAF: usize = 4096;

impl ValueTransfer<'_> {
    pub fn fault(&self, value: usize, demand: Demand) -> Option<ValueFault> {
        self.reader.pieces(value).filter(|_| !demand.bytes.is_empty()).find_map(|piece| {
            let (kind, written) = match piece.is_indirect {
                true => self.fault_of_address(piece, demand),
                false => self.reader.values[value]
                    .leaves
                    .iter()
                    .find_map(|&leaf| self.fault_of_leaf(piece, leaf, demand)),
            }?;
            let counterpart = self.writer.pieces(value).next().map(|own| own.location.clone());
            Some(ValueFault {
                kind,
                read: value,
                written,
                location: Some(piece.location.clone()),
                counterpart,
            })
        })
    }

    /// For two values that are both in memory.
    pub fn fault_of_contents(&self, read: usize, written: usize, demanded: ByteSet) -> Option<TransferFault> {
        self.reader.values[read].leaves.iter().find_map(|&leaf| {
            let bytes = (leaf.offset..leaf.offset.saturating_add(leaf.bytes)).take(LONGEST_LEAF);
            bytes.filter(|&byte| demanded.has(byte)).find_map(|byte| {
                match byte < self.writer.values[written].bytes {
                    true => self.compare(read, leaf, byte - leaf.offset, written, byte),
                    false => Some(TransferFault::Narrower),
                }
            })
        })
    }

    /// Where a piece's lowest byte is. Counting a big-endian stack backwards puts that byte first there too.
    fn start(&self, party: &Party, piece: &Piece) -> i64 {
        match piece.location {
            Location::Register(_) => 0,
            Location::Stack(offset)
                if self.is_big_endian && !party.values[piece.value].ir.ty.is_aggregate() =>
            {
                -offset - piece.width as i64
            }
            Location::Stack(offset) => offset,
        }
    }

    /// The writer's piece that fills this byte of the reader's, and which of its bytes does.
    fn source(&self, read: &Piece, byte: u64) -> Option<(&Piece, u64)> {
        let position = self.start(self.reader, read) + byte as i64;
        let candidates = self.writer.pieces.iter().filter(|own| (own.value == 0) == (read.value == 0));
        let found = candidates.filter_map(|own| {
            let supply = self.supplies[own.value];
            let filled = match (&own.location, &read.location) {
                (Location::Register(left), Location::Register(right)) if left.overlaps(right) => {
                    // Whatever sets a register to a small constant clears the rest of it.
                    let is_small = supply.is_constant && u64::from(supply.unsigned_bits) < 8 * own.bytes;
                    if is_small && own.width >= 4 { u64::MAX } else { self.writer.filled(own) }
                }
                (Location::Stack(_), Location::Stack(_)) => self.writer.filled(own),
                _ => return None,
            };
            Some((
                own,
                u64::try_from(
                    position + offset_in(own, read) - offset_in(read, own) - self.start(self.writer, own),
                )
                .ok()
                .filter(|&index| index < filled)?,
            ))
        });
        // Some stacks are packed so tightly that the next value stands in the place of an extension.
        found.min_by_key(|&(_, index)| index)
    }

    fn fault_of_address(&self, read: &Piece, demand: Demand) -> Option<Mishap> {
        let Some((written, _)) = self.source(read, 0) else { return Some((TransferFault::Missing, None)) };
        let may_be_address = |leaf: &Leaf| matches!(leaf.class, LeafClass::Pointer | LeafClass::Bytes);
        let fault = match written.is_indirect {
            true => self.fault_of_contents(read.value, written.value, demand.pointee.unwrap_or(demand.bytes)),
            false => (!self.writer.values[written.value].leaves.iter().all(may_be_address))
                .then_some(TransferFault::Reinterpreted),
        };
        Some((fault?, Some(written.value)))
    }

    fn fault_of_leaf(&self, read: &Piece, leaf: Leaf, demand: Demand) -> Option<Mishap> {
        let bytes = leaf.offset.max(read.offset)
            ..leaf.offset.saturating_add(leaf.bytes).min(read.offset + read.bytes);
        let own = &self.reader.values[read.value];
        let is_reversed =
            self.is_big_endian && !own.ir.is_by_value() && (own.is_structure || read.bytes < leaf.bytes);
        let first = self.source(read, bytes.start - read.offset).map(|(piece, _)| piece.value);
        bytes.take(LONGEST_LEAF).filter(|&byte| is_reversed || demand.bytes.has(byte)).find_map(|byte| {
            let Some((written, index)) = self.source(read, byte - read.offset) else {
                return match first
                    .or_else(|| Some(self.source(self.reader.pieces(read.value).next()?, 0)?.0.value))
                {
                    None => Some((TransferFault::Missing, None)),
                    // An x87 number has padding, too.
                    Some(_)
                        if first.is_some()
                            && (own.may_be_padded
                                || (leaf.class == LeafClass::Float && byte - leaf.offset >= 10)) =>
                    {
                        None
                    }
                    earlier => Some((TransferFault::Narrower, earlier)),
                };
            };
            let (theirs, supply) = (&self.writer.values[written.value], self.supplies[written.value]);
            let is_result_room = matches!(theirs.ir.passing, Passing::StructReturn { .. });
            // Some 64-bit targets extend even an `unsigned` by its top bit.
            let may_turn_negative = theirs.is_unsigned
                && theirs.ir.passing == Passing::SignExtended
                && u64::from(supply.unsigned_bits) >= 8 * written.bytes;
            let fault = match leaf.class {
                LeafClass::Pointer | LeafClass::Bytes if written.is_indirect => None,
                _ if written.is_indirect || (is_result_room && leaf.class != LeafClass::Pointer) => {
                    Some(TransferFault::Reinterpreted)
                }
                _ if index < written.bytes => {
                    self.compare(read.value, leaf, byte - leaf.offset, written.value, written.offset + index)
                }
                LeafClass::Float => Some(TransferFault::Reinterpreted),
                LeafClass::Integer | LeafClass::Pointer if may_turn_negative => {
                    Some(TransferFault::Unextended)
                }
                LeafClass::Integer if leaf.offset > read.offset && !self.is_big_endian => {
                    Some(TransferFault::Misplaced)
                }
                _ => None,
            };
            if fault == Some(TransferFault::Misplaced) && first.is_some_and(|first| first != written.value) {
                return Some((TransferFault::Narrower, first));
            }
            let fault = fault
                .or_else(|| self.lacks_extension(read, written, demand).then_some(TransferFault::Unextended));
            Some((fault?, Some(written.value)))
        })
    }

    /// For the byte at `index` in a leaf that the reader takes, and the byte of the writer's value that is there.
    fn compare(
        &self,
        read: usize,
        leaf: Leaf,
        index: u64,
        written: usize,
        byte: u64,
    ) -> Option<TransferFault> {
        use LeafClass::*;
        let (own, value, supply) =
            (&self.reader.values[read], &self.writer.values[written], self.supplies[written]);
        // A side whose source is not known may well have the same structure.
        if (own.has_members && value.is_unspelled) || (value.has_members && own.is_unspelled) {
            return None;
        }
        let theirs = value.leaves.iter().find(|own| own.offset <= byte && byte - own.offset < own.bytes);
        let Some(theirs) = theirs else {
            return (leaf.class != Bytes && !(leaf.class == Float && index >= 10))
                .then_some(TransferFault::Misplaced);
        };
        let is_aligned = index == byte - theirs.offset || self.is_big_endian;
        // On x86-64 a `double` also stands for two floats of a structure, and for a short vector.
        let may_be_pair =
            |leaf: &Leaf, is_unspelled: bool| leaf.class == Float && leaf.bytes == 8 && is_unspelled;
        match (leaf.class, theirs.class) {
            (Bytes, _) | (_, Bytes) => None,
            (Vector, Vector) => (!is_aligned).then_some(TransferFault::Misplaced),
            (Vector, _) if value.is_structure || may_be_pair(theirs, value.is_unspelled) => None,
            (_, Vector)
                if own.is_structure
                    || may_be_pair(&leaf, own.is_unspelled)
                    || (leaf.class, leaf.bytes) == (Float, 4) =>
            {
                None
            }
            (Float, Float) if leaf.bytes != theirs.bytes && leaf.bytes.min(theirs.bytes) < 10 => {
                Some(TransferFault::Reinterpreted)
            }
            (Float, Float) => (!is_aligned).then_some(TransferFault::Misplaced),
            (Float | Vector, _) | (_, Float | Vector) => Some(TransferFault::Reinterpreted),
            // Front ends differ in whether they split an integer of 128 bits.
            _ if leaf.bytes == 16 || theirs.bytes == 16 => None,
            _ if !is_aligned => Some(TransferFault::Misplaced),
            _ => {
                let needed =
                    if value.is_structure { u8::MAX } else { supply.signed_bits.min(supply.unsigned_bits) };
                (theirs.bytes > leaf.bytes && u64::from(needed) > 8 * leaf.bytes)
                    .then_some(TransferFault::Truncated)
            }
        }
    }

    /// Whether the reader uses its whole register, and the writer may leave another number there.
    fn lacks_extension(&self, read: &Piece, written: &Piece, demand: Demand) -> bool {
        let (own, theirs) = (self.reader.values[read.value].ir, self.writer.values[written.value].ir);
        let supply = self.supplies[written.value];
        // A load from the stack takes only the value's own bytes.
        let is_register = matches!(read.location, Location::Register(_));
        // A backend makes a `bool` in a whole register, whatever the attributes say.
        let is_bool = theirs.ty == AbiType::Integer { bits: 1 };
        if is_bool || !demand.is_widened || !is_register || self.reader.filled(read) <= read.bytes {
            return false;
        }
        let width = (8 * written.bytes).min(64) as u8;
        let (signed, unsigned) = (supply.signed_bits.min(width), supply.unsigned_bits.min(width));
        let is_natural = unsigned < width;
        let (signed, unsigned) = match theirs.passing {
            _ if is_natural => (signed.min(unsigned + 1), unsigned),
            Passing::ZeroExtended => (unsigned + 1, unsigned),
            _ => (signed, u8::MAX),
        };
        let needed = if own.passing == Passing::SignExtended { signed } else { unsigned };
        let is_filled = self.writer.filled(written) >= read.width || (supply.is_constant && is_natural);
        !is_filled || u64::from(needed) > 8 * read.bytes
    }
}

/// Where one piece's register starts in the other's. Only Arm's floating-point registers, with their
/// units of four bytes, hold a value anywhere but at the start of a larger one.
fn offset_in(outer: &Piece, inner: &Piece) -> i64 {
    let (Location::Register(whole), Location::Register(part)) = (&outer.location, &inner.location) else {
        return 0;
    };
    let is_even = outer.width == 4 * whole.units.len() as u64 && inner.width == 4 * part.units.len() as u64;
    let index = whole.units.iter().position(|unit| Some(unit) == part.units.first());
    index.filter(|_| is_even).map_or(0, |index| 4 * index as i64)
}
