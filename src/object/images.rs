//! The device images that an offload compile packs beside the host's code.

use object::{Object, ObjectSection};
use serde::{Deserialize, Serialize};

use crate::llvm::Module;
use crate::llvm::objects::{FileKind, bundle_entries, file_kind, offload_binaries};
use crate::model::Gap;
use crate::sys::Child;

/// A linker aligns each of the bundles that it puts in one section to this.
const BUNDLE_ALIGNMENT: usize = 4096;

/// What a container says of an image.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct ImageTarget {
    pub triple: String,
    /// The processor and its features, as in `gfx90a:xnack+`. Empty if any will do.
    pub processor: String,
}

pub struct PackedImage {
    /// None for the host's code, which a bundle may hold too.
    pub target: Option<ImageTarget>,
    pub content: Vec<u8>,
}

/// A container that irlint recognises, and cannot open.
#[derive(Clone, Copy, PartialEq)]
pub enum UnreadFormat {
    FatBinary,
    Bundle,
}

impl UnreadFormat {
    pub fn gap(self) -> Gap {
        match self {
            Self::FatBinary => Gap::input("the device code", "irlint cannot read NVIDIA's fat binaries")
                .cure("also give it the output of `--cuda-device-only -emit-llvm`"),
            Self::Bundle => {
                Gap::input("the device code", "this build of LLVM has no reader for offload bundles")
                    .cure("give the object file to the `irlint` command, built for LLVM 22 or later")
            }
        }
    }
}

#[derive(Default)]
pub struct FoundImages {
    pub images: Vec<PackedImage>,
    pub unread: Vec<UnreadFormat>,
}

impl ImageTarget {
    fn new(triple: &str, processor: &str) -> Self {
        Self {
            triple: triple.to_owned(),
            processor: if processor == "generic" { "" } else { processor }.to_owned(),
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
pub fn in_file(child: &Child, content: &[u8]) -> Result<FoundImages, String> {
    let mut found = FoundImages::default();
    match file_kind(content) {
        FileKind::OffloadBinary => found.add_binaries(child, content)?,
        FileKind::OffloadBundle => found.add_bundle(child, content)?,
        FileKind::Native => found.add_sections(child, content)?,
        FileKind::Bitcode | FileKind::Archive | FileKind::Other => {}
    }
    found.unread.dedup();
    Ok(found)
}

/// Whether a host module embeds one of NVIDIA's fat binaries.
pub fn has_fat_binary(module: Module) -> bool {
    module.global("__cuda_fatbin_wrapper").is_some()
}

/// The containers that a host module holds in its globals, for [`in_file`].
pub fn containers_in(module: Module<'_>) -> Vec<&[u8]> {
    let listed = module.named_metadata("llvm.embedded.objects").filter_map(|node| node.operand(0)?.value());
    let wrapped = module.global("__hip_fatbin_wrapper").and_then(|wrapper| wrapper.initializer()?.element(2));
    listed
        .chain(wrapped)
        .filter_map(|global| Some(global.strip_casts().as_global()?.initializer()?.bytes()))
        .collect()
}

/// Whether an object file has device images that can be read.
pub fn are_in_object(content: &[u8]) -> bool {
    let holds_images = |name: &str| {
        name.starts_with(".llvm.offloading")
            || name == ".hip_fatbin"
            || name.starts_with("__CLANG_OFFLOAD_BUNDLE__")
    };
    object::File::parse(content)
        .is_ok_and(|file| file.sections().any(|section| section.name().is_ok_and(holds_images)))
}

impl FoundImages {
    fn add_sections(&mut self, child: &Child, content: &[u8]) -> Result<(), String> {
        // Whoever reads the file's symbols reports its damage.
        let Ok(file) = object::File::parse(content) else { return Ok(()) };
        for section in file.sections() {
            let name = section.name().unwrap_or_default();
            let data = || section.data().map_err(|error| format!("a damaged device image: {error}"));
            if name.starts_with(".llvm.offloading") {
                self.add_binaries(child, data()?)?;
            } else if name == ".hip_fatbin" {
                let data = data()?;
                let starts = (0..data.len()).step_by(BUNDLE_ALIGNMENT);
                let mut bundles =
                    starts.filter(|&start| file_kind(&data[start..]) == FileKind::OffloadBundle).peekable();
                if bundles.peek().is_none() && !data.is_empty() {
                    return Err("a damaged offload bundle: its section holds none".to_owned());
                }
                bundles.try_for_each(|start| self.add_bundle(child, &data[start..]))?;
            } else if matches!(name, ".nv_fatbin" | "__nv_relfatbin") {
                self.unread.push(UnreadFormat::FatBinary);
            } else if let Some(target) =
                name.strip_prefix("__CLANG_OFFLOAD_BUNDLE__").and_then(ImageTarget::of_bundle_entry)
            {
                self.images.push(PackedImage { target: Some(target), content: data()?.to_vec() });
            }
        }
        Ok(())
    }

    fn add_binaries(&mut self, child: &Child, content: &[u8]) -> Result<(), String> {
        let binaries = offload_binaries(child, content)
            .map_err(|problem| format!("a damaged device image: {problem}"))?;
        for ([triple, processor], content) in binaries {
            self.images.push(PackedImage { target: Some(ImageTarget::new(&triple, &processor)), content });
        }
        Ok(())
    }

    fn add_bundle(&mut self, child: &Child, content: &[u8]) -> Result<(), String> {
        let Some(entries) = bundle_entries(child, content) else {
            self.unread.push(UnreadFormat::Bundle);
            return Ok(());
        };
        let entries = entries.map_err(|problem| format!("a damaged offload bundle: {problem}"))?;
        for ([id], content) in entries.into_iter().filter(|(_, content)| !content.is_empty()) {
            self.images.push(PackedImage { target: ImageTarget::of_bundle_entry(&id), content });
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
            prop_assert_eq!(target, Some(ImageTarget { triple: "amdgcn-amd-amdhsa".to_owned(), processor }));
        }
    }

    #[test]
    fn the_host_entry_has_no_target() {
        assert_eq!(ImageTarget::of_bundle_entry("host-x86_64-unknown-linux-gnu-"), None);
    }
}
