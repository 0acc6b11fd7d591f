//! The names that front ends make up, and the programmer's names behind them.

use crate::llvm::demangle;

/// Device code reaches a link variable, or one in unified memory, through a pointer named so.
pub const POINTER_SUFFIX: &str = "_decl_tgt_ref_ptr";
/// What flang gives as the source file of every module.
pub const FLANG_SOURCE_FILE: &str = "FIRModule";
pub(super) const REGION_PREFIX: &str = "__omp_offloading_";

/// The kernel of an OpenMP target region.
#[derive(PartialEq, Debug)]
pub struct Region<'a> {
    /// The same for all regions of one source file: two numbers, as they are in the symbol.
    pub file: &'a str,
    pub parent: &'a str,
    pub line: u64,
}

impl<'a> Region<'a> {
    /// `count` tells regions on one line apart.
    pub fn symbol(device: u64, file: u64, parent: &str, line: u64, count: u64) -> String {
        let count = if count == 0 { String::new() } else { format!("_{count}") };
        format!("{REGION_PREFIX}{device:x}_{file:x}_{parent}_l{line}{count}")
    }

    pub fn parse(symbol: &'a str) -> Option<Self> {
        let rest = symbol.strip_prefix(REGION_PREFIX)?;
        let end_of_file = rest.match_indices('_').nth(1)?.0;
        let (parent, line) = rest[end_of_file + 1..].rsplit_once("_l")?;
        Some(Self { file: &rest[..end_of_file], parent, line: line.split('_').next()?.parse().ok()? })
    }
}

/// The kernel that the host launches by the address of this global.
pub fn kernel_of_handle(handle: &str) -> Option<&str> {
    let name = handle.strip_suffix(".region_id").or_else(|| handle.strip_suffix("$region_id"))?;
    name.get(name.find(REGION_PREFIX)?..)
}

/// The variable behind a pointer. The pointer of a static variable has the file's number in its
/// name, so this asks whether a variable of the full name exists.
pub(super) fn variable_of_pointer(pointer: &str, exists: impl Fn(&str) -> bool) -> Option<&str> {
    let full = pointer.strip_suffix(POINTER_SUFFIX)?;
    let is_file_number =
        |number: &str| !number.is_empty() && number.bytes().all(|digit| digit.is_ascii_hexdigit());
    let short = full
        .rsplit_once('_')
        .filter(|&(short, number)| is_file_number(number) && !exists(full) && exists(short));
    Some(short.map_or(full, |(short, _)| short))
}

/// Whether the name alone shows that no other file can define it.
pub fn is_local(symbol: &str) -> bool {
    let is_in_procedure = symbol.strip_prefix("_Q").is_some_and(|scopes| scopes.contains('F'));
    is_in_procedure || symbol.starts_with("_ZL") || symbol.contains("_GLOBAL__N_")
}

pub fn is_module_variable(symbol: &str) -> bool {
    symbol.starts_with("_QM") && !is_local(symbol)
}

/// The name as the programmer wrote it, between backticks. A target region has none, and is described.
pub fn shown(symbol: &str) -> String {
    match Region::parse(symbol) {
        Some(region) => {
            format!("the target region at line {} of `{}`", region.line, source_name(region.parent))
        }
        None => format!("`{}`", source_name(symbol)),
    }
}

/// For relocatable device code, a compiler makes a static name unique. Clang adds a suffix, and nvcc
/// puts the length and the identifier of its module in front.
pub fn without_file_mark(symbol: &str) -> &str {
    let of_nvcc = symbol.strip_prefix("__nv_static_").and_then(|rest| {
        let (length, rest) = rest.split_once('_')?;
        rest.get(length.parse().ok()?..)?.strip_prefix('_')
    });
    let marks = [".static.", ".intern.", "__static__", "__intern__"];
    of_nvcc.or_else(|| Some(marks.iter().find_map(|mark| symbol.split_once(mark))?.0)).unwrap_or(symbol)
}

pub fn source_name(symbol: &str) -> String {
    let symbol = without_file_mark(symbol);
    match symbol.strip_prefix("_Q") {
        // Flang writes names in lower case, each after a capital that tells what it is.
        Some(scopes) => {
            scopes.split(char::is_uppercase).filter(|name| !name.is_empty()).collect::<Vec<_>>().join("::")
        }
        None => demangle(symbol),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const IDENTIFIER: &str = "(a|_|_l|7|Z|_l3|é){1,5}";

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn a_region_is_read_back_from_its_symbol_and_its_handle(
            device: u32, file: u32, parent in IDENTIFIER, line in 0..100_000u64, count in 0..3u64,
        ) {
            let symbol = Region::symbol(device.into(), file.into(), &parent, line, count);
            let (file, handle) = (format!("{device:x}_{file:x}"), format!(".{symbol}.region_id"));
            prop_assert_eq!(Region::parse(&symbol), Some(Region { file: &file, parent: &parent, line }));
            prop_assert_eq!(kernel_of_handle(&handle), Some(symbol.as_str()));
        }

        #[test]
        fn a_pointer_leads_to_its_variable(variable in IDENTIFIER, file in "(_[0-9a-f]{1,8})?") {
            let pointer = format!("{variable}{file}{POINTER_SUFFIX}");
            prop_assert_eq!(variable_of_pointer(&pointer, |name| name == variable), Some(variable.as_str()));
        }
    }
}
