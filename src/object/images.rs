//! The device images that an offload compile packs beside the host's code.

use object::{Object, ObjectKind, ObjectSection};
use serde::{Deserialize, Serialize};

use super::{fat_binary, ptx};
use crate::llvm::Module;
use crate::llvm::isolate::ReadPermit;
use crate::llvm::objects::{FileKind, bundle_entries, file_kind, offload_binaries};
use crate::model::Gap;

/// A linker aligns each of the bundles that it puts in one section to this.
const BUNDLE_ALIGNMENT: usize = 4096;

/// What a container says of an image.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct ImageTarget {
    pub triple: String,
    /// The processor and its features, as in `gfx90a:xnack+`. Empty if any will do.
    pub processor: String,
    /// Where its bundle or fat binary starts in the file. A linked file has one for each of its sources.
    pub container: Option<u64>,
}

pub struct PackedImage {
    /// None for the host's code, which a bundle may hold too.
    pub target: Option<ImageTarget>,
    pub content: Vec<u8>,
}

#[derive(Default)]
pub struct FoundImages {
    pub images: Vec<PackedImage>,
    /// Set if there is a container that irlint recognises, and cannot open.
    pub unread: Option<Gap>,
}

impl ImageTarget {
    pub fn new(triple: &str, processor: &str) -> Self {
        Self {
            triple: triple.to_owned(),
            processor: if processor == "generic" { "" } else { processor }.to_owned(),
            container: None,
        }
    }

    /// From `KIND-ARCH-VENDOR-SYSTEM-ENVIRONMENT-PROCESSOR`. Older bundlers leave out an empty
    /// environment.
    fn of_bundle_entry(id: &str) -> Option<Self> {
        let fields: Vec<_> = id.splitn(5, '-').collect();
        let [kind, architecture, vendor, system, rest] = fields[..] else { return None };
        let is_processor = |text: &str| text.starts_with("gfx") || text.starts_with("sm_");
        let processor =
            if is_processor(rest) { rest } else { rest.split_once('-').map_or("", |(_, last)| last) };
        (kind != "host").then(|| Self::new(&format!("{architecture}-{vendor}-{system}"), processor))
    }

    /// How the image is named as a member of its file, or of a member of an archive.
    pub fn member_of(&self, member: Option<&str>) -> String {
        let name = if self.processor.is_empty() { &self.triple } else { &self.processor };
        member.map_or_else(|| name.clone(), |member| format!("{member}:{name}"))
    }
}

/// The images in a container, or in the sections of machine code.
pub fn in_file(permit: ReadPermit, content: &[u8]) -> Result<FoundImages, String> {
    let mut found = FoundImages::default();
    match file_kind(content) {
        FileKind::OffloadBinary => found.add_binaries(permit, content)?,
        FileKind::OffloadBundle => found.add_bundle(permit, content, 0)?,
        FileKind::FatBinary => found.add_fat_binaries(content, Some(0))?,
        FileKind::Native => found.add_sections(permit, content)?,
        FileKind::Bitcode | FileKind::Archive | FileKind::Other => {}
    }
    Ok(found)
}

/// Whether a section has the descriptors that a CUDA or HIP host registers its containers by.
pub fn holds_wrappers(section: &str) -> bool {
    matches!(section, ".hipFatBinSegment" | ".nvFatBinSegment")
}

/// The containers that a host module holds in its globals, for [`in_file`].
pub fn containers_in(module: Module<'_>) -> Vec<&[u8]> {
    let listed = module.named_metadata("llvm.embedded.objects").filter_map(|node| node.operand(0)?.value());
    let has_wrappers =
        ["__hip_fatbin_wrapper", "__cuda_fatbin_wrapper"].iter().any(|name| module.global(name).is_some());
    let variables = has_wrappers.then(|| module.variables()).into_iter().flatten();
    let wrapped = variables
        .filter(|it| holds_wrappers(&it.section()))
        .filter_map(|it| it.unpadded_initializer()?.element(2));
    listed
        .chain(wrapped)
        .filter_map(|global| Some(global.strip_casts().as_global()?.unpadded_initializer()?.bytes()))
        .filter(|content| !is_placeholder(content))
        .collect()
}

/// To compile a CUDA host by itself, people give `-fcuda-include-gpubinary` an empty file or PTX.
fn is_placeholder(content: &[u8]) -> bool {
    content.iter().all(|byte| *byte <= b' ') || ptx::is_ptx(content)
}

/// Whether an object file has device images.
pub fn are_in_object(content: &[u8]) -> bool {
    let holds_images = |name: &str| {
        name.starts_with(".llvm.offloading")
            || matches!(name, ".hip_fatbin" | ".nv_fatbin" | "__nv_relfatbin")
            || name.starts_with("__CLANG_OFFLOAD_BUNDLE__")
    };
    object::File::parse(content)
        .is_ok_and(|file| file.sections().any(|section| section.name().is_ok_and(holds_images)))
}

