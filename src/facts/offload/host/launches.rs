//! Where the host launches each kernel, and what can lead there.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::calls::Call;
use crate::llvm::Function;
use crate::report::Position;

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub kernel: String,
    /// The function that launches it.
    pub function: String,
    /// Whether this file refers to that function.
    pub is_called: bool,
    /// That function and all of this file that lead to it, without the local ones. None if one has
    /// its address taken, so that anything may call it.
    pub ways_in: Option<Vec<String>>,
    pub position: Option<Position>,
}

pub fn read(call: &Call) -> Option<Launch> {
    let function = call.instruction.function()?;
    Some(Launch {
        kernel: call.kernel()?,
        function: function.name().into_owned(),
        is_called: function.users().next().is_some(),
        ways_in: ways_in(function),
        position: call.instruction.position().or_else(|| function.position()),
    })
}

fn ways_in(function: Function) -> Option<Vec<String>> {
    const MOST_CALLS: usize = 100;
    let (mut pending, mut seen, mut calls) =
        (vec![function], FxHashSet::from_iter([function]), 0..MOST_CALLS);
    while let Some(callee) = pending.pop() {
        for user in callee.users() {
            calls.next()?;
            let call = user.as_instruction().filter(|call| call.callee() == Some(callee))?;
            pending.extend(call.function().filter(|&caller| seen.insert(caller)));
        }
    }
    Some(
        seen.into_iter()
            .filter(|function| !function.is_local())
            .map(|function| function.link_name())
            .collect(),
    )
}
