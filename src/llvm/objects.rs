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
    /// Device images as the offload driver packs them.
    OffloadBinary,
    /// Device images as the HIP driver packs them.
    OffloadBundle,
}

unsafe extern "C" {
    safe fn irlint_file_kind(content: Bytes) -> FileKind;
    safe fn irlint_archive_members(content: Bytes, path: Bytes, out: Sink, error: Sink);
    safe fn irlint_embedded_bitcode(content: Bytes, out: Sink);
    safe fn irlint_offload_binaries(content: Bytes, out: Sink, error: Sink);
    safe fn irlint_has_bundle_reader() -> bool;
    safe fn irlint_bundle_entries(content: Bytes, out: Sink, error: Sink);
}

type Records<const N: usize> = Result<Vec<([String; N], Vec<u8>)>, String>;

/// Runs a reader that sends `N` names and then the content, for each thing that it finds.
fn records<const N: usize>(read: impl FnOnce(Sink, Sink)) -> Records<N> {
    let (mut records, mut names) = (Vec::new(), Vec::new());
    let mut receive = |bytes: &[u8]| match std::mem::take(&mut names).try_into() {
        Ok(complete) => records.push((complete, bytes.to_vec())),
        Err(some) => names = [some, vec![to_text(bytes).into_owned()]].concat(),
    };
    let ((), error) = collect(|error| read(Sink::new(&mut receive), error));
    if error.is_empty() { Ok(records) } else { Err(error) }
}

pub fn file_kind(content: &[u8]) -> FileKind {
    irlint_file_kind(Bytes::of(content))
}

/// The name and the content of each member. A thin archive's members are found from `path`.
pub fn archive_members(content: &[u8], path: &Path) -> Result<Vec<(String, Vec<u8>)>, String> {
    let path = Bytes::of(path.as_os_str().as_encoded_bytes());
    let members = records(|out, error| irlint_archive_members(Bytes::of(content), path, out, error))?;
    Ok(members.into_iter().map(|([name], content)| (name, content)).collect())
}

/// The triple, the processor and the content of each image.
pub fn offload_binaries(content: &[u8]) -> Records<2> {
    records(|out, error| irlint_offload_binaries(Bytes::of(content), out, error))
}

/// LLVM has one from version 22 on, but a statically linked host leaves it out.
pub fn has_bundle_reader() -> bool {
    irlint_has_bundle_reader()
}

/// The identifier and the content of each entry; none without [`has_bundle_reader`].
pub fn bundle_entries(content: &[u8]) -> Records<1> {
    records(|out, error| irlint_bundle_entries(Bytes::of(content), out, error))
}

/// The bitcode that `-fembed-bitcode` or `-ffat-lto-objects` left in a native object.
pub fn embedded_bitcode(content: &[u8]) -> Option<Vec<u8>> {
    let mut bitcode = None;
    irlint_embedded_bitcode(Bytes::of(content), Sink::new(&mut |bytes| bitcode = Some(bytes.to_vec())));
    bitcode
}
