//! The sections of an ELF object, and the references between them.

use object::elf::{self, SHF_ALLOC, SHF_EXECINSTR, SHF_GNU_RETAIN, SHF_LINK_ORDER};
use object::read::elf::{ElfFile, FileHeader, SectionHeader, Sym};
use object::{File, Object, ObjectComdat, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};
use rustc_hash::FxHashMap;

/// Names that are not UTF-8 are empty here. No library function has one.
#[derive(Default)]
pub struct ObjectSections<'d> {
    /// By their indices in the file. One that is not loaded has only a name.
    pub sections: Vec<InputSection<'d>>,
    pub globals: Vec<GlobalDefinition<'d>>,
    /// The section of each function, local ones too.
    pub functions: FxHashMap<&'d str, usize>,
}

pub struct GlobalDefinition<'d> {
    pub name: &'d str,
    pub section: usize,
    /// Whether a shared library could export it.
    pub is_visible: bool,
}

#[derive(Default)]
pub struct InputSection<'d> {
    pub name: &'d str,
    pub is_loaded: bool,
    pub is_code: bool,
    /// Whether its flags or its type keep it, whatever refers to it.
    pub is_retained: bool,
    pub comdat: Option<&'d str>,
    /// Sections that stay if it does: the next of its group, and those with `SHF_LINK_ORDER` on it.
    pub companions: Vec<usize>,
    /// Each with its offset.
    pub relocations: Vec<(u64, RelocationGoal<'d>)>,
    /// The functions and variables in it, with their offsets, in order.
    pub holders: Vec<(u64, &'d str)>,
}

#[derive(Clone, Copy)]
pub enum RelocationGoal<'d> {
    Global(&'d str),
    /// A local symbol in this section.
    Section(usize),
}

impl<'d> InputSection<'d> {
    pub fn holder_at(&self, offset: u64) -> Option<&'d str> {
        let before = self.holders.partition_point(|&(start, _)| start <= offset);
        self.holders[..before].last().map(|&(_, name)| name)
    }
}

/// Empty for anything but an ELF object.
pub fn read(content: &[u8]) -> ObjectSections<'_> {
    match File::parse(content) {
        Ok(File::Elf32(file)) => read_elf(&file),
        Ok(File::Elf64(file)) => read_elf(&file),
        _ => ObjectSections::default(),
    }
}

fn read_elf<'d, H: FileHeader>(file: &ElfFile<'d, H>) -> ObjectSections<'d> {
    let (endian, mut object) = (file.endian(), ObjectSections::default());
    let sections = &mut object.sections;
    sections.resize_with(file.elf_section_table().len(), InputSection::default);
    for section in file.sections() {
        let (header, index) = (section.elf_section_header(), section.index().0);
        let has = |flag| header.sh_flags(endian).contains(flag);
        sections[index].name = section.name().unwrap_or_default();
        if !has(SHF_ALLOC) {
            continue;
        }
        if let Some(owner) = sections.get_mut(header.sh_link(endian) as usize).filter(|_| has(SHF_LINK_ORDER))
        {
            owner.companions.push(index);
        }
        let goal = |target| {
            let RelocationTarget::Symbol(symbol) = target else { return None };
            let symbol = file.symbol_by_index(symbol).ok()?;
            Some(match symbol.is_local() {
                true => RelocationGoal::Section(symbol.section_index()?.0),
                false => RelocationGoal::Global(symbol.name().ok()?),
            })
        };
        let own = &mut sections[index];
        (own.is_loaded, own.is_code) = (true, has(SHF_EXECINSTR));
        let kept_types = [elf::SHT_INIT_ARRAY, elf::SHT_FINI_ARRAY, elf::SHT_PREINIT_ARRAY, elf::SHT_NOTE];
        own.is_retained = has(SHF_GNU_RETAIN) || kept_types.contains(&header.sh_type(endian));
        own.relocations = section
            .relocations()
            .filter_map(|(offset, relocation)| Some((offset, goal(relocation.target())?)))
            .collect();
    }
    for comdat in file.comdats() {
        let members: Vec<_> =
            comdat.sections().map(|index| index.0).filter(|&index| index < sections.len()).collect();
        for (&member, &next) in members.iter().zip(members.iter().cycle().skip(1)) {
            sections[member].comdat = comdat.name().ok();
            sections[member].companions.push(next);
        }
    }
    let is_arm = file.architecture() == object::Architecture::Arm;
    for symbol in file.symbols() {
        let (Some(index), Ok(name)) = (symbol.section_index(), symbol.name()) else { continue };
        let Some(section) = sections.get_mut(index.0) else { continue };
        if matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data | SymbolKind::Tls)
            && !name.starts_with('$')
        {
            // The address of a Thumb function is odd.
            section.holders.push((symbol.address() & !u64::from(is_arm && section.is_code), name));
        }
        object.functions.extend((symbol.kind() == SymbolKind::Text).then_some((name, index.0)));
        if symbol.is_global() {
            let is_visible =
                [elf::STV_DEFAULT, elf::STV_PROTECTED].contains(&symbol.elf_symbol().st_visibility());
            object.globals.push(GlobalDefinition { name, section: index.0, is_visible });
        }
    }
    // Of a function and its aliases, LLVM emits the function first.
    for section in sections.iter_mut() {
        section.holders.sort_by_key(|&(offset, _)| offset);
        section.holders.dedup_by_key(|&mut (offset, _)| offset);
    }
    object
}

/// The content of each section that has this name.
pub fn contents<'d>(content: &'d [u8], name: &str) -> Vec<&'d [u8]> {
    let Ok(file) = File::parse(content) else { return Vec::new() };
    let named = file.sections().filter(|section| section.name_bytes() == Ok(name.as_bytes()));
    named.map(|section| section.data().unwrap_or_default()).collect()
}

/// The source file that an object names in its symbol table, if it names only one.
pub fn source_file(content: &[u8]) -> Option<String> {
    let file = File::parse(content).ok()?;
    let mut files = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::File);
    Some(files.next().filter(|_| files.next().is_none())?.name().ok()?.to_owned())
}

/// Whether a linked file has code or data under this name. None if its symbols do not tell.
pub fn has_definition(linked: &[u8], name: &str) -> Option<bool> {
    let file = File::parse(linked).ok()?;
    let symbol = file.symbols().chain(file.dynamic_symbols()).find(|symbol| symbol.name() == Ok(name))?;
    Some(symbol.section_index().is_some() && symbol.address() != 0)
}
