//! Reads a linker's inputs: the symbol table of bitcode, and the line table of an object file.

use std::ffi::c_void;

use super::ffi::Argument;
use super::ffi::{self, Bytes, PositionSink, RawBitcodeSymbol, SourcePosition, SymbolSink, collect};
use crate::model::{Position, to_text};
use crate::sys::Child;

pub struct BitcodeSymbol {
    pub name: String,
    pub comdat: Option<String>,
    pub common_size: Option<u64>,
    pub is_undefined: bool,
    pub is_weak: bool,
}

#[derive(Clone, Default)]
pub struct BitcodeFile {
    pub source_file: String,
    /// A split LTO unit has both.
    pub has_thin_module: bool,
    pub has_full_module: bool,
}

pub fn bitcode_symbols(_: &Child, content: &[u8]) -> Result<(Vec<BitcodeSymbol>, BitcodeFile), String> {
    unsafe extern "C" fn receive(state: *mut c_void, raw: RawBitcodeSymbol) {
        // SAFETY: `state` is the list below, and the shim lends the names.
        let (symbols, name, comdat) =
            unsafe { (&mut *state.cast::<Vec<BitcodeSymbol>>(), raw.name.get(), raw.comdat.get()) };
        symbols.push(BitcodeSymbol {
            name: to_text(name).into_owned(),
            comdat: (!comdat.is_empty()).then(|| to_text(comdat).into_owned()),
            common_size: raw.isCommon.then_some(raw.commonSize),
            is_undefined: raw.isUndefined,
            is_weak: raw.isWeak,
        });
    }
    let mut symbols: Vec<BitcodeSymbol> = Vec::new();
    let out = SymbolSink { state: (&raw mut symbols).cast(), receive: Some(receive) };
    let (mut has_thin_module, mut has_full_module) = (false, false);
    let (((), source_file), error) = collect(|error| {
        // SAFETY: the content, the results and the receivers outlive the call.
        collect(|source| unsafe {
            ffi::irlint_bitcode_symbols(
                Bytes::of(content),
                out,
                source.into_raw(),
                &mut has_thin_module,
                &mut has_full_module,
                error.into_raw(),
            )
        })
    });
    if error.is_empty() {
        Ok((symbols, BitcodeFile { source_file, has_thin_module, has_full_module }))
    } else {
        Err(error)
    }
}

/// For each section index and offset: its position, then the calls through which it was inlined.
pub fn source_positions(_: &Child, object: &[u8], places: &[[u64; 2]]) -> Vec<Vec<Position>> {
    unsafe extern "C" fn receive(state: *mut c_void, place: usize, position: SourcePosition) {
        // SAFETY: `state` is the list below, and the shim lends the names.
        let (chains, position) = unsafe { (&mut *state.cast::<Vec<Vec<Position>>>(), position.get()) };
        chains[place].extend(position);
    }
    let mut chains: Vec<Vec<Position>> = vec![Vec::new(); places.len()];
    let out = PositionSink { state: (&raw mut chains).cast(), receive: Some(receive) };
    // SAFETY: there are two numbers for each place, and all outlives the call.
    unsafe { ffi::irlint_source_positions(Bytes::of(object), places.as_ptr().cast(), places.len(), out) };
    chains
}
