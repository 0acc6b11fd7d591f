//! The library calls that a module will make, and the library functions that it defines.

mod calls;
mod definitions;
mod demand;
mod graph;
mod names;
mod signature;
mod supply;

use serde::{Deserialize, Serialize};

use crate::subject::{Stage, Subject};
pub use calls::{LibraryCall, Maker};
use calls::{added_calls, from_backend, present_calls};
pub use definitions::Definition;
pub use demand::Demand;
pub use graph::{Calls, Circuit};
pub use names::{forbidding_attribute, is_restricted, library_name};
pub use signature::Signature;
use supply::Supply;
pub use supply::forecast;

#[derive(Default, Serialize, Deserialize)]
pub struct Libcalls {
    pub calls: Vec<LibraryCall>,
    pub definitions: Vec<Definition>,
    /// The part of the call graph that a library function may reach.
    pub graph: Vec<Calls>,
    /// Names in `graph` and `calls` that no other module sees.
    pub local_names: Vec<String>,
    pub wchar_bytes: Option<u64>,
    pub is_final: bool,
    /// Whether it goes through LTO, which drops unused definitions before any pass runs.
    pub is_linked: bool,
}

impl Libcalls {
    pub fn gather(subject: &Subject) -> Self {
        let supply = Supply::new(subject);
        let mut calls: Vec<_> =
            subject.forecast().calls.iter().map(|call| from_backend(&supply, call)).collect();
        calls.extend(present_calls(&supply));
        calls.extend(added_calls(subject));
        let definitions = definitions::gather(subject, &calls);
        let roots: Vec<_> = if subject.setting.demand.symbols.is_empty() {
            definitions.iter().filter_map(|definition| subject.module.function(&definition.body)).collect()
        } else {
            subject.module.functions().filter(|function| function.is_emitted()).collect()
        };
        let (mut graph, mut local_names) = graph::gather(subject.module, roots);
        if let Some(history) = subject.setting.history {
            let added = history.added_calls();
            let circuits = added.iter().filter_map(|call| Some((&call.callee, call.circuit.as_ref()?)));
            for (callee, circuit) in circuits.filter(|(_, circuit)| circuit.is_folded_in(subject.module)) {
                let has_call =
                    |name: &str| added.iter().any(|call| call.callee == *callee && call.caller == name);
                circuit.add_to(&mut graph, &mut local_names, has_call);
            }
        }
        Self {
            calls,
            definitions,
            graph,
            local_names,
            wchar_bytes: subject.module.flag("wchar_size"),
            is_final: subject.is_final(),
            is_linked: Stage::is_for_lto(subject.module),
        }
    }
}
