//! A build names files from its own folders. The user needs them named from the working folder.

use std::path::{Path, PathBuf};

use crate::model::Finding;
use crate::object::display_name;

/// The path through its real folder, without `..`. The file itself may be a link, or be absent.
pub(super) fn resolved(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let through_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    if path.is_dir() { path.canonicalize().ok() } else { through_folder() }.unwrap_or(path)
}

/// Relative if the file is below the working folder, and else absolute.
pub(super) fn shown(path: &Path) -> String {
    let (path, here) = (resolved(path), std::env::current_dir().unwrap_or_default());
    display_name(path.strip_prefix(here).unwrap_or(&path))
}

pub(super) fn relocate(finding: &mut Finding) {
    let here = display_name(&std::env::current_dir().unwrap_or_default());
    let site = &mut finding.site;
    let related = finding.related.iter_mut().map(|related| &mut related.position);
    for position in site.position.iter_mut().chain(&mut site.inlined_at).chain(related) {
        position.file = shown(&position.path());
        position.directory.clone_from(&here);
    }
}
