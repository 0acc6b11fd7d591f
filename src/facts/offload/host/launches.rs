//! Where the host launches each kernel, and what can lead there.

use serde::{Deserialize, Serialize};

use super::calls::Call;
use crate::analysis::CallGraph;
use crate::llvm::Function;
use crate::model::Position;

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub kernel: String,
    /// The function that launches it.
    pub function: String,
    /// Whether this file refers to that function.
    pub is_called: bool,
    /// That function and all of this file that lead to it, without the local ones. None if one has
    /// its address taken, so that anything may call it.
    pub entry_points: Option<Vec<String>>,
    pub position: Option<Position>,
}

pub fn read(call: &Call) -> Option<Launch> {
    let function = call.instruction.function()?;
    Some(Launch {
        kernel: call.kernel()?,
        function: function.name().into_owned(),
        is_called: function.users().next().is_some(),
        entry_points: entry_points(function),
        position: call.instruction.position().or_else(|| function.position()),
    })
}

fn entry_points(function: Function) -> Option<Vec<String>> {
    const MOST_CALLS: usize = 100;
    let callers = CallGraph::transitive_callers([function], MOST_CALLS)?;
    Some(
        callers
            .into_iter()
            .filter(|function| !function.is_local())
            .map(|function| function.link_name())
            .collect(),
    )
}
