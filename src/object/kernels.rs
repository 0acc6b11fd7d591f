//! What a GPU's ELF file tells its loader about each kernel.

use object::elf::FileHeader64;
use object::read::elf::SectionHeader;
use object::{Endianness, File, Object, ObjectSection};
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::fat_binary::{u16_at, u32_at};

#[derive(Default, PartialEq, Debug)]
pub struct KernelMetadata {
    pub parameter_bytes: Vec<u64>,
    pub most_threads: Option<u64>,
    /// Its static shared memory, once a link has laid that out.
    pub shared_bytes: Option<u64>,
}

/// By the kernels' names. The error says what is damaged.
pub fn of_cubin(file: &File) -> Result<FxHashMap<String, KernelMetadata>, String> {
    // From sm_90 on, each kernel's section starts with memory that the driver keeps for itself.
    let reserved = if file.section_by_name(".nv.shared.reserved.0").is_some() { 1024 } else { 0 };
    let mut kernels: FxHashMap<String, KernelMetadata> = FxHashMap::default();
    for section in file.sections() {
        let name = section.name().unwrap_or_default();
        if let Some(kernel) = name.strip_prefix(".nv.info.") {
            let metadata = kernels.entry(kernel.to_owned()).or_default();
            let read = section.data().ok().and_then(|attributes| read_attributes(attributes, metadata));
            read.ok_or_else(|| format!("its section {name} is cut short"))?;
        } else if let Some(kernel) = name.strip_prefix(".nv.shared.") {
            kernels.entry(kernel.to_owned()).or_default().shared_bytes =
                Some(section.size().saturating_sub(reserved));
        }
    }
    Ok(kernels)
}

/// Each attribute is a byte for its format, one for its kind, and 16 bits that may be the length of more.
/// The kinds are named as `cuobjdump -elf` prints them.
fn read_attributes(mut rest: &[u8], metadata: &mut KernelMetadata) -> Option<()> {
    const HAS_LENGTH: u8 = 4;
    const MAX_THREADS: u8 = 0x05;
    const REQNTID: u8 = 0x10;
    const KPARAM_INFO: u8 = 0x17;
    const KPARAM_INFO_V2: u8 = 0x45;
    let mut parameters = Vec::new();
    while !rest.is_empty() {
        let header = rest.split_off(..4)?;
        let length = if header[0] == HAS_LENGTH { u16_at(header, 2)? } else { 0 };
        let value = rest.split_off(..usize::from(length))?;
        match header[1] {
            MAX_THREADS | REQNTID => {
                let sides = [u32_at(value, 0)?, u32_at(value, 4)?, u32_at(value, 8)?];
                metadata.most_threads = sides.map(u64::from).into_iter().reduce(u64::saturating_mul);
            }
            KPARAM_INFO => parameters.push((u16_at(value, 4)?, u32_at(value, 8)? >> 18)),
            KPARAM_INFO_V2 => parameters.push((u16_at(value, 4)?, u16_at(value, 8)?.into())),
            _ => {}
        }
    }
    parameters.sort_unstable();
    metadata.parameter_bytes = parameters.into_iter().map(|(_, bytes)| bytes.into()).collect();
    Some(())
}

#[derive(Deserialize)]
struct CodeObjectNote {
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<NotedKernel>,
}

#[derive(Deserialize)]
struct NotedKernel {
    #[serde(rename = ".name")]
    name: String,
    #[serde(rename = ".args", default)]
    arguments: Vec<NotedArgument>,
    #[serde(rename = ".max_flat_workgroup_size")]
    most_threads: Option<u64>,
    #[serde(rename = ".group_segment_fixed_size")]
    shared_bytes: Option<u64>,
}

#[derive(Deserialize)]
struct NotedArgument {
    #[serde(rename = ".size")]
    bytes: u64,
    #[serde(rename = ".value_kind")]
    kind: String,
}

/// The same for one of AMD's code objects. LLVM's AMDGPUUsage describes its note.
pub fn of_code_object(file: &File) -> Result<FxHashMap<String, KernelMetadata>, String> {
    const NT_AMDGPU_METADATA: u32 = 32;
    let (File::Elf64(elf), mut kernels) = (file, FxHashMap::default()) else {
        return Ok(FxHashMap::default());
    };
    let damaged = |error: &dyn std::error::Error| format!("its note about kernels cannot be read: {error}");
    for section in elf.elf_section_table().iter() {
        let notes: Option<object::read::elf::NoteIterator<FileHeader64<Endianness>>> =
            section.notes(elf.endian(), elf.data()).map_err(|error| damaged(&error))?;
        for note in notes.into_iter().flatten() {
            let note = note.map_err(|error| damaged(&error))?;
            if note.name() == b"AMDGPU" && note.n_type(elf.endian()).0 == NT_AMDGPU_METADATA {
                let note: CodeObjectNote =
                    rmp_serde::from_slice(note.desc()).map_err(|error| damaged(&error))?;
                kernels.extend(note.kernels.into_iter().map(NotedKernel::into_metadata));
            }
        }
    }
    Ok(kernels)
}

impl NotedKernel {
    fn into_metadata(self) -> (String, KernelMetadata) {
        let written = self.arguments.iter().filter(|argument| !argument.kind.starts_with("hidden_"));
        let parameter_bytes = written.map(|argument| argument.bytes).collect();
        (
            self.name,
            KernelMetadata {
                parameter_bytes,
                most_threads: self.most_threads,
                shared_bytes: self.shared_bytes,
            },
        )
    }
}
