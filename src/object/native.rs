//! The symbols of machine code, and the bitcode that it may carry.

use std::cell::Cell;

use object::read::coff::ImportFile;
use object::{
    Architecture, BinaryFormat, ComdatKind, Object, ObjectComdat, ObjectKind, ObjectSection, ObjectSymbol,
    SectionIndex, SymbolKind,
};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::model::to_text;

/// The names that a file gives to the link and takes from it, as C has them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Symbols {
    pub defined: Vec<String>,
    /// Those that the link must supply: weak references are left out.
    pub undefined: Vec<String>,
    /// For each of `defined` that is not a plain, strong definition.
    pub bindings: FxHashMap<String, Binding>,
    /// Whether they are those of a shared library or an executable.
    pub is_shared: bool,
    /// What an ELF symbol table tells of each of `defined`, in their order. Other symbols have no entry.
    pub forms: Vec<Option<SymbolForm>>,
}

/// What kind of thing a definition is.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct SymbolForm {
    pub is_function: bool,
    pub is_thread_local: bool,
    pub is_read_only: bool,
    /// Whether it is in a section of the programmer's own, which may be mapped in any way.
    pub has_section: bool,
    /// Both are zero if they are not known.
    pub bytes: u64,
    pub alignment: u64,
}

/// How a definition fares against others of its name.
#[derive(Clone, Default, PartialEq, Debug, Serialize, Deserialize)]
pub struct Binding {
    pub strength: Strength,
    pub comdat: Option<String>,
}

/// The greater one prevails.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize)]
pub enum Strength {
    Weak,
    /// With its size.
    Common(u64),
    #[default]
    Strong,
}

impl Symbols {
    pub fn define(&mut self, name: String, binding: Binding) {
        if binding != Binding::default() {
            self.bindings.insert(name.clone(), binding);
        }
        self.defined.push(name);
    }

    pub fn binding(&self, name: &str) -> &Binding {
        static PLAIN: Binding = Binding { strength: Strength::Strong, comdat: None };
        self.bindings.get(name).unwrap_or(&PLAIN)
    }
}

pub fn symbols(content: &[u8]) -> Result<Symbols, String> {
    symbols_and_architecture(content).map(|(symbols, _)| symbols)
}

pub(super) fn symbols_and_architecture(content: &[u8]) -> Result<(Symbols, Architecture), String> {
    let damaged = |error| format!("a damaged object file: {error}");
    let c_name = |name: &[u8], format, architecture| {
        let is_prefixed = matches!(
            (format, architecture),
            (BinaryFormat::MachO, _) | (BinaryFormat::Coff, Architecture::I386)
        );
        to_text(name.strip_prefix(b"_").filter(|_| is_prefixed).unwrap_or(name)).into_owned()
    };
    // A member of an import library stands for one symbol of a DLL.
    if object::FileKind::parse(content).map_err(damaged)? == object::FileKind::CoffImport {
        let import = ImportFile::parse(content).map_err(damaged)?;
        let defined = vec![c_name(import.symbol(), BinaryFormat::Coff, import.architecture())];
        return Ok((Symbols { defined, is_shared: true, ..Symbols::default() }, import.architecture()));
    }
    let file = object::File::parse(content).map_err(damaged)?;
    let mut symbols = Symbols { is_shared: file.kind() != ObjectKind::Relocatable, ..Symbols::default() };
    let mut comdats = FxHashMap::default();
    for comdat in file.comdats().filter(|comdat| comdat.kind() != ComdatKind::NoDuplicates) {
        let name = comdat.name_bytes().unwrap_or_default();
        comdats.extend(comdat.sections().map(|section| (section, name)));
    }
    let sections =
        (file.format() == BinaryFormat::Elf).then(|| SectionForms { file: &file, last: Cell::default() });
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let bytes = symbol.name_bytes().unwrap_or_default();
        let name = || c_name(bytes, file.format(), file.architecture());
        if symbol.is_undefined() {
            symbols.undefined.extend((!symbol.is_weak() && !bytes.is_empty()).then(name));
        } else if symbol.is_global() {
            let strength = match () {
                () if symbol.is_common() => Strength::Common(symbol.size()),
                () if symbol.is_weak() => Strength::Weak,
                () => Strength::Strong,
            };
            symbols.forms.extend(sections.as_ref().map(|sections| form(&symbol, sections)));
            let comdat = symbol.section_index().and_then(|section| comdats.get(&section));
            symbols
                .define(name(), Binding { strength, comdat: comdat.map(|name| to_text(name).into_owned()) });
        }
    }
    Ok((symbols, file.architecture()))
}

