//! The symbols of machine code, and the bitcode that it may carry.

use object::read::coff::ImportFile;
use object::{Architecture, BinaryFormat, Object, ObjectKind, ObjectSection, ObjectSymbol};
use serde::{Deserialize, Serialize};

use crate::model::to_text;

/// The names that a file gives to the link and takes from it, as C has them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Symbols {
    pub defined: Vec<String>,
    /// Those that the link must supply: weak references are left out.
    pub undefined: Vec<String>,
    /// Whether they are those of a shared library or an executable.
    pub is_shared: bool,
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
        return Ok((Symbols { defined, undefined: Vec::new(), is_shared: true }, import.architecture()));
    }
    let file = object::File::parse(content).map_err(damaged)?;
    let mut symbols = Symbols { is_shared: file.kind() != ObjectKind::Relocatable, ..Symbols::default() };
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let name = c_name(symbol.name_bytes().unwrap_or_default(), file.format(), file.architecture());
        if !symbol.is_undefined() {
            symbols.defined.extend(symbol.is_global().then_some(name));
        } else if !symbol.is_weak() && !name.is_empty() {
            symbols.undefined.push(name);
        }
    }
    Ok((symbols, file.architecture()))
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
        |symbol: &object::Symbol| symbol.kind() == object::SymbolKind::File && symbol.name_bytes() != Ok(b"");
    object::File::parse(content).map_or(0, |file| file.symbols().filter(is_file).count())
}

/// The symbols that a shared library cannot do without. Only its tables are read.
pub fn required_imports(library: std::fs::File) -> Vec<String> {
    let cache = object::ReadCache::new(library);
    let Ok(file) = object::File::parse(&cache) else { return Vec::new() };
    let imports = file.dynamic_symbols().filter(|symbol| symbol.is_undefined() && !symbol.is_weak());
    imports.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect()
}
