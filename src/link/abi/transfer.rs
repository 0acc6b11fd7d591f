//! Follows each byte that one side reads back to what the other side has put in that place.

use crate::analysis::abi::{AbiSignature, Demand, Leaf, LeafClass, Passing, Supply};
use crate::backend::{CallLayout, Piece};
use crate::llvm::Location;

/// The caller or the callee.
pub(super) struct Party<'a> {
    pub signature: &'a AbiSignature,
    pub layout: &'a CallLayout,
    /// Rustc describes a structure by any types that fill the same registers.
    pub is_rust: bool,
}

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

/// A small integer's slot on the stack is filled to at least this size.
const SMALLEST_SLOT: u64 = 4;

impl Party<'_> {
    fn pieces(&self, value: usize) -> impl Iterator<Item = &Piece> {
        self.layout.pieces.iter().filter(move |piece| piece.value == value)
    }

    /// The bytes of its location that a piece fills.
    fn filled(&self, piece: &Piece) -> u64 {
        match (self.signature.values[piece.value].passing, &piece.location) {
            _ if piece.is_indirect => piece.width,
            (Passing::SignExtended | Passing::ZeroExtended, Location::Stack(_)) => {
                piece.width.max(SMALLEST_SLOT)
            }
            (Passing::SignExtended | Passing::ZeroExtended, _) => piece.width,
            _ => piece.bytes,
        }
    }

    /// Whether the leaf is a scalar of the source, and no more than that.
    fn is_exact(&self, value: usize, leaf: Leaf, is_coerced: bool) -> bool {
        let value = &self.signature.values[value];
        let is_gathered = value.ty.is_aggregate() && !value.is_by_value();
        match leaf.class {
            LeafClass::Bytes => false,
            LeafClass::Integer if !value.is_by_value() => !is_coerced && !is_gathered,
            _ => !(is_gathered && self.is_rust),
        }
    }
}

