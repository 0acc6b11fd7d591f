//! The global variables that the host copies to or from the device.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::calls::{Action, Call, Item};
use crate::analysis::{ModuleContext, walk};
use crate::facts::offload::MapType;
use crate::facts::offload::names::POINTER_SUFFIX;
use crate::llvm::{Global, Opcode, Value};
use crate::model::Site;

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

#[inline(never)]
pub fn read<'m>(cx: &ModuleContext<'m>, calls: &[Call<'m>]) -> Vec<Transfer> {
    let mut written = FxHashMap::default();
    let mut transfer = |call: &Call<'m>, item: &Item<'m>| {
        let base = cx.module.base_and_offset(item.base).0.as_global()?;
        let (variable, flags) = (base.object()?, MapType(item.flags? as i64));
        if !variable.is_variable()
            || variable.is_read_only()
            || item.size == Some(0) && variable.size() == Some(0)
            || variable.name_ends_with(POINTER_SUFFIX)
            || flags.has(MapType::PRIVATE)
        {
            return None;
        }
        let purpose = if flags.has(MapType::PTR_AND_OBJ | MapType::ATTACH) {
            matches!(call.action, Action::Enter | Action::Launch).then_some(Purpose::Attach)?
        } else if call.action == Action::Update
            || (flags.has(MapType::ALWAYS) && flags.has(MapType::TO | MapType::FROM))
        {
            Purpose::Copy
        } else {
            (flags.has(MapType::TO) && *written.entry(variable).or_insert_with(|| is_written(variable)))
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
                && call.callee().is_some_and(|callee| callee.name_starts_with("llvm.mem"))
        }
        None => false,
    };
    let elements =
        |pointer| Value::users(pointer).filter(|&user| opcode(user) == Some(Opcode::LLVMGetElementPtr));
    walk([*variable], elements).any(|pointer| pointer.users().any(|user| writes(user, pointer)))
}
