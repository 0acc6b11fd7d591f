//! Reads from an object's relocations which of its probes needs which symbol.

use object::{BinaryFormat, Object, ObjectSection, ObjectSymbol, RelocationTarget, SymbolKind};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::model::to_text;

/// For each undefined symbol that only the code of probes refers to, those probes by their order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct ProbeReferences(FxHashMap<String, Vec<usize>>);

impl ProbeReferences {
    /// Empty unless the object is ELF and defines all `count` probes.
    pub fn read(object: &[u8], count: usize) -> Self {
        let file = object::File::parse(object).ok().filter(|file| file.format() == BinaryFormat::Elf);
        file.and_then(|file| by_symbol(&file, count)).map(Self).unwrap_or_default()
    }

    /// What each of `count` probes needs of these symbols, if all of them are accounted for.
    pub(super) fn share_out(&self, symbols: &[String], count: usize) -> Option<Vec<Vec<String>>> {
        let mut shares = vec![Vec::new(); count];
        for symbol in symbols {
            self.0.get(symbol)?.iter().for_each(|&probe| shares[probe].push(symbol.clone()));
        }
        Some(shares)
    }
}

fn by_symbol(file: &object::File, count: usize) -> Option<FxHashMap<String, Vec<usize>>> {
    // The number in a probe's name grows with each probe. The lowest bit of an address may mean Thumb.
    let mut probes: Vec<_> = file
        .symbols()
        .filter(|symbol| symbol.kind() == SymbolKind::Text)
        .filter_map(|symbol| {
            let number: usize = symbol.name().ok()?.strip_prefix("irlint_probe_")?.parse().ok()?;
            let start = symbol.address() & !1;
            Some((number, symbol.section_index()?, start..start + symbol.size()))
        })
        .collect();
    probes.sort_by_key(|(number, ..)| *number);
    if probes.len() != count {
        return None;
    }
    let mut users: FxHashMap<String, Option<Vec<usize>>> = FxHashMap::default();
    for section in file.sections() {
        for (offset, relocation) in section.relocations() {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let Some(symbol) = file.symbol_by_index(index).ok().filter(ObjectSymbol::is_undefined) else {
                continue;
            };
            let user =
                probes.iter().position(|(_, home, code)| *home == section.index() && code.contains(&offset));
            let known =
                users.entry(to_text(symbol.name_bytes().ok()?).into_owned()).or_insert(Some(Vec::new()));
            match (user, known.as_mut()) {
                (Some(user), Some(probes)) if !probes.contains(&user) => probes.push(user),
                (Some(_), _) => {}
                (None, _) => *known = None,
            }
        }
    }
    Some(users.into_iter().filter_map(|(symbol, probes)| Some((symbol, probes?))).collect())
}
