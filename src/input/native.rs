//! The symbols of machine code.

use object::{Architecture, BinaryFormat, Object, ObjectKind, ObjectSymbol};

use crate::facts::Symbols;
use crate::llvm::to_text;

pub fn parse(content: &[u8]) -> Result<object::File<'_>, String> {
    object::File::parse(content).map_err(|error| format!("a damaged object file: {error}"))
}

/// Under their C names.
pub fn symbols(content: &[u8]) -> Result<Symbols, String> {
    let file = parse(content)?;
    let is_prefixed = matches!(
        (file.format(), file.architecture()),
        (BinaryFormat::MachO, _) | (BinaryFormat::Coff, Architecture::I386)
    );
    let mut symbols = Symbols { is_shared: file.kind() != ObjectKind::Relocatable, ..Symbols::default() };
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let name = symbol.name_bytes().unwrap_or_default();
        let name = to_text(name.strip_prefix(b"_").filter(|_| is_prefixed).unwrap_or(name)).into_owned();
        if !symbol.is_undefined() {
            symbols.defined.extend(symbol.is_global().then_some(name));
        } else if !symbol.is_weak() && !name.is_empty() {
            symbols.undefined.push(name);
        }
    }
    Ok(symbols)
}
