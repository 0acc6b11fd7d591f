//! Reads entry tables and registration calls from IR.

use crate::facts::offload::entry::{Entry, EntryRecord, OffloadKind, Registrar, Registrations};
use crate::llvm::{Global, Instruction, Module, Value};
use crate::model::Position;

/// With the host's global behind each entry.
pub fn read(module: Module<'_>) -> (Registrations, Vec<Option<Global<'_>>>) {
    let (mut registrations, mut addresses) = (Registrations::default(), Vec::new());
    // An empty array keeps the section from being dropped.
    let is_entry = |variable: &Global| {
        OffloadKind::of_section(&variable.section()).is_some()
            && variable.initializer().and_then(|fields| fields.element(0)).is_some()
    };
    for variable in module.variables().filter(is_entry) {
        match record(variable) {
            Some((record, address)) => {
                registrations.add(record);
                addresses.resize(registrations.entries.len(), global_at(address));
            }
            None => registrations.unread += 1,
        }
    }
    for registrar in Registrar::ALL {
        for call in calls_of(module, registrar.function).filter(|&call| !is_extern(registrar, call)) {
            match entry(registrar, call) {
                Some(entry) => registrations.entries.push(entry),
                None => registrations.unread += 1,
            }
            addresses
                .resize(registrations.entries.len(), call.operand(Registrar::ADDRESS).and_then(global_at));
        }
    }
    // Clang 15 and 16 make a call of it.
    let called = calls_of(module, "__tgt_register_requires").find_map(|call| call.operand(0)?.as_integer());
    registrations.requires = registrations.requires.or(called);
    (registrations, addresses)
}

fn global_at(address: Value<'_>) -> Option<Global<'_>> {
    address.strip_casts().as_global()?.object()
}

pub(super) fn calls_of<'m>(
    module: Module<'m>,
    name: &str,
) -> impl Iterator<Item = Instruction<'m>> + use<'m> {
    module.function(name).into_iter().flat_map(|function| {
        function.users().filter_map(Value::as_instruction).filter(move |call| call.callee() == Some(function))
    })
}

fn record(variable: Global<'_>) -> Option<(EntryRecord, Value<'_>)> {
    let (model, fields) = (OffloadKind::of_section(&variable.section())?, variable.unpadded_initializer()?);
    let number = |index| fields.element(index)?.as_integer();
    // From LLVM 20 on, a record starts with a reserved number; before, with the address.
    let (model, [address, name, size, flags, data]) = match number(0) {
        Some(_) => (OffloadKind::of_record(number(2)?)?, [4, 5, 6, 3, 7]),
        None => (model, [0, 1, 2, 3, 4]),
    };
    let address = fields.element(address)?;
    let record = EntryRecord {
        model,
        name: string(fields.element(name)?)?,
        flags: number(flags)?,
        size: number(size)?,
        data: number(data)?,
        position: position(address),
    };
    Some((record, address))
}

fn is_extern(registrar: &Registrar, call: Instruction) -> bool {
    registrar.extern_flag().and_then(|place| call.operand(place)).is_some_and(|flag| !flag.is_zero())
}

fn entry(registrar: &Registrar, call: Instruction) -> Option<Entry> {
    let number = |index| call.operand(index)?.as_integer();
    Some(Entry {
        name: string(call.operand(Registrar::NAME)?)?,
        model: registrar.model,
        kind: registrar.kind,
        size: registrar.size.and_then(number),
        position: position(call.operand(Registrar::ADDRESS)?),
    })
}

fn string(pointer: Value) -> Option<String> {
    let text = global_at(pointer)?.unpadded_initializer()?;
    if text.is_zero() { Some(String::new()) } else { text.as_string().map(Into::into) }
}

/// A pointer or a kernel's handle has no place in the source, but what it points to has.
fn position(address: Value) -> Option<Position> {
    let global = address.strip_casts().as_global()?;
    global.position().or_else(|| global.initializer()?.as_global()?.position())
}
