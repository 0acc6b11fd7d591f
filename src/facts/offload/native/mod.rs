//! The same facts from what is no longer IR: ELF machine code, as far as its tables, symbols and
//! relocations show them, and PTX and SPIR-V.

mod cubin;
mod device;
mod host;
mod portable;
mod registrations;

use object::{Architecture, BinaryFormat, File, Object, ObjectSymbol, SymbolKind};

use super::device::{CodeForm, Device};
use super::names::Region;
use super::runtime_calls::{self, RuntimeCalls};
use super::{HostRegions, Side};
use crate::llvm::Triple;
use crate::model::Gap;
use crate::object::images::ImageTarget;
use crate::object::relocations::name;
use crate::object::{ptx, spirv};
use crate::sys::Child;

const NVPTX: &str = "nvptx64-nvidia-cuda";

#[derive(Default)]
pub struct NativeSide {
    pub side: Side,
    pub calls: RuntimeCalls,
    pub regions: HostRegions,
}

/// `target` is what the container said, if the code came in one. Without a child, calls get no source lines.
pub fn of_machine_code(
    child: Option<&Child>,
    content: &[u8],
    target: Option<&ImageTarget>,
    gaps: &mut Vec<Gap>,
) -> NativeSide {
    let parsed = File::parse(content).ok();
    let file = parsed.as_ref().filter(|file| is_readable(file));
    let own = || Some(ImageTarget::new(if ptx::is_ptx(content) { NVPTX } else { device_triple(file?)? }, ""));
    if let Some(target) = target.cloned().or_else(own) {
        return NativeSide { side: of_image(content, &target, gaps), ..NativeSide::default() };
    }
    let Some(file) = file else {
        gaps.extend(parsed.is_some_and(|file| registrations::are_present(&file)).then(|| {
            Gap::input("what the host registers", "irlint reads that only from 64-bit ELF objects")
                .cure("compile with -flto")
        }));
        return NativeSide::default();
    };
    let code = runtime_calls::MachineCode::read(file, gaps);
    let (host, addresses) = host::read(file, code.as_ref(), gaps).unzip();
    let calls = code.and_then(|code| {
        let Some(addresses) = addresses.unwrap_or(Some(Vec::new())) else {
            let cause = "its local symbols are gone, or it has the large code model";
            gaps.push(Gap::input("the host's launches and copies", cause));
            return None;
        };
        Some(code.calls(child, content, &addresses, gaps))
    });
    let names = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Text).map(|symbol| name(&symbol));
    NativeSide {
        regions: HostRegions::among(names.map(|name| (name, None)), host.as_ref()),
        side: host.map_or(Side::Neither, |host| Side::Host(Box::new(host))),
        calls: calls.unwrap_or_default(),
    }
}

pub(super) fn of_image(content: &[u8], target: &ImageTarget, gaps: &mut Vec<Gap>) -> Side {
    let triple = Triple::new(&target.triple);
    let read = match File::parse(content) {
        Ok(file) if is_readable(&file) => device::read(&file, &triple),
        Err(error) if content.starts_with(&object::elf::ELFMAG) => {
            Err(format!("a damaged object file: {error}"))
        }
        _ if ptx::is_ptx(content) => {
            let form = if target.container.is_some() { CodeForm::Linked } else { CodeForm::Object };
            portable::read_ptx(content, &triple, form)
        }
        _ if spirv::is_spirv(content) => portable::read_spirv(content, &triple),
        _ if target.processor.starts_with("lto_") => {
            let gap = Gap::input("the device code", "nvcc's `-dlto` keeps it in a private format");
            gaps.push(gap.cure("give irlint the linked program"));
            Ok(Device::unreadable(&triple))
        }
        _ if triple.intrinsic_prefix == "nvvm" => {
            Err("a damaged image: it is neither a cubin nor PTX".to_owned())
        }
        _ => {
            let gap = Gap::input("the device code", "it is not 64-bit ELF, bitcode, PTX or SPIR-V");
            gaps.push(gap.cure("give irlint the device's bitcode"));
            Ok(Device::unreadable(&triple))
        }
    };
    Side::Device(Box::new(read.unwrap_or_else(|problem| {
        gaps.push(Gap::failure("the device code", problem));
        Device::unreadable(&triple)
    })))
}

fn is_readable(file: &File) -> bool {
    file.format() == BinaryFormat::Elf && file.is_64()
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
        (object::elf::EM_CUDA, _) => Some(NVPTX),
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
