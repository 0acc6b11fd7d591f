//! What is known of a value, and of the content of a piece of memory.

use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

use super::polynomial::Polynomial;
use super::unknowns::{Moment, Unknowns};

/// A global, or one run of an `alloca` or an allocation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Debug)]
pub struct ObjectId(pub u32);

/// Any but an `Address` points at no object that is followed. So whatever loses an address must let its object escape.
#[derive(Clone, PartialEq)]
pub enum Datum {
    /// The bytes from this offset on, of something that was not known at this moment.
    Unknown {
        since: Moment,
        offset: i64,
    },
    Number(Polynomial),
    Address(Address),
    Aggregate(Rc<Cells>),
}

#[derive(Clone, PartialEq)]
pub struct Address {
    pub object: ObjectId,
    pub offset: Polynomial,
    pub form: AddressForm,
    pub may_be_null: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AddressForm {
    /// In a kernel it stands for what the runtime has passed in its place.
    Host,
    /// That of the device's copy.
    Device,
    /// The host's, as a transfer has copied it to this place in the device's copy of an object.
    Unattached(ObjectId, i64),
}

#[derive(Clone, PartialEq)]
pub struct MemoryCell {
    pub start: i64,
    pub end: i64,
    /// Never an aggregate. Only zero, and what is unknown, can be more than 8 bytes long.
    pub datum: Datum,
}

/// In order, and apart. A byte that is in none has never been set.
#[derive(Clone, PartialEq, Default)]
pub struct Cells(pub Vec<MemoryCell>);

/// Past the end of any object.
pub const UNBOUNDED: i64 = 1 << 60;

impl From<i64> for Datum {
    fn from(number: i64) -> Self {
        Self::Number(number.into())
    }
}

impl From<ObjectId> for Datum {
    fn from(object: ObjectId) -> Self {
        Self::Address(Address { object, offset: 0.into(), form: AddressForm::Host, may_be_null: false })
    }
}

impl Unknowns {
    pub fn datum(&mut self) -> Datum {
        Datum::Unknown { since: self.tick(), offset: 0 }
    }
}

impl Datum {
    pub fn as_constant(&self) -> Option<i64> {
        if let Self::Number(number) = self { number.as_constant() } else { None }
    }

    pub fn as_address(&self) -> Option<&Address> {
        if let Self::Address(address) = self { Some(address) } else { None }
    }

    /// Those that it points at.
    pub fn objects(&self) -> SmallVec<[ObjectId; 4]> {
        match self {
            Self::Address(address) => smallvec![address.object],
            Self::Aggregate(cells) => cells.pointees().collect(),
            _ => SmallVec::new(),
        }
    }

    pub fn with_form(&self, form: AddressForm) -> Self {
        self.as_address()
            .map_or_else(|| self.clone(), |address| Self::Address(Address { form, ..address.clone() }))
    }
}

impl MemoryCell {
    /// The part of it within these bounds, which must overlap it. A part of an address is unknown.
    pub fn clip(&self, start: i64, end: i64, unknowns: &mut Unknowns) -> Self {
        let (start, end) = (start.max(self.start), end.min(self.end));
        let (skipped, bytes) = (start - self.start, end - start);
        let datum = match &self.datum {
            &Datum::Unknown { since, offset } => Datum::Unknown { since, offset: offset + skipped },
            datum if (start, end) == (self.start, self.end) || datum.as_constant() == Some(0) => {
                datum.clone()
            }
            Datum::Number(number) => match number.as_constant() {
                Some(constant) => wrap(constant >> (8 * skipped).min(63), 8 * bytes as u32).into(),
                None if skipped == 0 => self.datum.clone(),
                None => unknowns.datum(),
            },
            _ => unknowns.datum(),
        };
        Self { start, end, datum }
    }
}

/// The number as an integer of this width has it.
pub fn wrap(number: i64, bits: u32) -> i64 {
    match bits {
        1 => number & 1,
        2..64 => number << (64 - bits) >> (64 - bits),
        _ => number,
    }
}

impl Cells {
    pub fn of(start: i64, end: i64, datum: Datum) -> Self {
        Self(vec![MemoryCell { start, end, datum }])
    }

    pub fn pointees(&self) -> impl Iterator<Item = ObjectId> {
        self.0.iter().filter_map(|cell| Some(cell.datum.as_address()?.object))
    }

