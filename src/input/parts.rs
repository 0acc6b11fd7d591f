//! Takes containers apart. Files are told apart by their content, as LLVM does.

use super::{Input, read_file};
use crate::llvm::objects::{FileKind, archive_members, embedded_bitcode, file_kind};

/// One module, or one piece of machine code.
pub struct Part {
    /// Its place in the container.
    pub member: Option<String>,
    pub payload: Payload,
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
            return Ok(vec![Part { member: None, payload: payload(content) }]);
        }
        let members = archive_members(&content, &self.path)?.into_iter();
        let parts = members.map(|(name, content)| Part { member: Some(name), payload: payload(content) });
        Ok(parts.filter(|part| !matches!(part.payload, Payload::Text(_))).collect())
    }
}

fn payload(content: Vec<u8>) -> Payload {
    match file_kind(&content) {
        FileKind::Bitcode => Payload::Bitcode(content),
        FileKind::Native => embedded_bitcode(&content).map_or(Payload::Native(content), Payload::Bitcode),
        // LLVM's parser knows no byte order mark.
        FileKind::Archive | FileKind::Other => {
            Payload::Text(match encoding_rs::Encoding::for_bom(&content) {
                Some((encoding, _)) => encoding.decode(&content).0.into_owned().into_bytes(),
                None => content,
            })
        }
    }
}
