//! The same facts from ELF machine code, as far as its tables, symbols and relocations show them.

mod device;
mod host;
mod registrations;

use object::{Architecture, BinaryFormat, File, Object, ObjectSymbol, SymbolKind};

use super::Side;
use super::device::Device;
use super::names::Region;
use crate::llvm::Triple;
use crate::model::Gap;
use crate::object::images::ImageTarget;
use crate::object::relocations::name;

/// `target` is what the container said, if the code came in one.
pub fn of_machine_code(content: &[u8], target: Option<&ImageTarget>, gaps: &mut Vec<Gap>) -> Side {
    let parsed = File::parse(content);
    let file = parsed.as_ref().ok().filter(|file| file.format() == BinaryFormat::Elf && file.is_64());
    let triple =
        target.map(|target| target.triple.as_str()).or_else(|| device_triple(file?)).map(Triple::new);
    match (file, triple) {
        (Some(file), Some(triple)) => Side::Device(Box::new(device::read(file, &triple))),
        (None, Some(triple)) => {
            gaps.push(match parsed {
                Err(error) if content.starts_with(&object::elf::ELFMAG) => {
                    Gap::failure("the device code", format!("a damaged object file: {error}"))
                }
                _ => super::unreadable_image(),
            });
            Side::Device(Box::new(Device::unreadable(&triple)))
        }
        (Some(file), None) => host::read(file, gaps).map_or(Side::Neither, |host| Side::Host(Box::new(host))),
        (None, None) => {
            if parsed.is_ok_and(|file| registrations::are_present(&file)) {
                gaps.push(
                    Gap::input("what the host registers", "irlint reads that only from 64-bit ELF objects")
                        .cure("compile with -flto"),
                );
            }
            Side::Neither
        }
    }
}

/// For an image that is given by itself. A host keeps its copy of a target region local.
fn device_triple(file: &File) -> Option<&'static str> {
    let exports_region = || {
        let mut exported = file
            .symbols()
            .chain(file.dynamic_symbols())
            .filter(|symbol| symbol.is_global() && symbol.kind() == SymbolKind::Text);
        exported.any(|symbol| Region::parse(&name(&symbol)).is_some())
    };
    let File::Elf64(elf) = file else { return None };
    match (elf.elf_header().e_machine.get(elf.endian()), file.architecture()) {
        (object::elf::EM_AMDGPU, _) => Some("amdgcn-amd-amdhsa"),
        (object::elf::EM_CUDA, _) => Some("nvptx64-nvidia-cuda"),
        (_, Architecture::X86_64) if exports_region() => Some("x86_64-unknown-linux"),
        (_, Architecture::Aarch64) if exports_region() => Some("aarch64-unknown-linux"),
        _ => None,
    }
}

fn source_file(file: &File) -> String {
    let mut names = file
        .symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::File)
        .map(|symbol| name(&symbol).into_owned());
    names.next().filter(|_| names.next().is_none()).unwrap_or_default()
}
