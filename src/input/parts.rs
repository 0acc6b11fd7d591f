//! Takes containers apart. Files are told apart by their content, as LLVM does.

use serde::{Deserialize, Serialize};

use super::images::{self, Image, Label};
use super::{Input, read_file};
use crate::llvm::objects::{FileKind, archive_members, embedded_bitcode, file_kind};

/// One module, or one piece of machine code.
pub struct Part {
    /// Its place in the container.
    pub member: Option<String>,
    pub packing: Packing,
    pub payload: Payload,
}

/// What ties a device image to the host code that it came with.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Packing {
    /// The index of the archive's member, since members may share a name.
    pub archive_slot: Option<usize>,
    /// Only a device image has one.
    pub label: Option<Label>,
}

pub enum Payload {
    Bitcode(Vec<u8>),
    /// Text IR, if it is anything.
    Text(Vec<u8>),
    Native(Vec<u8>),
}

impl Input {
    /// LLVM's readers can abort: call this in a child process.
    pub fn parts(&self) -> Result<Vec<Part>, String> {
        let content = self
            .content
            .clone()
            .map_or_else(|| read_file(&self.path), Ok)
            .map_err(|error| error.to_string())?;
        if file_kind(&content) != FileKind::Archive {
            return unpack(None, None, content);
        }
        let mut parts = Vec::new();
        for (slot, (name, content)) in archive_members(&content, &self.path)?.into_iter().enumerate() {
            if !matches!(file_kind(&content), FileKind::Archive | FileKind::Other) {
                parts.extend(
                    unpack(Some(&name), Some(slot), content)
                        .map_err(|problem| format!("{name}: {problem}"))?,
                );
            }
        }
        Ok(parts)
    }
}

/// The host's code, if the file has any, and then its device images.
fn unpack(member: Option<&str>, archive_slot: Option<usize>, content: Vec<u8>) -> Result<Vec<Part>, String> {
    let images = images::in_file(&content)?;
    let is_only_packaging = matches!(file_kind(&content), FileKind::OffloadBinary | FileKind::OffloadBundle);
    let host = (!is_only_packaging).then_some(Image { label: None, content });
    let part = |Image { label, content }| Part {
        member: label.as_ref().map(|label| label.member_of(member)).or(member.map(str::to_owned)),
        payload: if label.is_some() && file_kind(&content) != FileKind::Bitcode {
            Payload::Native(content)
        } else {
            payload(content)
        },
        packing: Packing { archive_slot, label },
    };
    Ok(host.into_iter().chain(images).map(part).collect())
}

fn payload(content: Vec<u8>) -> Payload {
    match file_kind(&content) {
        FileKind::Bitcode => Payload::Bitcode(content),
        FileKind::Native => embedded_bitcode(&content).map_or(Payload::Native(content), Payload::Bitcode),
        // LLVM's parser knows no byte order mark.
        _ => Payload::Text(match encoding_rs::Encoding::for_bom(&content) {
            Some((encoding, _)) => encoding.decode(&content).0.into_owned().into_bytes(),
            None => content,
        }),
    }
}
