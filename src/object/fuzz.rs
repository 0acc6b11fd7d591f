//! What the fuzzers in `fuzz/` reach of this layer.

use super::{archive, bitcode, fat_binary, native, provides};

pub fn symbol_list(content: &[u8]) {
    provides::parse_text(content);
}

pub fn containers(content: &[u8]) {
    bitcode::modules(content.to_vec());
    fat_binary::images(content).ok();
    native::symbols(content).ok();
    native::embedded_bitcode(content);
    // A thin archive names other files.
    if !content.windows(7).any(|bytes| bytes == b"!<thin>") {
        archive::members(content, "".as_ref()).ok();
    }
}
