//! The global variables that the host copies to or from the device.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::calls::{Action, Call, Item};
use crate::analysis::{ModuleContext, walk};
use crate::facts::offload::names::POINTER_SUFFIX;
use crate::llvm::{Global, Opcode, Value};
use crate::model::Site;

const TO: u64 = 0x1;
const FROM: u64 = 0x2;
const ALWAYS: u64 = 0x4;
const POINTER_AND_OBJECT: u64 = 0x10;
const PRIVATE: u64 = 0x80;
const ATTACH: u64 = 0x4000;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// `target update`, or `map(always, ...)`.
    Copy,
    /// A plain `map(to: ...)` of a variable that this file writes.
    MapChanged,
    /// It is a pointer, and the device's copy is to point at what is mapped.
    Attach,
}

#[derive(Serialize, Deserialize)]
pub struct Transfer {
    pub variable: String,
    pub is_static: bool,
    pub purpose: Purpose,
    /// The offset just past the last byte, if it is a constant.
    pub end: Option<u64>,
    pub site: Site,
}

pub fn read<'m>(cx: &ModuleContext<'m>, calls: &[Call<'m>]) -> Vec<Transfer> {
    let mut written = FxHashMap::default();
    let mut transfer = |call: &Call<'m>, item: &Item<'m>| {
        let base = cx.module.base_and_offset(item.base).0.as_global()?;
        let (variable, flags) = (base.object()?, item.flags?);
        if !variable.is_variable()
            || variable.is_read_only()
            || item.size == Some(0) && variable.size() == Some(0)
            || variable.name().ends_with(POINTER_SUFFIX)
            || flags & PRIVATE != 0
        {
            return None;
        }
        let purpose = if flags & (POINTER_AND_OBJECT | ATTACH) != 0 {
            matches!(call.action, Action::Enter | Action::Launch).then_some(Purpose::Attach)?
        } else if call.action == Action::Update || (flags & ALWAYS != 0 && flags & (TO | FROM) != 0) {
            Purpose::Copy
        } else {
            (flags & TO != 0 && *written.entry(variable).or_insert_with(|| is_written(variable)))
                .then_some(Purpose::MapChanged)?
        };
        let first =
            item.first.map(|first| cx.module.base_and_offset(first)).filter(|&(start, _)| start == *variable);
        let end = first.and_then(|(_, offset)| item.size?.checked_add_signed(offset));
        let position = call.instruction.position();
        let site = Site {
            position,
            function: call.instruction.function().map(|function| function.name().into_owned()),
            ..Site::default()
        };
        Some(Transfer {
            variable: variable.name().into_owned(),
            is_static: variable.is_local(),
            purpose,
            end,
            site,
        })
    };
    let items = calls.iter().flat_map(|call| call.items.iter().map(move |item| (call, item)));
    items.filter_map(|(call, item)| transfer(call, item)).collect()
}

fn is_written(variable: Global) -> bool {
    let opcode = |user: Value| {
        user.as_instruction().map(|instruction| instruction.opcode()).or_else(|| user.expression())
    };
    let writes = |user: Value, pointer: Value| match user.as_instruction() {
        Some(store) if store.opcode() == Opcode::LLVMStore => store.operand(1) == Some(pointer),
        Some(call) => {
            call.operand(0) == Some(pointer)
                && call.callee().is_some_and(|callee| callee.name().starts_with("llvm.mem"))
        }
        None => false,
    };
    let elements =
        |pointer| Value::users(pointer).filter(|&user| opcode(user) == Some(Opcode::LLVMGetElementPtr));
    walk([*variable], elements).any(|pointer| pointer.users().any(|user| writes(user, pointer)))
}
