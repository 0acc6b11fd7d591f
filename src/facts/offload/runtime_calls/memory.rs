//! What the tracer knows of the stack.

use super::traced::{Traced, TracedObject};

/// Beyond this the oldest are forgotten, so that a long function takes linear time.
const MOST_CELLS: usize = 128;
const DIM3_BYTES: i64 = 12;

#[derive(Clone, Copy, PartialEq)]
struct StackCell {
    object: TracedObject,
    offset: i64,
    bytes: i64,
    value: Traced,
    /// Whether the constructor of a `dim3` wrote it, and nothing has taken its address since.
    is_in_dim3: bool,
}

impl StackCell {
    fn overlaps(&self, object: TracedObject, offset: i64, bytes: i64) -> bool {
        self.object == object
            && self.offset < offset.saturating_add(bytes)
            && offset < self.offset.saturating_add(self.bytes)
    }

    /// The part of it between these offsets.
    fn clipped(self, start: i64, end: i64) -> Option<Self> {
        let offset = start.max(self.offset);
        let bytes =
            end.min(self.offset.saturating_add(self.bytes)).checked_sub(offset).filter(|&it| it > 0)?;
        let value = self.value.field(8 * (offset - self.offset) as u32, 8 * bytes as u32);
        value.is_informative().then_some(Self { offset, bytes, value, ..self })
    }
}

#[derive(Clone, PartialEq)]
pub(super) struct TracedMemory {
    /// Oldest first. No two overlap.
    cells: Vec<StackCell>,
    /// The lowest address on the stack that machine code has taken. Other code may write from there up.
    pub exposed_from: i64,
    pub is_constructing_dim3: bool,
}

impl Default for TracedMemory {
    fn default() -> Self {
        Self { cells: Vec::new(), exposed_from: i64::MAX, is_constructing_dim3: false }
    }
}

impl TracedMemory {
    fn cells_in(&self, address: Traced, bytes: i64) -> impl Iterator<Item = StackCell> {
        let place =
            if let Traced::Address(object, Some(offset)) = address { Some((object, offset)) } else { None };
        self.cells.iter().filter_map(move |cell| {
            let (_, start) = place.filter(|&(object, start)| cell.overlaps(object, start, bytes))?;
            let part = cell.clipped(start, start.saturating_add(bytes))?;
            Some(StackCell { offset: part.offset - start, ..part })
        })
    }

    /// At most eight bytes.
    pub fn load(&self, address: Traced, bytes: i64) -> Traced {
        let add = |loaded: Traced, cell: StackCell| {
            loaded.with_field(8 * cell.offset as u32, 8 * cell.bytes as u32, cell.value)
        };
        self.cells_in(address, bytes).fold(Traced::UNKNOWN, add).low(8 * bytes as u32)
    }

    /// The addresses that are stored in these bytes, each with its offset among them.
    pub fn addresses_in(&self, address: Traced, bytes: i64) -> impl Iterator<Item = (i64, Traced)> {
        let cells = self.cells_in(address, bytes).filter(|cell| matches!(cell.value, Traced::Address(..)));
        cells.map(|cell| (cell.offset, cell.value))
    }

    /// The value must be unknown if it has over eight bytes.
    pub fn store(&mut self, address: Traced, bytes: i64, value: Traced) {
        self.erase(address, bytes);
        let value = value.low(8 * bytes.min(8) as u32);
        if let Traced::Address(object @ (TracedObject::Slot { .. } | TracedObject::Stack), Some(offset)) =
            address
            && value.is_informative()
        {
            self.cells.drain(..(self.cells.len() + 1).saturating_sub(MOST_CELLS));
            self.cells.push(StackCell {
                object,
                offset,
                bytes,
                value,
                is_in_dim3: self.is_constructing_dim3,
            });
        }
    }

