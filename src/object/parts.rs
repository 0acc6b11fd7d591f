//! Takes a file apart into modules and machine code. Files are told apart by their content.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::file::{read_file, read_start};
use super::images::{self, ImageTarget, PackedImage};
use super::input::{Content, Input};
use super::{archive, bitcode, native, ptx};
use crate::llvm::objects::{FileKind, file_kind};
use crate::model::Gap;
use crate::sys::Child;

/// One module, or one piece of machine code.
pub struct Part {
    /// Its place in the container.
    pub member: Option<String>,
    pub packing: Packing,
    pub payload: Payload,
    /// Whether it may be a file of some other kind, which is no error if it cannot be read.
    pub may_be_stray: bool,
    /// What the object around a module defines. After `ld -r`, that can be more than its bitcode does.
    pub native_definitions: Vec<String>,
}

/// What ties a device image to the host code that it came with.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Packing {
    /// The index of the archive's member, since members may share a name.
    pub archive_slot: Option<usize>,
    /// Only a device image has one.
    pub target: Option<ImageTarget>,
}

pub enum Payload {
    Bitcode(Vec<u8>),
    /// Text IR, if it is anything.
    Text(Vec<u8>),
    /// Machine code, or a device image in another form than IR.
    Native(Vec<u8>),
    PassedOver(Gap),
    Unreadable(String),
}

impl Payload {
    pub fn ir(&self) -> Option<&[u8]> {
        if let Self::Bitcode(content) | Self::Text(content) = self { Some(content) } else { None }
    }
}

pub fn stray_file() -> Gap {
    Gap::input("a file of another kind", "it is neither LLVM IR nor an object file")
}

impl Input {
    pub fn parts(&self, child: &Child) -> Vec<Part> {
        let whole = |payload| {
            vec![Part {
                member: None,
                packing: Packing::default(),
                payload,
                may_be_stray: false,
                native_definitions: Vec::new(),
            }]
        };
        let (path, is_in_folder, content) = match &self.content {
            Content::PassedOver(gap) => return whole(Payload::PassedOver(gap.clone())),
            Content::Unreadable(problem) => return whole(Payload::Unreadable(problem.clone())),
            Content::Bytes(bytes) => (Path::new(""), false, bytes.clone()),
            Content::File { path, is_in_folder } => {
                // A disk image is not worth reading to its end.
                let stray_start = is_in_folder
                    .then(|| read_start(path).ok())
                    .flatten()
                    .filter(|start| may_be_stray(path, start));
                if stray_start.as_deref().is_some_and(is_foreign) {
                    return whole(Payload::PassedOver(stray_file()));
                }
                match read_file(path) {
                    Ok(content) => (path.as_path(), *is_in_folder, content),
                    Err(error)
                        if stray_start.is_some() && error.kind() == std::io::ErrorKind::FileTooLarge =>
                    {
                        return whole(Payload::PassedOver(Gap::input(
                            "a file of another kind",
                            format!("it is {error}"),
                        )));
                    }
                    Err(error) => return whole(Payload::Unreadable(error.to_string())),
                }
            }
        };
        if file_kind(&content) != FileKind::Archive {
            let may_be_stray = is_in_folder && may_be_stray(path, &content);
            return unpack(child, None, None, may_be_stray, content);
        }
        let of_member = |(slot, member): (usize, archive::Member)| {
            let may_be_stray = may_be_stray(&member.path, &member.content);
            unpack(child, Some(&member.name), Some(slot), may_be_stray, member.content)
        };
        match archive::members(&content, path) {
            Ok(members) => members.into_iter().enumerate().flat_map(of_member).collect(),
            Err(problem) => whole(Payload::Unreadable(problem)),
        }
    }
}

