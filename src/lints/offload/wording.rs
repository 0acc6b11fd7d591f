//! What the offload lints share in putting a finding together.

use crate::facts::offload::host::Host;
use crate::facts::offload::names::POINTER_SUFFIX;
use crate::link::offload::KernelPath;
use crate::model::{Finding, Position, Site};

pub(super) fn at_position(position: Option<&Position>) -> Site {
    Site { position: position.cloned(), ..Site::default() }
}

/// The variable, if the name is that of its pointer; else the name.
pub(super) fn behind_pointer<'a>(name: &'a str, host: Option<&'a Host>) -> &'a str {
    let Some(stripped) = name.strip_suffix(POINTER_SUFFIX) else { return name };
    let known = host.and_then(|host| host.pointers.get(name));
    known.map_or(stripped, |pointer| &pointer.variable)
}

/// Puts the finding where the path ends, and shows the way there.
pub(in crate::lints) fn along(finding: Finding, path: KernelPath) -> Finding {
    path.note().into_iter().fold(finding, Finding::note).at(path.site)
}
