//! LLVM's readers for the files that hold IR.

use std::path::Path;

use super::text::{Bytes, Sink, collect, to_text};

#[repr(u8)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(dead_code, reason = "the shim makes them")]
pub enum FileKind {
    /// Text IR, or nothing that LLVM knows.
    Other,
    Bitcode,
    Archive,
    /// An object file, a shared library or an executable.
    Native,
}

unsafe extern "C" {
    safe fn irlint_file_kind(content: Bytes) -> FileKind;
    safe fn irlint_archive_members(content: Bytes, path: Bytes, out: Sink, error: Sink);
    safe fn irlint_embedded_bitcode(content: Bytes, out: Sink);
}

pub fn file_kind(content: &[u8]) -> FileKind {
    irlint_file_kind(Bytes::of(content))
}

/// The name and the content of each member. A thin archive's members are found from `path`.
pub fn archive_members(content: &[u8], path: &Path) -> Result<Vec<(String, Vec<u8>)>, String> {
    let (mut members, mut name) = (Vec::new(), None);
    let mut receive = |bytes: &[u8]| match name.take() {
        None => name = Some(to_text(bytes).into_owned()),
        Some(name) => members.push((name, bytes.to_vec())),
    };
    let path = Bytes::of(path.as_os_str().as_encoded_bytes());
    let ((), error) =
        collect(|error| irlint_archive_members(Bytes::of(content), path, Sink::new(&mut receive), error));
    if error.is_empty() { Ok(members) } else { Err(error) }
}

/// The bitcode that `-fembed-bitcode` or `-ffat-lto-objects` left in a native object.
pub fn embedded_bitcode(content: &[u8]) -> Option<Vec<u8>> {
    let mut bitcode = None;
    irlint_embedded_bitcode(Bytes::of(content), Sink::new(&mut |bytes| bitcode = Some(bytes.to_vec())));
    bitcode
}