/// Whether neither its name nor its first bytes show that the file is meant for a compiler.
pub(super) fn may_be_stray(path: &Path, start: &[u8]) -> bool {
    let is_named =
        |extensions: &[&str]| extensions.iter().any(|known| path.extension() == Some(known.as_ref()));
    match file_kind(start) {
        FileKind::Other => !is_named(&["ll", "bc"]),
        // COFF has no real magic number, so LLVM takes an icon for an object.
        FileKind::Native => !start.starts_with(&object::elf::ELFMAG) && !is_named(&["ll", "bc", "o", "obj"]),
        FileKind::Bitcode
        | FileKind::Archive
        | FileKind::OffloadBinary
        | FileKind::OffloadBundle
        | FileKind::FatBinary => false,
    }
}

/// Whether it is neither text nor machine code.
pub(super) fn is_foreign(start: &[u8]) -> bool {
    start.contains(&0)
        && encoding_rs::Encoding::for_bom(start).is_none()
        && object::FileKind::parse(start).is_err()
}

/// The host's code, if the file has any, and then its device images.
fn unpack(
    child: &Child,
    member: Option<&str>,
    archive_slot: Option<usize>,
    may_be_stray: bool,
    content: Vec<u8>,
) -> Vec<Part> {
    let part = |member: Option<String>, target, payload| Part {
        member,
        packing: Packing { archive_slot, target },
        payload,
        may_be_stray,
        native_definitions: Vec::new(),
    };
    child.set_time_limit(super::time_to_read(content.len() as u64));
    let own_name = || member.map(str::to_owned);
    let found = match images::in_file(child.into(), &content) {
        Ok(found) => found,
        Err(problem) => return vec![part(own_name(), None, Payload::Unreadable(problem))],
    };
    let is_only_packaging = matches!(
        file_kind(&content),
        FileKind::OffloadBinary | FileKind::OffloadBundle | FileKind::FatBinary
    );
    let host = (!is_only_packaging).then_some(PackedImage { target: None, content });
    let mut parts = Vec::new();
    for PackedImage { target, content } in host.into_iter().chain(found.images) {
        let name = target.as_ref().map(|target| target.member_of(member)).or_else(own_name);
        let (payloads, mut native_definitions) =
            match target.is_some() && file_kind(&content) != FileKind::Bitcode {
                true => (vec![Payload::Native(content)], Vec::new()),
                false => payloads(content),
            };
        for (index, payload) in payloads.into_iter().enumerate() {
            let member = match (&name, index + 1) {
                _ if index == 0 || payload.ir().is_none() => name.clone(),
                (Some(name), number) => Some(format!("{name}:module {number}")),
                (None, number) => Some(format!("module {number}")),
            };
            parts.push(Part {
                native_definitions: std::mem::take(&mut native_definitions),
                ..part(member, target.clone(), payload)
            });
        }
    }
    parts.extend(found.unread.map(|gap| part(own_name(), None, Payload::PassedOver(gap))));
    parts
}

/// With the definitions of the object that they are embedded in, if they are.
fn payloads(content: Vec<u8>) -> (Vec<Payload>, Vec<String>) {
    let modules = |content| Vec::from_iter(bitcode::modules(content).into_iter().map(Payload::Bitcode));
    let only = match file_kind(&content) {
        FileKind::Bitcode => return (modules(content), Vec::new()),
        FileKind::Native => match native::embedded_bitcode(&content) {
            Some(Ok(bitcode)) => {
                let mut payloads = modules(bitcode);
                if native::source_file_count(&content) > payloads.len() {
                    let gap = Gap::input(
                        "some machine code",
                        "not every file that was linked into this one had bitcode",
                    );
                    payloads.push(Payload::PassedOver(gap));
                }
                return (
                    payloads,
                    native::symbols(&content).map(|symbols| symbols.defined).unwrap_or_default(),
                );
            }
            Some(Err(problem)) => Payload::Unreadable(problem),
            None => Payload::Native(content),
        },
        _ if ptx::is_ptx(&content) => Payload::Native(content),
        // LLVM's parser knows no byte order mark.
        _ => Payload::Text(match encoding_rs::Encoding::for_bom(&content) {
            Some((encoding, _)) => encoding.decode(&content).0.into_owned().into_bytes(),
            None => content,
        }),
    };
    (vec![only], Vec::new())
}
