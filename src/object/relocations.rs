//! What the relocations of an ELF file tell: which code refers to what, and where pointers point.

use std::borrow::Cow;

use object::{
    Architecture, File, Object, ObjectKind, ObjectSection, ObjectSymbol, Relocation, RelocationKind,
    RelocationTarget,
};
use object::{Section, SectionIndex, SectionKind, Symbol, SymbolKind};
use rustc_hash::FxHashMap;

use crate::model::to_text;

/// A relocation of an object file.
pub struct SymbolUse<'d, 'f> {
    /// The function or variable that holds it.
    pub from: Option<Symbol<'d, 'f>>,
    pub to: Symbol<'d, 'f>,
    pub in_code: bool,
    pub is_call: bool,
    /// The offset from `to` that is meant. None if it is hidden in the instruction.
    pub offset: Option<i64>,
}

pub fn name<'d>(symbol: &Symbol<'d, '_>) -> Cow<'d, str> {
    to_text(symbol.name_bytes().unwrap_or_default())
}

/// In the order of their places, within each section. Linked files have none.
pub fn references<'d, 'f>(file: &'f File<'d>) -> Vec<SymbolUse<'d, 'f>> {
    let mut holders: FxHashMap<SectionIndex, Vec<_>> = FxHashMap::default();
    for symbol in file.symbols().filter(|symbol| symbol.size() > 0 && symbol.kind() != SymbolKind::Section) {
        if let Some(section) = symbol.section_index() {
            holders.entry(section).or_default().push((symbol.address(), symbol.size(), symbol.index()));
        }
    }
    let mut references = Vec::new();
    for section in
        file.sections().filter(|section| is_loaded(section) && file.kind() == ObjectKind::Relocatable)
    {
        let mut holders = holders.remove(&section.index()).unwrap_or_default();
        holders.sort_by_key(|&(start, ..)| start);
        let mut relocations: Vec<_> = section.relocations().collect();
        relocations.sort_by_key(|&(place, _)| place);
        for (place, relocation) in relocations {
            let Some(to) = target(file, &relocation) else { continue };
            let holder = holders[..holders.partition_point(|&(start, ..)| start <= place)].last();
            let holder = holder.filter(|&&(start, size, _)| place - start < size);
            references.push(SymbolUse {
                from: holder.and_then(|&(.., index)| file.symbol_by_index(index).ok()),
                to,
                in_code: section.kind() == SectionKind::Text,
                is_call: relocation.kind() == RelocationKind::PltRelative,
                offset: offset(file, &section, &relocation),
            });
        }
    }
    references
}

/// An addend in code also makes up for the distance between the field and the program counter.
fn offset(file: &File, section: &Section, relocation: &Relocation) -> Option<i64> {
    use RelocationKind::{GotRelative, PltRelative, Relative};
    let is_from_counter = section.kind() == SectionKind::Text
        && matches!(relocation.kind(), Relative | PltRelative | GotRelative);
    let distance = match file.architecture() {
        Architecture::X86_64 | Architecture::X86_64_X32 if is_from_counter => {
            i64::from(relocation.size() / 8)
        }
        Architecture::S390x if is_from_counter => -2,
        _ => 0,
    };
    relocation.addend().checked_add(distance).filter(|_| !relocation.has_implicit_addend())
}

fn is_loaded(section: &Section) -> bool {
    use SectionKind::*;
    matches!(section.kind(), Text | Data | ReadOnlyData | ReadOnlyDataWithRel)
}

fn target<'d, 'f>(file: &'f File<'d>, relocation: &Relocation) -> Option<Symbol<'d, 'f>> {
    let RelocationTarget::Symbol(index) = relocation.target() else { return None };
    file.symbol_by_index(index).ok()
}

/// The C string at an offset from a symbol of an object file.
pub fn string_at<'d>(file: &File<'d>, symbol: &Symbol, offset: i64) -> Option<Cow<'d, str>> {
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    string_in(&section, symbol.address().checked_add_signed(offset)?)
}

fn string_in<'d>(section: &Section<'d, '_>, offset: u64) -> Option<Cow<'d, str>> {
    let rest = section.data().ok()?.get(usize::try_from(offset).ok()?..)?;
    Some(to_text(std::ffi::CStr::from_bytes_until_nul(rest).ok()?.to_bytes()))
}

/// A section of 64-bit pointers and numbers, in an object file or a linked one.
pub struct PointerTable<'d, 'f> {
    file: &'f File<'d>,
    data: &'d [u8],
    relocations: FxHashMap<u64, Relocation>,
}

impl<'d, 'f> PointerTable<'d, 'f> {
    pub fn new(file: &'f File<'d>, section: &Section<'d, 'f>) -> Self {
        let dynamic = file.dynamic_relocations().into_iter().flatten();
        let relocations = match file.kind() {
            ObjectKind::Relocatable => section.relocations().collect(),
            _ => dynamic
                .filter_map(|(place, relocation)| Some((place.checked_sub(section.address())?, relocation)))
                .collect(),
        };
        Self { file, data: section.data().unwrap_or_default(), relocations }
    }

    pub fn size(&self) -> usize {
        self.data.len()
    }

    pub fn number(&self, offset: usize, width: usize) -> Option<u64> {
        let bytes = self.data.get(offset..offset + width)?.iter();
        let append = |number: u64, &byte: &u8| number << 8 | u64::from(byte);
        Some(if self.file.is_little_endian() { bytes.rev().fold(0, append) } else { bytes.fold(0, append) })
    }

    pub fn is_null(&self, offset: usize) -> bool {
        self.number(offset, 8) == Some(0) && !self.relocations.contains_key(&(offset as u64))
    }

    /// The C string that the pointer at this offset points to.
    pub fn string(&self, offset: usize) -> Option<Cow<'d, str>> {
        let address = match self.relocations.get(&(offset as u64)) {
            Some(relocation) if self.file.kind() == ObjectKind::Relocatable => {
                return string_at(self.file, &target(self.file, relocation)?, relocation.addend());
            }
            Some(relocation) => relocation.addend() as u64,
            None => self.number(offset, 8)?,
        };
        let holds = |section: &Section| {
            address.checked_sub(section.address()).is_some_and(|offset| offset < section.size())
        };
        let section = self.file.sections().find(|section| section.address() != 0 && holds(section))?;
        string_in(&section, address - section.address())
    }
}
