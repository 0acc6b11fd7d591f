//! The library calls that a module will make, and the library functions that it defines.

mod calls;
mod definitions;
mod graph;
mod recorded;
mod signature;

use serde::{Deserialize, Serialize};

use super::Fact;
use crate::analysis::{CallGraph, ModuleContext, Stage};
use crate::backend::CallForecast;
use crate::llvm::Function;
pub use calls::{CallOrigin, LibraryCall};
use calls::{abi_references, added_calls, from_backend, present_calls};
pub use definitions::Definition;
use graph::CallEdges;
pub use recorded::RecordedCalls;
use signature::Signature;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Libcalls {
    pub calls: Vec<LibraryCall>,
    pub definitions: Vec<Definition>,
    /// The part of the call graph that a library function may reach.
    pub graph: Vec<CallEdges>,
    /// Names in `graph` and `calls` that no other module sees.
    pub local_names: Vec<String>,
    pub wchar_bytes: Option<u64>,
    pub is_final: bool,
    /// Whether it goes through LTO, which drops unused definitions before any pass runs.
    pub is_linked: bool,
}

impl Fact for Libcalls {
    fn gather(cx: &ModuleContext) -> Self {
        let mut calls: Vec<_> =
            cx.get::<CallForecast>().calls.iter().map(|call| from_backend(cx, call)).collect();
        calls.extend(present_calls(cx));
        calls.extend(abi_references(cx));
        calls.extend(added_calls(cx));
        let definitions = definitions::gather(cx, &calls);
        let roots: Vec<_> = if cx.build.tracked_symbols.is_empty() {
            definitions.iter().filter_map(|definition| cx.module.function(&definition.body)).collect()
        } else {
            cx.module.functions().filter(|function| function.is_emitted()).collect()
        };
        Self::new(cx, calls, definitions, roots)
    }
}

impl Libcalls {
    /// Adds those of another module of the same object file.
    pub fn absorb(&mut self, other: Self) {
        self.calls.extend(other.calls);
        self.definitions.extend(other.definitions);
        self.graph.extend(other.graph);
        self.local_names.extend(other.local_names);
        self.wchar_bytes = self.wchar_bytes.or(other.wchar_bytes);
    }

    fn new<'m>(
        cx: &ModuleContext<'m>,
        calls: Vec<LibraryCall>,
        definitions: Vec<Definition>,
        roots: Vec<Function<'m>>,
    ) -> Self {
        let (mut graph, mut local_names) = graph::gather(cx, roots);
        if let Some(history) = cx.compilation.history {
            let added = history.added_calls();
            let paths = added.iter().filter_map(|call| Some((&call.callee, call.path.as_ref()?)));
            for (callee, path) in
                paths.filter(|(_, path)| path.is_folded_in(cx.module, cx.get::<CallGraph>()))
            {
                let has_call =
                    |name: &str| added.iter().any(|call| call.callee == *callee && call.caller == name);
                graph::add_path(path, &mut graph, &mut local_names, has_call);
            }
        }
        Self {
            calls,
            definitions,
            graph,
            local_names,
            wchar_bytes: cx.module.flag("wchar_size"),
            is_final: cx.is_final(),
            is_linked: Stage::is_for_lto(cx.module),
        }
    }
}
