//! What a cubin says of a symbol in its own ways.

use object::{File, ObjectSection, ObjectSymbol, Section, SymbolFlags};

use crate::facts::offload::device::DeviceMemory;

/// The bits of `st_other`.
const ENTRY: u8 = 0x10;
const MEMORY: u8 = 0xe0;
const SHARED: u8 = 0x40;
const CONSTANT: u8 = 0x80;

fn other(symbol: &object::Symbol) -> u8 {
    if let SymbolFlags::Elf { st_other, .. } = symbol.flags() { st_other.0 } else { 0 }
}

pub(super) fn is_kernel(symbol: &object::Symbol) -> bool {
    other(symbol) & ENTRY != 0
}

/// Before the link the symbol tells, and after it the section.
pub(super) fn memory(symbol: &object::Symbol, section: Option<&Section>) -> DeviceMemory {
    let section = section.and_then(|section| section.name().ok()).unwrap_or_default();
    match other(symbol) & MEMORY {
        SHARED => DeviceMemory::Shared,
        CONSTANT => DeviceMemory::Constant,
        _ if section.starts_with(".nv.shared") => DeviceMemory::Shared,
        _ if section.starts_with(".nv.constant") => DeviceMemory::Constant,
        _ => DeviceMemory::Global,
    }
}

/// Those that the tools add for themselves, such as the functions that they have folded into a kernel.
pub(super) fn is_made_up(symbol: &object::Symbol) -> bool {
    let name = symbol.name_bytes().unwrap_or_default();
    name.starts_with(b".nv.")
        || name.starts_with(b"__nv_reservedSMEM")
        || (name.starts_with(b"$") && symbol.kind() == object::SymbolKind::Text)
}

/// From version 8 of the ABI on, the number is in the second byte of the flags.
pub(super) fn processor(file: &File) -> String {
    let File::Elf64(elf) = file else { return String::new() };
    let flags = elf.elf_header().e_flags.get(elf.endian()).0.to_le_bytes();
    format!("sm_{}", flags[usize::from(elf.elf_header().e_ident.abi_version >= 8)])
}