    pub fn copy(&mut self, to: Traced, from: Traced, bytes: i64) {
        let cells: Vec<_> = self.cells_in(from, bytes).collect();
        self.erase(to, bytes);
        cells.into_iter().for_each(|cell| self.store(to.plus(cell.offset), cell.bytes, cell.value));
    }

    /// Something unknown is written to these bytes.
    pub fn erase(&mut self, address: Traced, bytes: i64) {
        match address {
            Traced::Address(TracedObject::Global(_), _) => {}
            Traced::Address(object, None) => self.cells.retain(|cell| cell.object != object),
            Traced::Address(object, Some(offset)) => {
                let hit: Vec<_> =
                    self.cells.extract_if(.., |cell| cell.overlaps(object, offset, bytes)).collect();
                let around = |cell: StackCell| {
                    [cell.clipped(i64::MIN, offset), cell.clipped(offset.saturating_add(bytes), i64::MAX)]
                };
                self.cells.extend(hit.into_iter().flat_map(around).flatten());
            }
            _ => self.clobber(),
        }
    }

    /// Code that is not traced has run.
    pub fn clobber(&mut self) {
        self.cells.retain(|cell| match cell.object {
            TracedObject::Slot { escapes, .. } => !escapes,
            _ => cell.is_in_dim3 || cell.offset.saturating_add(cell.bytes) <= self.exposed_from,
        });
    }

    /// Machine code has put this value where it may be passed on.
    pub fn expose(&mut self, value: Traced) {
        let Traced::Address(TracedObject::Stack, Some(offset)) = value else { return };
        if !self.is_constructing_dim3 {
            self.exposed_from = self.exposed_from.min(offset);
            let cells =
                self.cells.iter_mut().filter(|cell| cell.overlaps(TracedObject::Stack, offset, DIM3_BYTES));
            cells.for_each(|cell| cell.is_in_dim3 = false);
        }
    }

    /// A call has returned to the function at this depth, whose stack pointer is this.
    pub fn leave(&mut self, depth: usize, stack: Traced) {
        self.cells.retain(|cell| match (cell.object, stack) {
            (TracedObject::Slot { depth: own, .. }, _) => own <= depth,
            (_, Traced::Address(_, Some(top))) => cell.offset >= top,
            _ => false,
        });
    }

    pub fn meet(&mut self, other: &Self) {
        self.exposed_from = self.exposed_from.min(other.exposed_from);
        if self.cells == other.cells {
            return;
        }
        self.cells.retain_mut(|cell| {
            let is_same =
                |it: &&StackCell| (it.offset, it.bytes, it.object) == (cell.offset, cell.bytes, cell.object);
            let Some(same) = other.cells.iter().find(is_same) else { return false };
            (cell.value, cell.is_in_dim3) = (cell.value.meet(same.value), cell.is_in_dim3 && same.is_in_dim3);
            cell.value.is_informative()
        });
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn it_holds_what_an_array_of_bytes_would(
            writes in prop::collection::vec((0..24i64, 1..=8i64, any::<u64>(), prop::option::of(0..24i64)), 1..20),
            (start, length) in (0..24i64, 1..=8i64),
        ) {
            let at = |offset| Traced::Address(TracedObject::Stack, Some(offset));
            let (mut memory, mut model) = (TracedMemory::default(), [0u8; 32]);
            (0..4).for_each(|word| memory.store(at(8 * word), 8, Traced::number(0)));
            for (offset, bytes, number, source) in writes {
                let (to, count) = (offset as usize, bytes as usize);
                if let Some(from) = source {
                    memory.copy(at(offset), at(from), bytes);
                    model.copy_within(from as usize..from as usize + count, to);
                } else {
                    memory.store(at(offset), bytes, Traced::number(number));
                    model[to..to + count].copy_from_slice(&number.to_le_bytes()[..count]);
                }
            }
            let expected = model[start as usize..][..length as usize].iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
            prop_assert_eq!(memory.load(at(start), length), Traced::number(expected));
        }
    }
}