impl FoundImages {
    fn add_sections(&mut self, permit: ReadPermit, content: &[u8]) -> Result<(), String> {
        // Whoever reads the file's symbols reports its damage.
        let Ok(file) = object::File::parse(content) else { return Ok(()) };
        // A device link leaves its inputs in the program, beside its output.
        let awaits_link = file.kind() == ObjectKind::Relocatable;
        for section in file.sections() {
            let name = section.name().unwrap_or_default();
            let data = || section.data().map_err(|error| format!("a damaged device image: {error}"));
            let offset = section.file_range().map_or(0, |(offset, _)| offset);
            if name.starts_with(".llvm.offloading") {
                self.add_binaries(permit, data()?)?;
            } else if name == ".hip_fatbin" {
                self.add_bundles(permit, data()?, offset)?;
            } else if name == ".nv_fatbin" {
                self.add_fat_binaries(data()?, Some(offset))?;
            } else if name == "__nv_relfatbin" && awaits_link {
                self.add_fat_binaries(data()?, None)?;
            } else if let Some(target) =
                name.strip_prefix("__CLANG_OFFLOAD_BUNDLE__").and_then(ImageTarget::of_bundle_entry)
            {
                self.images.push(PackedImage { target: Some(target), content: data()?.to_vec() });
            }
        }
        Ok(())
    }

    fn add_binaries(&mut self, permit: ReadPermit, content: &[u8]) -> Result<(), String> {
        let binaries = offload_binaries(permit, content)
            .map_err(|problem| format!("a damaged device image: {problem}"))?;
        for ([triple, processor], content) in binaries {
            self.images.push(PackedImage { target: Some(ImageTarget::new(&triple, &processor)), content });
        }
        Ok(())
    }

    /// `offset` is that of the content in its file. It is None for relocatable device code.
    fn add_fat_binaries(&mut self, content: &[u8], offset: Option<u64>) -> Result<(), String> {
        if is_placeholder(content) {
            return Ok(());
        }
        for image in
            fat_binary::images(content).map_err(|problem| format!("a damaged fat binary: {problem}"))?
        {
            let container = offset.map(|offset| offset + image.start as u64);
            let target =
                ImageTarget { container, ..ImageTarget::new("nvptx64-nvidia-cuda", &image.processor) };
            self.images.push(PackedImage { target: Some(target), content: image.content });
        }
        Ok(())
    }

    fn add_bundles(&mut self, permit: ReadPermit, section: &[u8], offset: u64) -> Result<(), String> {
        let starts = (0..section.len()).step_by(BUNDLE_ALIGNMENT);
        let mut bundles =
            starts.filter(|&start| file_kind(&section[start..]) == FileKind::OffloadBundle).peekable();
        if bundles.peek().is_none() && !section.is_empty() {
            return Err("a damaged offload bundle: its section holds none".to_owned());
        }
        bundles.try_for_each(|start| self.add_bundle(permit, &section[start..], offset + start as u64))
    }

    fn add_bundle(&mut self, permit: ReadPermit, content: &[u8], offset: u64) -> Result<(), String> {
        let Some(entries) = bundle_entries(permit, content) else {
            let gap = Gap::input("the device code", "this build of LLVM has no reader for offload bundles");
            self.unread =
                Some(gap.cure("give the object file to the `irlint` command, built for LLVM 22 or later"));
            return Ok(());
        };
        let entries = entries.map_err(|problem| format!("a damaged offload bundle: {problem}"))?;
        for ([id], content) in entries.into_iter().filter(|(_, content)| !content.is_empty()) {
            let target = ImageTarget::of_bundle_entry(&id);
            let target = target.map(|target| ImageTarget { container: Some(offset), ..target });
            self.images.push(PackedImage { target, content });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::ImageTarget;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_bundle_entry_gives_its_processor_however_the_triple_is_written(
            start in "(hip|hipv4|openmp)-amdgcn-amd-amdhsa-(|-|unknown-)",
            processor in "gfx[1-9][0-9]{0,3}(|a|-generic)(|:xnack\\+|:sramecc-:xnack-)",
        ) {
            let target = ImageTarget::of_bundle_entry(&format!("{start}{processor}"));
            prop_assert_eq!(target, Some(ImageTarget::new("amdgcn-amd-amdhsa", &processor)));
        }
    }

    #[test]
    fn the_host_entry_has_no_target() {
        assert_eq!(ImageTarget::of_bundle_entry("host-x86_64-unknown-linux-gnu-"), None);
    }
}
