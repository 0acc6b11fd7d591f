//! Reads entry tables and registration calls from IR.

use crate::facts::offload::entry::{Entry, Model, Record, Registrar, Registrations};
use crate::llvm::{Global, Instruction, Module, Value};
use crate::report::Position;

pub fn read(module: Module) -> Registrations {
    let mut registrations = Registrations::default();
    module.variables().filter_map(record).for_each(|record| registrations.add(record));
    for registrar in &Registrar::ALL {
        registrations
            .entries
            .extend(calls_of(module, registrar.function).filter_map(|call| entry(registrar, call)));
    }
    // Clang 15 and 16 make a call of it.
    let called = calls_of(module, "__tgt_register_requires").find_map(|call| call.operand(0)?.as_integer());
    registrations.requires = registrations.requires.or(called);
    registrations
}

pub fn calls_of<'m>(module: Module<'m>, name: &str) -> impl Iterator<Item = Instruction<'m>> + use<'m> {
    module.function(name).into_iter().flat_map(|function| {
        function.users().filter_map(Value::as_instruction).filter(move |call| call.callee() == Some(function))
    })
}

fn record(variable: Global) -> Option<Record> {
    let (model, fields) = (Model::of_section(&variable.section())?, variable.initializer()?);
    let number = |index| fields.element(index)?.as_integer();
    // From LLVM 20 on, a record starts with a reserved number; before, with the address.
    let (model, [address, name, size, flags, data]) = match number(0) {
        Some(_) => (Model::of_record(number(2)?)?, [4, 5, 6, 3, 7]),
        None => (model, [0, 1, 2, 3, 4]),
    };
    Some(Record {
        model,
        name: string(fields.element(name)?)?,
        flags: number(flags)?,
        size: number(size)?,
        data: number(data)?,
        position: position(fields.element(address)?),
    })
}

fn entry(registrar: &Registrar, call: Instruction) -> Option<Entry> {
    const IS_EXTERN: u32 = 4;
    let number = |index| call.operand(index)?.as_integer();
    if registrar.size == Some(IS_EXTERN + 1) && number(IS_EXTERN)? != 0 {
        return None;
    }
    Some(Entry {
        name: string(call.operand(Registrar::NAME)?)?,
        model: registrar.model,
        kind: registrar.kind,
        size: registrar.size.and_then(number),
        position: position(call.operand(Registrar::ADDRESS)?),
    })
}

fn string(pointer: Value) -> Option<String> {
    let text = pointer.strip_casts().as_global()?.initializer()?;
    if text.is_zero() { Some(String::new()) } else { text.as_string().map(Into::into) }
}

/// A pointer or a kernel's handle has no place in the source, but what it points to has.
fn position(address: Value) -> Option<Position> {
    let global = address.strip_casts().as_global()?;
    global.position().or_else(|| global.initializer()?.as_global()?.position())
}
