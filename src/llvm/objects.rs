//! LLVM's readers for device images, and its way of telling files apart.

pub use super::ffi::FileKind;
use super::ffi::{Receiver, TextReceiver, collect};
use super::isolate::ReadPermit;
use crate::model::to_text;

/// For each thing in a container, `N` names and its content.
type Contents<const N: usize> = Result<Vec<([String; N], Vec<u8>)>, String>;

/// Runs a reader that sends the names and then the content, for each thing that it finds.
fn contents<const N: usize>(read: impl FnOnce(TextReceiver, TextReceiver)) -> Contents<N> {
    let (mut contents, mut names) = (Vec::new(), Vec::new());
    let mut receive: &mut dyn FnMut(&[u8]) = &mut |bytes| match std::mem::take(&mut names).try_into() {
        Ok(complete) => contents.push((complete, bytes.to_vec())),
        Err(some) => names = [some, vec![to_text(bytes).into_owned()]].concat(),
    };
    let ((), error) = collect(|error| read(Receiver(&mut receive), error));
    if error.is_empty() { Ok(contents) } else { Err(error) }
}

pub fn file_kind(content: &[u8]) -> FileKind {
    query!(irlint_file_kind(content))
}

/// The triple, the processor and the content of each image.
pub fn offload_binaries(_: ReadPermit, content: &[u8]) -> Contents<2> {
    contents(|out, error| query!(irlint_offload_binaries(content, out, error)))
}

/// The identifier and the content of each entry. None if this LLVM has no reader for bundles: it
/// has one from version 22 on, but a statically linked host leaves it out.
pub fn bundle_entries(_: ReadPermit, content: &[u8]) -> Option<Contents<1>> {
    query!(irlint_has_bundle_reader())
        .then(|| contents(|out, error| query!(irlint_bundle_entries(content, out, error))))
}