/// What a section says about its variables. Symbols come in runs, so the last answer is kept.
struct SectionForms<'f, 'd> {
    file: &'f object::File<'d>,
    last: Cell<Option<(SectionIndex, SymbolForm)>>,
}

impl SectionForms<'_, '_> {
    fn get(&self, index: SectionIndex) -> Option<SymbolForm> {
        if self.last.get().is_none_or(|(known, _)| known != index) {
            let section = self.file.section_by_index(index).ok()?;
            let is_in = |prefixes: &[&str]| {
                section.name().is_ok_and(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
            };
            let is_read_only = is_in(&[".rodata", ".srodata", ".data.rel.ro"]);
            let has_section =
                !is_read_only && !is_in(&[".data", ".bss", ".sdata", ".sbss", ".tdata", ".tbss"]);
            let form =
                SymbolForm { is_read_only, has_section, alignment: section.align(), ..SymbolForm::default() };
            self.last.set(Some((index, form)));
        }
        self.last.get().map(|(_, form)| form)
    }
}

/// None for a symbol with no type, such as a bare label in assembly.
fn form(symbol: &object::Symbol, sections: &SectionForms) -> Option<SymbolForm> {
    let is_thread_local = match symbol.kind() {
        SymbolKind::Text => return Some(SymbolForm { is_function: true, ..SymbolForm::default() }),
        SymbolKind::Data => false,
        SymbolKind::Tls => true,
        _ => return None,
    };
    let section =
        if symbol.is_common() { SymbolForm::default() } else { sections.get(symbol.section_index()?)? };
    let alignment = section.alignment.min(1 << symbol.address().trailing_zeros().min(32));
    Some(SymbolForm { is_thread_local, bytes: symbol.size(), alignment, ..section })
}

/// The section that `-fembed-bitcode`, `-ffat-lto-objects` or rustc left in an object file.
pub(super) fn embedded_bitcode(content: &[u8]) -> Option<Result<Vec<u8>, String>> {
    let file = object::File::parse(content).ok()?;
    if matches!(file.kind(), ObjectKind::Executable | ObjectKind::Dynamic) {
        return None;
    }
    let section = [".llvm.lto", ".llvmbc", "__bitcode"].iter().find_map(|name| file.section_by_name(name))?;
    match section.data() {
        // `-fembed-bitcode=marker` leaves only a placeholder.
        Ok(data) => data.iter().any(|&byte| byte != 0).then(|| Ok(data.to_vec())),
        Err(error) => Some(Err(format!("a damaged section of bitcode: {error}"))),
    }
}

/// How many source files went into an object, as far as its symbols show.
pub(super) fn source_file_count(content: &[u8]) -> usize {
    let is_file =
        |symbol: &object::Symbol| symbol.kind() == SymbolKind::File && symbol.name_bytes() != Ok(b"");
    object::File::parse(content).map_or(0, |file| file.symbols().filter(is_file).count())
}

/// The symbols that a shared library cannot do without. Only its tables are read.
/// A weak import counts only if `weak` names it.
#[inline(never)]
pub fn required_imports(library: std::fs::File, weak: &[&str]) -> Vec<String> {
    let cache = object::ReadCache::new(library);
    let Ok(file) = object::File::parse(&cache) else { return Vec::new() };
    let imports = file.dynamic_symbols().filter(|symbol| symbol.is_undefined());
    let required = imports
        .filter_map(|symbol| symbol.name().ok().filter(|name| !symbol.is_weak() || weak.contains(name)));
    required.map(str::to_owned).collect()
}
