//! The members of an archive, and of the archives in it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use object::archive::{MAGIC, THIN_MAGIC};
use object::read::archive::ArchiveFile;

use super::file::{display_name, read_file};
use crate::model::origin;

/// How deep archives may nest. A thin archive can name itself.
const DEEPEST: usize = 8;

pub(super) struct Member {
    /// As `inner.a(file.o)` for a member of a member.
    pub name: String,
    /// Its own name.
    pub path: PathBuf,
    pub content: Vec<u8>,
}

/// A thin archive's members are found from `path`.
pub fn members(content: &[u8], path: &Path) -> Result<Vec<Member>, String> {
    members_at(content, path, 1)
}

fn members_at(content: &[u8], path: &Path, depth: usize) -> Result<Vec<Member>, String> {
    if depth > DEEPEST {
        return Err(format!("archives are nested more than {DEEPEST} deep"));
    }
    let damaged = |error| format!("a damaged or truncated archive: {error}");
    let mut members = Vec::new();
    let archive = ArchiveFile::parse(content).map_err(damaged)?;
    for member in archive.members() {
        let member = member.map_err(damaged)?;
        let own = PathBuf::from(OsStr::from_bytes(&member.decoded_name_bytes()));
        let (name, place) = (display_name(&own), path.with_file_name("").join(&own));
        let content = match member.is_thin() {
            // The archive names the file, so it may be a device or a pipe.
            true if !place.is_file() => {
                return Err(format!("{name}: this member of a thin archive is not a file"));
            }
            true => read_file(&place).map_err(|error| format!("{name}: {error}"))?,
            false => member.data(content).map_err(damaged)?.to_vec(),
        };
        if content.starts_with(&MAGIC) || content.starts_with(&THIN_MAGIC) {
            let inner =
                members_at(&content, &place, depth + 1).map_err(|problem| format!("{name}: {problem}"))?;
            members.extend(
                inner.into_iter().map(|inner| Member { name: origin(&name, Some(&inner.name)), ..inner }),
            );
        } else {
            members.push(Member { name, path: own, content });
        }
    }
    // One that ends inside its symbol table would pass for empty.
    if members.is_empty() {
        archive.symbols().map_err(damaged)?;
    }
    Ok(members)
}
