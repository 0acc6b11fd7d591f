//! An x86-64 ELF file as a loader would lay it out, so that object files and linked files read alike.

use std::borrow::Cow;
use std::ffi::CStr;

use object::{
    File, Object, ObjectKind, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationKind,
    RelocationTarget, SectionIndex, SectionKind, Symbol, SymbolKind,
};
use rustc_hash::FxHashMap;

use super::relocations::name;
use crate::model::to_text;

/// Each undefined symbol gets this much room, past all sections.
const UNDEFINED_BYTES: u64 = 1 << 32;
const FIRST_UNDEFINED: u64 = 1 << 56;

/// A symbol, or a section for those of its bytes that no symbol holds.
pub struct PlacedObject<'d> {
    pub name: Cow<'d, str>,
    pub address: u64,
    pub bytes: u64,
    pub is_function: bool,
    pub is_defined: bool,
    pub is_local: bool,
    pub is_section: bool,
}

pub struct PlacedSection<'d> {
    pub name: Cow<'d, str>,
    pub index: SectionIndex,
    pub address: u64,
    bytes: u64,
    data: &'d [u8],
    file_offset: u64,
    pub is_code: bool,
    /// Whether nothing but the loader writes it.
    pub is_constant: bool,
}

/// What a relocation will fill in.
#[derive(Clone, Copy)]
pub enum Fixup {
    Absolute(u64),
    /// This address, less that of the field.
    Relative(u64),
    /// The distance to a slot of the GOT that holds this address.
    Indirect(u64),
}

pub struct AddressSpace<'d> {
    /// The symbols by address, then the sections.
    pub objects: Vec<PlacedObject<'d>>,
    sections: Vec<PlacedSection<'d>>,
    pub fixups: FxHashMap<u64, Fixup>,
    pub kind: ObjectKind,
    starts: FxHashMap<SectionIndex, u64>,
}

impl<'d> AddressSpace<'d> {
    pub fn new(file: &File<'d>) -> Self {
        let sections = place_sections(file);
        let starts = sections.iter().map(|section| (section.index, section.address)).collect();
        let (objects, fixups) = Default::default();
        let mut space = Self { objects, sections, fixups, kind: file.kind(), starts };
        space.place_objects(file);
        for section in file.sections() {
            let Some(&start) = space.starts.get(&section.index()).filter(|_| !space.is_linked()) else {
                continue;
            };
            for (offset, relocation) in section.relocations() {
                space.add_fixup(start.wrapping_add(offset), &relocation, file.symbol_table());
            }
        }
        for (address, relocation) in file.dynamic_relocations().into_iter().flatten() {
            space.add_fixup(address, &relocation, file.dynamic_symbol_table());
        }
        space
    }

    pub fn is_linked(&self) -> bool {
        self.kind != ObjectKind::Relocatable
    }

    fn place_objects(&mut self, file: &File<'d>) {
        // The relocations of a linked file name its imports by their dynamic symbols.
        let own = file.symbols().filter(|symbol| !self.is_linked() || !symbol.is_undefined());
        let is_object = |symbol: &Symbol| {
            !matches!(symbol.kind(), SymbolKind::Section | SymbolKind::File | SymbolKind::Tls)
                && (symbol.size() > 0 || symbol.is_undefined())
        };
        let place = |symbol: Symbol<'d, '_>| {
            Some(PlacedObject {
                name: name(&symbol),
                address: self.address_of(&symbol)?,
                bytes: if symbol.is_undefined() { UNDEFINED_BYTES } else { symbol.size() },
                is_function: symbol.kind() == SymbolKind::Text,
                is_defined: !symbol.is_undefined(),
                is_local: symbol.is_local(),
                is_section: false,
            })
        };
        let mut objects: Vec<_> =
            own.chain(file.dynamic_symbols()).filter(is_object).filter_map(place).collect();
        objects.sort_by_key(|object| (object.address, object.is_local));
        objects.dedup_by_key(|object| object.address);
        objects.extend(self.sections.iter().map(|section| PlacedObject {
            name: section.name.clone(),
            address: section.address,
            bytes: section.bytes,
            is_function: false,
            is_defined: true,
            is_local: true,
            is_section: true,
        }));
        self.objects = objects;
    }

