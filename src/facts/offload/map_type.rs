//! The flags that tell the OpenMP runtime what to do with a list item.

/// The runtime's `tgt_map_type`.
#[derive(Clone, Copy)]
pub struct MapType(pub i64);

impl MapType {
    pub const TO: i64 = 0x1;
    pub const FROM: i64 = 0x2;
    pub const ALWAYS: i64 = 0x4;
    pub const DELETE: i64 = 0x8;
    pub const PTR_AND_OBJ: i64 = 0x10;
    pub const RETURN_PARAM: i64 = 0x40;
    pub const PRIVATE: i64 = 0x80;
    pub const LITERAL: i64 = 0x100;
    pub const IMPLICIT: i64 = 0x200;
    pub const PRESENT: i64 = 0x1000;
    pub const OMPX_HOLD: i64 = 0x2000;
    pub const ATTACH: i64 = 0x4000;
    pub const NON_CONTIG: i64 = 0x1000_0000_0000;
    pub const MEMBER_OF: i64 = -1 << 48;

    /// Whether it has any of these bits.
    pub fn has(self, bits: i64) -> bool {
        self.0 & bits != 0
    }
}