impl ValueTransfer<'_> {
    pub fn fault(&self, value: usize, demand: Demand) -> Option<ValueFault> {
        let leaves = self.reader.signature.values[value].ty.leaves();
        self.reader.pieces(value).filter(|_| !demand.bytes.is_empty()).find_map(|piece| {
            let (kind, written) = match piece.is_indirect {
                true => self.fault_of_address(piece),
                false => leaves.iter().find_map(|&leaf| self.fault_of_leaf(piece, leaf, demand)),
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

    /// Where a piece's lowest byte is. Counting a big-endian stack backwards puts that byte first there too.
    fn start(&self, party: &Party, piece: &Piece) -> i64 {
        match piece.location {
            Location::Register(_) => 0,
            Location::Stack(offset)
                if self.is_big_endian && !party.signature.values[piece.value].is_by_value() =>
            {
                -offset - piece.width as i64
            }
            Location::Stack(offset) => offset,
        }
    }

    /// The writer's piece that fills this byte of the reader's, and which of its bytes does.
    fn source(&self, read: &Piece, byte: u64) -> Option<(&Piece, u64)> {
        let position = self.start(self.reader, read) + byte as i64;
        let candidates = self.writer.layout.pieces.iter().filter(|own| (own.value == 0) == (read.value == 0));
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
                u64::try_from(position - self.start(self.writer, own))
                    .ok()
                    .filter(|&index| index < filled)?,
            ))
        });
        // Some stacks are packed so tightly that the next value stands in the place of an extension.
        found.min_by_key(|&(_, index)| index)
    }

    fn fault_of_address(&self, read: &Piece) -> Option<(TransferFault, Option<usize>)> {
        let Some((written, _)) = self.source(read, 0) else { return Some((TransferFault::Missing, None)) };
        let is_pointer = self.writer.signature.values[written.value]
            .ty
            .leaves()
            .iter()
            .all(|leaf| leaf.class == LeafClass::Pointer);
        match written.is_indirect {
            true => (written.bytes < read.bytes).then_some((TransferFault::Narrower, Some(written.value))),
            false => (!is_pointer).then_some((TransferFault::Reinterpreted, Some(written.value))),
        }
    }

    fn fault_of_leaf(
        &self,
        read: &Piece,
        leaf: Leaf,
        demand: Demand,
    ) -> Option<(TransferFault, Option<usize>)> {
        /// A longer array is checked at its start.
        const LONGEST: usize = 4096;
        let bytes = leaf.offset.max(read.offset)..(leaf.offset + leaf.bytes).min(read.offset + read.bytes);
        let own = &self.reader.signature.values[read.value];
        let is_reversed = self.is_big_endian && !own.ty.is_aggregate() && read.bytes < leaf.bytes;
        let first = self
            .source(read, bytes.start - read.offset)
            .filter(|_| !bytes.is_empty())
            .map(|(piece, _)| piece.value);
        let may_be_padding = self.reader.is_rust && own.ty.is_aggregate() && !own.is_by_value();
        let is_exact = self.reader.is_exact(read.value, leaf, demand.is_coerced);
        bytes.take(LONGEST).filter(|&byte| is_reversed || demand.bytes.has(byte)).find_map(|byte| {
            let Some((written, index)) = self.source(read, byte - read.offset) else {
                return match first
                    .or_else(|| Some(self.source(self.reader.pieces(read.value).next()?, 0)?.0.value))
                {
                    None => Some((TransferFault::Missing, None)),
                    Some(_) if may_be_padding && first.is_some() => None,
                    earlier => Some((TransferFault::Narrower, earlier)),
                };
            };
            let fault = match () {
                () if written.is_indirect => {
                    (leaf.class != LeafClass::Pointer).then_some(TransferFault::Reinterpreted)
                }
                () if !is_exact => None,
                () if index >= written.bytes => {
                    (leaf.class == LeafClass::Float).then_some(TransferFault::Reinterpreted)
                }
                () => self.compare(leaf, byte - leaf.offset, written, written.offset + index),
            };
            let fault = match fault {
                Some(TransferFault::Misplaced) if first.is_some_and(|first| first != written.value) => {
                    return Some((TransferFault::Narrower, first));
                }
                _ => fault.or_else(|| {
                    self.lacks_extension(read, written, demand).then_some(TransferFault::Unextended)
                }),
            };
            Some((fault?, Some(written.value)))
        })
    }

    /// For a byte of a scalar that the reader takes, and the byte of the writer's value that is there.
    fn compare(&self, leaf: Leaf, index: u64, written: &Piece, byte: u64) -> Option<TransferFault> {
        use LeafClass::*;
        let (value, supply) = (&self.writer.signature.values[written.value], self.supplies[written.value]);
        let holds = |own: &Leaf| (own.offset..own.offset + own.bytes).contains(&byte);
        let Some(theirs) = value.ty.leaves().into_iter().find(holds) else {
            return Some(TransferFault::Misplaced);
        };
        let has_rust = self.reader.is_rust || self.writer.is_rust;
        let is_aligned = index == byte - theirs.offset || self.is_big_endian;
        match (leaf.class, theirs.class) {
            _ if !self.writer.is_exact(written.value, theirs, supply.is_coerced) => None,
            // Two floats of a structure share a register.
            (Float, Vector) if leaf.bytes == 4 && theirs.bytes == 8 => None,
            (Float, Vector) | (Vector, Float) if has_rust => None,
            (Float, Float) if leaf.bytes != theirs.bytes => Some(TransferFault::Reinterpreted),
            (Float, Float) | (Vector, Vector) => (!is_aligned).then_some(TransferFault::Misplaced),
            (Float | Vector, _) | (_, Float | Vector) => Some(TransferFault::Reinterpreted),
            // Front ends differ in whether they split an integer of 128 bits.
            _ if leaf.bytes == 16 || theirs.bytes == 16 => None,
            _ if !is_aligned => Some(TransferFault::Misplaced),
            _ => {
                let needed = if value.ty.is_aggregate() {
                    u8::MAX
                } else {
                    supply.signed_bits.min(supply.unsigned_bits)
                };
                (theirs.bytes > leaf.bytes && u64::from(needed) > 8 * leaf.bytes)
                    .then_some(TransferFault::Truncated)
            }
        }
    }

    /// Whether the reader uses its whole register, and the writer may leave another number there.
    fn lacks_extension(&self, read: &Piece, written: &Piece, demand: Demand) -> bool {
        let (own, theirs) =
            (&self.reader.signature.values[read.value], &self.writer.signature.values[written.value]);
        let supply = self.supplies[written.value];
        // A load from the stack takes only the value's own bytes.
        let is_register = matches!(read.location, Location::Register(_));
        if !demand.is_widened
            || !is_register
            || self.reader.filled(read) <= read.bytes
            || supply.is_coerced && theirs.passing == Passing::Plain
        {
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