    fn address_of(&self, symbol: &Symbol) -> Option<u64> {
        match symbol.section_index() {
            Some(_) if self.is_linked() => Some(symbol.address()),
            Some(section) => self.starts.get(&section)?.checked_add(symbol.address()),
            None => Some(FIRST_UNDEFINED + symbol.index().0 as u64 * UNDEFINED_BYTES),
        }
    }

    fn add_fixup(&mut self, place: u64, relocation: &Relocation, table: Option<object::SymbolTable>) {
        let symbol = match relocation.target() {
            RelocationTarget::Symbol(index) => {
                table.and_then(|table| self.address_of(&table.symbol_by_index(index).ok()?))
            }
            _ => Some(0),
        };
        // What cannot be placed, such as a thread's variable, must still not pass for the number zero.
        let symbol = symbol.unwrap_or(FIRST_UNDEFINED - UNDEFINED_BYTES);
        let sum = symbol.wrapping_add_signed(relocation.addend());
        let fixup = match relocation.kind() {
            RelocationKind::Relative | RelocationKind::PltRelative => Fixup::Relative(sum),
            _ if self.is_linked() => Fixup::Absolute(sum),
            RelocationKind::Absolute => Fixup::Absolute(sum),
            _ => Fixup::Indirect(symbol),
        };
        self.fixups.insert(place, fixup);
    }

    fn section_place(&self, address: u64) -> Option<usize> {
        let place = self.sections.partition_point(|section| section.address <= address).checked_sub(1)?;
        (address - self.sections[place].address < self.sections[place].bytes).then_some(place)
    }

    pub fn section_at(&self, address: u64) -> Option<&PlacedSection<'d>> {
        self.sections.get(self.section_place(address)?)
    }

    pub fn section_start(&self, index: SectionIndex) -> Option<u64> {
        self.starts.get(&index).copied()
    }

    /// The index in [`Self::objects`] of what holds this address, and the offset in that.
    pub fn locate(&self, address: u64) -> Option<(usize, u64)> {
        let symbols = &self.objects[..self.objects.len() - self.sections.len()];
        let symbol = symbols.partition_point(|symbol| symbol.address <= address).checked_sub(1);
        let holder = symbol
            .filter(|&index| address - symbols[index].address < symbols[index].bytes)
            .or_else(|| Some(symbols.len() + self.section_place(address)?))?;
        Some((holder, address - self.objects[holder].address))
    }

    /// From here to the end of the section.
    pub fn bytes_at(&self, address: u64) -> &'d [u8] {
        let rest = self.section_at(address).and_then(|it| it.data.get((address - it.address) as usize..));
        rest.unwrap_or_default()
    }

    pub fn string_at(&self, address: u64) -> Option<Cow<'d, str>> {
        Some(to_text(CStr::from_bytes_until_nul(self.bytes_at(address)).ok()?.to_bytes()))
    }

    /// The pointer that is stored here once the file is loaded.
    pub fn pointer_at(&self, address: u64) -> Option<u64> {
        match self.fixups.get(&address) {
            Some(&Fixup::Absolute(target)) => Some(target),
            _ => self.bytes_at(address).first_chunk().map(|&bytes| u64::from_le_bytes(bytes)),
        }
    }

    pub fn file_offset(&self, address: u64) -> Option<u64> {
        self.section_at(address)
            .and_then(|section| section.file_offset.checked_add(address - section.address))
    }
}

fn place_sections<'d>(file: &File<'d>) -> Vec<PlacedSection<'d>> {
    use SectionKind::*;
    // A gap keeps the end of one section from being the start of the next.
    const GAP: u64 = 4096;
    let (mut sections, mut next) = (Vec::new(), GAP);
    for section in file.sections().filter(|section| section.size() > 0) {
        let (kind, name) = (section.kind(), to_text(section.name_bytes().unwrap_or_default()));
        if !matches!(kind, Text | Data | ReadOnlyData | ReadOnlyString | UninitializedData) {
            continue;
        }
        let address = if file.kind() == ObjectKind::Relocatable { next } else { section.address() };
        next = next.saturating_add(section.size()).saturating_add(GAP);
        sections.push(PlacedSection {
            index: section.index(),
            address,
            bytes: section.size(),
            data: section.data().unwrap_or_default(),
            file_offset: section.file_range().map_or(0, |(offset, _)| offset),
            is_code: kind == Text,
            is_constant: matches!(kind, ReadOnlyData | ReadOnlyString) || name.starts_with(".data.rel.ro"),
            name,
        });
    }
    sections.sort_by_key(|section| section.address);
    sections
}
