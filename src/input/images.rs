//! The device images that an offload compile packs beside the host's code.

use object::{Object, ObjectSection};
use serde::{Deserialize, Serialize};

use crate::llvm::Module;
use crate::llvm::objects::{FileKind, bundle_entries, file_kind, offload_binaries};

/// A linker aligns each of the bundles that it puts in one section to this.
const BUNDLE_ALIGNMENT: usize = 4096;

/// What a container says of an image.
#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct Label {
    pub triple: String,
    /// The processor and its features, as in `gfx90a:xnack+`. Empty if any will do.
    pub processor: String,
}

pub struct Image {
    /// None for the host's code, which a bundle may hold too.
    pub label: Option<Label>,
    pub content: Vec<u8>,
}

impl Label {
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
pub fn in_file(content: &[u8]) -> Result<Vec<Image>, String> {
    match file_kind(content) {
        FileKind::OffloadBinary => unpack_binaries(content),
        FileKind::OffloadBundle => unpack_bundle(content),
        FileKind::Native => in_sections(content),
        FileKind::Bitcode | FileKind::Archive | FileKind::Other => Ok(Vec::new()),
    }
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

fn in_sections(content: &[u8]) -> Result<Vec<Image>, String> {
    let file = super::native::parse(content)?;
    let mut images = Vec::new();
    for section in file.sections() {
        let (name, data) = (section.name().unwrap_or_default(), section.data().unwrap_or_default());
        if name.starts_with(".llvm.offloading") {
            images.extend(unpack_binaries(data)?);
        } else if name == ".hip_fatbin" {
            let starts = (0..data.len()).step_by(BUNDLE_ALIGNMENT);
            for start in starts.filter(|&start| file_kind(&data[start..]) == FileKind::OffloadBundle) {
                images.extend(unpack_bundle(&data[start..])?);
            }
        } else if let Some(label) =
            name.strip_prefix("__CLANG_OFFLOAD_BUNDLE__").and_then(Label::of_bundle_entry)
        {
            images.push(Image { label: Some(label), content: data.to_vec() });
        }
    }
    Ok(images)
}

fn unpack_binaries(content: &[u8]) -> Result<Vec<Image>, String> {
    let binaries =
        offload_binaries(content).map_err(|problem| format!("a damaged device image: {problem}"))?;
    let image = |([triple, processor], content): ([String; 2], _)| Image {
        label: Some(Label::new(&triple, &processor)),
        content,
    };
    Ok(binaries.into_iter().map(image).collect())
}

fn unpack_bundle(content: &[u8]) -> Result<Vec<Image>, String> {
    let entries =
        bundle_entries(content).map_err(|problem| format!("a damaged offload bundle: {problem}"))?;
    let images =
        entries.into_iter().map(|([id], content)| Image { label: Label::of_bundle_entry(&id), content });
    Ok(images.filter(|image| !image.content.is_empty()).collect())
}

#[cfg(test)]
mod tests {
    use super::Label;

    #[test]
    fn a_bundle_entry_gives_its_processor_however_the_triple_is_written() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let kind = random.choice(["hip", "hipv4", "openmp"]).unwrap();
            let environment = random.choice(["", "-", "unknown-"]).unwrap();
            let features = random.choice(["", ":xnack+", ":sramecc-:xnack-"]).unwrap();
            let processor = format!(
                "gfx{}{}{features}",
                random.u32(9..1300),
                random.choice(["", "a", "-generic"]).unwrap()
            );
            let label = Label::of_bundle_entry(&format!("{kind}-amdgcn-amd-amdhsa-{environment}{processor}"));
            assert_eq!(label, Some(Label { triple: "amdgcn-amd-amdhsa".to_owned(), processor }));
        }
    }

    #[test]
    fn the_host_entry_has_no_label() {
        assert_eq!(Label::of_bundle_entry("host-x86_64-unknown-linux-gnu-"), None);
    }
}