    fn span(&self, start: i64, end: i64) -> std::ops::Range<usize> {
        // Lists are filled from their start.
        if self.0.last().is_none_or(|last| last.end <= start) {
            return self.0.len()..self.0.len();
        }
        let first = self.0.partition_point(|cell| cell.end <= start);
        first..first + self.0[first..].partition_point(|cell| cell.start < end)
    }

    /// Those that have a byte within these bounds.
    pub fn overlapping(&self, start: i64, end: i64) -> &[MemoryCell] {
        &self.0[self.span(start, end)]
    }

    pub fn read(&self, start: i64, bytes: i64, unknowns: &mut Unknowns) -> Datum {
        let end = start + bytes;
        match self.overlapping(start, end) {
            [] => unknowns.datum(),
            [only] if only.start <= start && end <= only.end => only.clip(start, end, unknowns).datum,
            several => {
                let clipped = several.iter().map(|cell| cell.clip(start, end, unknowns));
                let moved = clipped.map(|cell| MemoryCell {
                    start: cell.start - start,
                    end: cell.end - start,
                    ..cell
                });
                Datum::Aggregate(Rc::new(Self(moved.collect())))
            }
        }
    }

    pub fn write(&mut self, start: i64, bytes: i64, datum: Datum, unknowns: &mut Unknowns) {
        if bytes <= 0 {
            return;
        }
        let (end, span) = (start + bytes, self.span(start, start + bytes));
        // Mostly a scalar takes the place of another, or of nothing.
        if !matches!(datum, Datum::Aggregate(_)) {
            match &mut self.0[span.clone()] {
                [] => return self.0.insert(span.start, MemoryCell { start, end, datum }),
                [only] if (only.start, only.end) == (start, end) => return only.datum = datum,
                _ => {}
            }
        }
        let old = &self.0[span.clone()];
        let before =
            old.first().filter(|cell| cell.start < start).map(|cell| cell.clip(cell.start, start, unknowns));
        let after = old.last().filter(|cell| cell.end > end).map(|cell| cell.clip(end, cell.end, unknowns));
        let (whole, parts) = match &datum {
            Datum::Aggregate(parts) => (None, parts.overlapping(0, bytes)),
            scalar => (Some(MemoryCell { start, end, datum: scalar.clone() }), &[][..]),
        };
        let moved = parts.iter().map(|part| MemoryCell {
            start: start + part.start,
            end: end.min(start + part.end),
            datum: part.datum.clone(),
        });
        self.0.splice(span, before.into_iter().chain(whole).chain(moved).chain(after));
    }

    /// Makes these bytes unknown, apart from any addresses that are to be kept. Gives the objects whose addresses are lost.
    pub fn forget(
        &mut self,
        start: i64,
        end: i64,
        keeps_addresses: bool,
        unknowns: &mut Unknowns,
    ) -> Vec<ObjectId> {
        let addresses = self.overlapping(start, end).iter().filter(|cell| cell.datum.as_address().is_some());
        let (addresses, unknown) = (Self(addresses.cloned().collect()), unknowns.datum());
        self.write(start, end - start, unknown, unknowns);
        if !keeps_addresses {
            return addresses.pointees().collect();
        }
        addresses
            .0
            .into_iter()
            .for_each(|cell| self.write(cell.start, cell.end - cell.start, cell.datum, unknowns));
        Vec::new()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn cells_hold_what_an_array_of_bytes_would(writes in prop::collection::vec((0..24usize, 0..4u32, any::<i64>()), 1..12)) {
            let (mut unknowns, mut cells, mut bytes) = (Unknowns::default(), Cells::of(0, UNBOUNDED, 0.into()), [0u8; 32]);
            for (start, order, number) in writes {
                let size = 1usize << order;
                cells.write(start as i64, size as i64, wrap(number, 8 * size as u32).into(), &mut unknowns);
                bytes[start..start + size].copy_from_slice(&number.to_le_bytes()[..size]);
            }
            for (offset, &byte) in bytes.iter().enumerate() {
                prop_assert_eq!(cells.read(offset as i64, 1, &mut unknowns).as_constant(), Some(i64::from(byte as i8)));
            }
        }
    }
}
