//! Reads entry tables and registration calls from machine code.

use object::{File, Object, ObjectSection, ObjectSymbol, SectionKind};
use rustc_hash::FxHashMap;

use crate::facts::offload::entry::{Entry, EntryKind, EntryRecord, OffloadKind, Registrar, Registrations};
use crate::facts::offload::runtime_calls::{EntryAddress, MachineCode};
use crate::object::images::holds_wrappers;
use crate::object::relocations::{self, PointerTable, SymbolUse, name};

pub(super) fn are_present(file: &File) -> bool {
    let tells = |section: &str| OffloadKind::of_section(section).is_some() || holds_wrappers(section);
    file.sections().any(|section| section.name().is_ok_and(tells))
}

/// With the address of each entry, if the code can be followed.
pub fn read(
    file: &File,
    references: &[SymbolUse],
    code: Option<&MachineCode>,
) -> (Registrations, Option<Vec<EntryAddress>>) {
    let (mut registrations, mut addresses) = (Registrations::default(), Vec::new());
    for section in file.sections() {
        let Some(model) = section.name().ok().and_then(OffloadKind::of_section) else { continue };
        let table = PointerTable::new(file, &section);
        // From LLVM 20 on, a record starts with a reserved zero and a version.
        let is_versioned = table.is_null(0) && table.number(8, 2) == Some(1);
        for start in (0..table.size()).step_by(if is_versioned { 56 } else { 32 }) {
            match record(&table, start, model, is_versioned) {
                Some(record) => registrations.add(record),
                // A linker may pad the table.
                None if (start..start + 32).step_by(8).all(|offset| table.is_null(offset)) => {}
                None => registrations.unread += 1,
            }
            let field = start + if is_versioned { 16 } else { 0 };
            let address = code.map(|code| code.address_in_table(section.index(), field));
            addresses.resize(registrations.entries.len(), address.unwrap_or_default());
        }
    }
    let Some(called) = code.and_then(MachineCode::registered) else {
        add_called(file, references, &mut registrations);
        registrations.unread += usize::from(code.is_some() && references.is_empty());
        return (registrations, None);
    };
    for (entry, address) in called {
        registrations.entries.push(entry);
        addresses.push(address);
    }
    (registrations, Some(addresses))
}

fn record(table: &PointerTable, start: usize, model: OffloadKind, is_versioned: bool) -> Option<EntryRecord> {
    let number = |offset, width| table.number(start + offset, width);
    let (model, name, size, flags, data) = match is_versioned {
        true => (OffloadKind::of_record(number(10, 2)?)?, 24, number(32, 8)?, number(12, 4)?, number(40, 8)?),
        false => (model, 8, number(16, 8)?, number(24, 4)?, number(28, 4)?),
    };
    Some(EntryRecord {
        model,
        name: table.string(start + name)?.into_owned(),
        flags,
        size,
        data,
        position: None,
    })
}

/// For code that irlint cannot follow. It refers to each name just before it calls the registrar, and a
/// variable has a shadow of its own name and size.
fn add_called(file: &File, references: &[SymbolUse], registrations: &mut Registrations) {
    let sizes: FxHashMap<_, _> = file.symbols().map(|symbol| (name(&symbol), symbol.size())).collect();
    let is_text = |symbol: &object::Symbol| {
        let section = symbol.section_index().and_then(|index| file.section_by_index(index).ok());
        section.is_some_and(|section| section.kind() == SectionKind::ReadOnlyString)
    };
    let mut last_text = None;
    for reference in references.iter().filter(|reference| reference.in_code) {
        let used = name(&reference.to);
        if is_text(&reference.to) {
            last_text = Some(reference);
        } else if let Some(registrar) = Registrar::ALL.iter().find(|registrar| registrar.function == used) {
            let holder = |reference: &SymbolUse| reference.from.as_ref().map(ObjectSymbol::index);
            let text = last_text.take().filter(|text| holder(text) == holder(reference));
            let Some(name) = text.and_then(|text| relocations::string_at(file, &text.to, text.offset?))
            else {
                registrations.unread += 1;
                continue;
            };
            let shadow = if registrar.kind == EntryKind::Managed {
                format!("{name}.managed")
            } else {
                name.to_string()
            };
            let size = registrar.size.and(sizes.get(shadow.as_str()).copied());
            registrations.entries.push(Entry {
                name: name.into_owned(),
                model: registrar.model,
                kind: registrar.kind,
                size,
                position: None,
            });
        }
    }
}
