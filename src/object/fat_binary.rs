//! NVIDIA's fat binaries. The format has no public description, so the tests compare this reader with cuobjdump.
//!
//! A fat binary is a header and a row of entries. Each entry has a header of its own, and then a cubin or
//! PTX, which may be compressed. All numbers are little-endian.

use std::io::Read;

use object::{LittleEndian, ReadRef, U16, U32, U64};

const MAGIC: u32 = 0xba55_ed50;
const HEADER_BYTES: usize = 16;
const ENTRY_HEADER_BYTES: usize = 64;
/// What all the images of one section may expand to.
const MOST_BYTES: u64 = 4 << 30;

const PTX: u16 = 1;
const CUBIN: u16 = 2;

const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ARCHITECTURE_SPECIFIC: u64 = 0x10_0000;
const FAMILY_SPECIFIC: u64 = 0x20_0000;

#[derive(PartialEq, Debug)]
pub struct FatImage {
    /// Where its fat binary starts.
    pub start: usize,
    /// As nvcc names it: `sm_90` for a cubin, `compute_90` for PTX, and `lto_90` for the rest.
    pub processor: String,
    /// Empty unless it is a cubin or PTX.
    pub content: Vec<u8>,
}

struct EntryHeader {
    kind: u16,
    header_bytes: usize,
    /// With the padding after the image.
    payload_bytes: usize,
    compressed_bytes: usize,
    architecture: u32,
    flags: u64,
    expanded_bytes: u64,
}

/// A linker puts the fat binaries of its inputs in a row, with zeros between them.
pub fn images(section: &[u8]) -> Result<Vec<FatImage>, String> {
    let (mut images, mut start, mut bytes_left) = (Vec::new(), 0, MOST_BYTES);
    while let Some(padding) = section[start..].iter().position(|&byte| byte != 0) {
        start += padding;
        let (mut entries, end) = entries_at(section, start)?;
        while !entries.is_empty() {
            let header = EntryHeader::read(entries).ok_or("the header of an image is cut short")?;
            let payload = entries
                .split_off(..header.header_bytes)
                .and_then(|_| entries.split_off(..header.payload_bytes))
                .ok_or("an image is cut short")?;
            bytes_left = bytes_left
                .checked_sub(header.expanded_bytes)
                .ok_or("its images would expand to more than 4 GiB")?;
            images.push(FatImage { start, processor: header.processor(), content: header.expand(payload)? });
        }
        start = end;
    }
    Ok(images)
}

/// The entries of one fat binary, and where they end.
fn entries_at(section: &[u8], start: usize) -> Result<(&[u8], usize), &'static str> {
    let rest = &section[start..];
    if u32_at(rest, 0) != Some(MAGIC) {
        return Err("it does not start with the magic number");
    }
    let range = || {
        let first = usize::from(u16_at(rest, 6)?).max(HEADER_BYTES);
        Some(first..first.checked_add(u64_at(rest, 8)? as usize)?)
    };
    range().and_then(|range| Some((rest.get(range.clone())?, start + range.end))).ok_or("it is cut short")
}

impl EntryHeader {
    fn read(entry: &[u8]) -> Option<Self> {
        Some(Self {
            kind: u16_at(entry, 0)?,
            header_bytes: Some(u32_at(entry, 4)? as usize).filter(|&bytes| bytes >= ENTRY_HEADER_BYTES)?,
            payload_bytes: u64_at(entry, 8)? as usize,
            compressed_bytes: u32_at(entry, 16)? as usize,
            architecture: u32_at(entry, 28)?,
            flags: u64_at(entry, 40)?,
            expanded_bytes: u64_at(entry, 56)?,
        })
    }

    fn processor(&self) -> String {
        let prefix = match self.kind {
            CUBIN => "sm",
            PTX => "compute",
            _ => "lto",
        };
        let suffix = match () {
            () if self.flags & ARCHITECTURE_SPECIFIC != 0 => "a",
            () if self.flags & FAMILY_SPECIFIC != 0 => "f",
            () => "",
        };
        format!("{prefix}_{}{suffix}", self.architecture)
    }

    fn expand(&self, payload: &[u8]) -> Result<Vec<u8>, String> {
        if !matches!(self.kind, CUBIN | PTX) {
            return Ok(Vec::new());
        }
        if self.flags & (LZ4 | ZSTD) == 0 {
            return Ok(payload.to_vec());
        }
        let packed = payload.get(..self.compressed_bytes).ok_or("a compressed image is cut short")?;
        let expanded = match self.flags & LZ4 {
            0 => expand_zstd(packed, self.expanded_bytes),
            _ => expand_lz4(packed, self.expanded_bytes),
        };
        match expanded {
            Ok(content) if content.len() as u64 == self.expanded_bytes => Ok(content),
            Ok(_) => Err("a compressed image does not have the size that its header gives".to_owned()),
            Err(problem) => Err(format!("a compressed image cannot be expanded: {problem}")),
        }
    }
}

