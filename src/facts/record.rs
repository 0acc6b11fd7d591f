//! The facts that a wrapped compile leaves in its object file, for the link. They go wherever the
//! object goes: into an archive, a cache or a partial link, which puts several records in a row.
//!
//! A record is [`MAGIC`], the version and the size of its body in 32 bits each, the body's XXH3 in 64
//! bits, all little-endian, and then the body in postcard. Postcard does not describe its fields, so
//! a change to any type in [`Record`] needs a new version, and a reader for the old one.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::libcalls::RecordedCalls;
use super::offload::{HostRegions, RuntimeCalls};
use super::{Allowances, Fact, HostCode, Interface, NamedSections, Side, SourceFile, offload};
use crate::analysis::ModuleContext;
use crate::analysis::abi::InterfaceScope;
use crate::object::sections;

/// Linux's linker scripts, which reject a section that they do not know, drop those with this prefix.
const SECTION: &str = ".discard.irlint";
const MAGIC: &[u8; 8] = b"irlint\0\0";
/// Version 2 added the interface, version 3 the host's code, and version 4 the runtime's calls and the regions.
/// Version 5 added lists as operands of the host's code.
const VERSION: u32 = 5;

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub triple: String,
    pub source_file: SourceFile,
    pub allowances: Allowances,
    pub calls: RecordedCalls,
    pub sections: NamedSections,
    pub side: Side,
    /// This and the rest are stored after the others, so that one reader serves all versions.
    #[serde(skip)]
    pub interface: Option<Interface>,
    #[serde(skip)]
    pub host_code: HostCode,
    #[serde(skip)]
    pub runtime_calls: Option<RuntimeCalls>,
    #[serde(skip)]
    pub regions: HostRegions,
}

/// Does nothing for code that no ELF linker of a host gets.
pub fn embed(cx: &ModuleContext) {
    if cx.triple().format != "elf" || cx.triple().lacks_runtime() || offload::is_device(cx) {
        return;
    }
    let record = Record {
        triple: cx.triple().text.clone(),
        source_file: SourceFile::gather(cx),
        allowances: Allowances::gather(cx),
        calls: RecordedCalls::gather(cx),
        sections: NamedSections::gather(cx),
        side: Side::gather(cx),
        interface: Some(Interface::of(cx, InterfaceScope::Outer, None)),
        host_code: HostCode::gather(cx),
        runtime_calls: Some(RuntimeCalls::gather(cx)),
        regions: HostRegions::gather(cx),
    };
    cx.module.embed_excluded(SECTION, &encode(&record));
}

/// Those in an object file. The error says why they cannot be used.
pub fn read(object: &[u8]) -> Result<Vec<Record>, String> {
    let mut records = Vec::new();
    for mut rest in sections::contents(object, SECTION) {
        while !rest.is_empty() {
            records.push(decode(&mut rest)?);
        }
    }
    Ok(records)
}

fn encode(record: &Record) -> Vec<u8> {
    let body = postcard::to_stdvec(&(
        record,
        &record.interface,
        &record.host_code,
        &record.runtime_calls,
        &record.regions,
    ))
    .expect("postcard takes every fact");
    let size = u32::try_from(body.len()).expect("a module's facts are smaller than 4 GiB");
    [MAGIC, &VERSION.to_le_bytes()[..], &size.to_le_bytes(), &xxh3_64(&body).to_le_bytes(), &body].concat()
}

fn decode(bytes: &mut &[u8]) -> Result<Record, String> {
    const DAMAGED: &str = "the facts that irlint left in it are damaged";
    fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N], &'static str> {
        bytes.split_off(..N).and_then(|taken| taken.try_into().ok()).ok_or(DAMAGED)
    }
    if take(bytes)? != *MAGIC {
        return Err(DAMAGED.to_owned());
    }
    let version = u32::from_le_bytes(take(bytes)?);
    if !(1..=VERSION).contains(&version) {
        return Err(format!(
            "its facts have version {version}, and this irlint reads up to version {VERSION}"
        ));
    }
    let (size, checksum) = (u32::from_le_bytes(take(bytes)?), u64::from_le_bytes(take(bytes)?));
    let body = bytes.split_off(..size as usize).filter(|body| xxh3_64(body) == checksum).ok_or(DAMAGED)?;
    let (mut record, mut rest): (Record, _) = postcard::take_from_bytes(body).map_err(|_| DAMAGED)?;
    if version > 1 {
        (record.interface, rest) = postcard::take_from_bytes(rest).map_err(|_| DAMAGED)?;
    }
    if version > 2 {
        (record.host_code, rest) = postcard::take_from_bytes(rest).map_err(|_| DAMAGED)?;
    }
    if version > 3 {
        ((record.runtime_calls, record.regions), rest) =
            postcard::take_from_bytes(rest).map_err(|_| DAMAGED)?;
    }
    rest.is_empty().then_some(record).ok_or_else(|| DAMAGED.to_owned())
}