fn expand_lz4(packed: &[u8], bytes: u64) -> Result<Vec<u8>, String> {
    // No block grows by more, so a false size cannot make this allocate gigabytes.
    const GREATEST_RATIO: usize = 255;
    let room = (bytes as usize).min(packed.len() * GREATEST_RATIO);
    lz4_flex::block::decompress(packed, room).map_err(|error| error.to_string())
}

fn expand_zstd(packed: &[u8], bytes: u64) -> Result<Vec<u8>, String> {
    let decoder = ruzstd::decoding::StreamingDecoder::new(packed).map_err(|error| error.to_string())?;
    let mut content = Vec::new();
    decoder.take(bytes + 1).read_to_end(&mut content).map_err(|error| error.to_string())?;
    Ok(content)
}

pub(super) fn u16_at(bytes: &[u8], offset: u64) -> Option<u16> {
    Some(bytes.read_at::<U16<LittleEndian>>(offset).ok()?.get(LittleEndian))
}

pub(super) fn u32_at(bytes: &[u8], offset: u64) -> Option<u32> {
    Some(bytes.read_at::<U32<LittleEndian>>(offset).ok()?.get(LittleEndian))
}

fn u64_at(bytes: &[u8], offset: u64) -> Option<u64> {
    Some(bytes.read_at::<U64<LittleEndian>>(offset).ok()?.get(LittleEndian))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// The kind, the architecture, whether it is compressed, and the content.
    type Sample = (u16, u32, bool, Vec<u8>);

    fn pack(samples: &[Sample]) -> Vec<u8> {
        let mut entries = Vec::new();
        for (kind, architecture, is_compressed, content) in samples {
            let payload = if *is_compressed { lz4_flex::block::compress(content) } else { content.clone() };
            let mut header = [0; ENTRY_HEADER_BYTES];
            let mut put =
                |offset: usize, bytes: &[u8]| header[offset..][..bytes.len()].copy_from_slice(bytes);
            put(0, &kind.to_le_bytes());
            put(4, &(ENTRY_HEADER_BYTES as u32).to_le_bytes());
            put(8, &(payload.len() as u64).to_le_bytes());
            put(28, &architecture.to_le_bytes());
            if *is_compressed {
                put(16, &(payload.len() as u32).to_le_bytes());
                put(40, &LZ4.to_le_bytes());
                put(56, &(content.len() as u64).to_le_bytes());
            }
            entries.extend(header.into_iter().chain(payload));
        }
        [&MAGIC.to_le_bytes()[..], &[1, 0, 16, 0], &(entries.len() as u64).to_le_bytes(), &entries].concat()
    }

    fn samples() -> impl Strategy<Value = Vec<Sample>> {
        let content = prop::collection::vec(0..3u8, 1..200);
        prop::collection::vec((PTX..=CUBIN, 50..130u32, any::<bool>(), content), 1..4)
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn images_are_read_back_from_a_row_of_fat_binaries(row in prop::collection::vec((samples(), 0..20usize), 1..4)) {
            let (mut section, mut expected) = (Vec::new(), Vec::new());
            for (samples, padding) in row {
                let start = section.len();
                section.extend(pack(&samples).into_iter().chain(vec![0; padding]));
                expected.extend(samples.into_iter().map(|(kind, number, _, content)| {
                    let processor = format!("{}_{number}", if kind == PTX { "compute" } else { "sm" });
                    FatImage { start, processor, content }
                }));
            }
            prop_assert_eq!(images(&section), Ok(expected));
        }

        #[test]
        fn a_fat_binary_that_is_cut_short_is_refused(samples in samples(), end: prop::sample::Index) {
            let whole = pack(&samples);
            prop_assert!(images(&whole[..1 + end.index(whole.len() - 1)]).is_err());
        }

        #[test]
        fn a_changed_byte_never_adds_an_image(samples in samples(), place: prop::sample::Index, byte: u8) {
            let mut changed = pack(&samples);
            *place.get_mut(&mut changed) = byte;
            prop_assert!(images(&changed).map_or(0, |images| images.len()) <= samples.len());
        }
    }
}
