//! The library functions that a module defines itself.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{LibraryCall, Signature};
use crate::analysis::ModuleContext;
use crate::analysis::library::{function_definitions, namesake_variables};
use crate::backend::{Backend, Extract, Probe};
use crate::llvm::{Attribute, Function, Global};
use crate::model::Site;

#[derive(Clone, Serialize, Deserialize)]
pub struct Definition {
    pub name: String,
    /// The function behind the name, which may be an alias.
    pub body: String,
    pub site: Site,
    pub is_local: bool,
    /// Whether a backend may emit calls of this name.
    pub is_runtime: bool,
    /// Whether its signature is the one that the optimiser expects of the name.
    pub is_standard: bool,
    /// None for a variable.
    pub signature: Option<Signature>,
    /// Whether its calling convention passes its arguments differently from C's.
    pub has_foreign_convention: bool,
}

pub fn gather<'m>(cx: &ModuleContext<'m>, calls: &[LibraryCall]) -> Vec<Definition> {
    let called: FxHashSet<_> = calls.iter().map(|call| call.symbol.as_str()).collect();
    let describe_variable = |variable: Global<'m>| Definition {
        name: variable.name().into_owned(),
        body: variable.name().into_owned(),
        site: cx.site_of(variable),
        is_local: variable.is_local(),
        is_runtime: true,
        is_standard: false,
        signature: None,
        has_foreign_convention: false,
    };
    let mut definitions: Vec<_> = namesake_variables(cx).map(describe_variable).collect();
    for (global, body) in function_definitions(cx) {
        let (name, is_runtime, library) = (global.name(), global.has_runtime_name(), cx.library());
        if is_runtime
            || global.as_function().map_or_else(|| library.knows_name(&name), |it| library.knows_name_of(it))
            || called.contains(&*name)
            || cx.build.tracked_symbols.contains(&*name)
        {
            definitions.push(Definition {
                body: body.name().into_owned(),
                site: cx.site_of(*body),
                is_local: global.is_local(),
                is_runtime,
                is_standard: global.as_function().is_some_and(|function| library.knows(function)),
                signature: Some(Signature::of(body)),
                has_foreign_convention: is_runtime
                    && (!global.is_local() || called.contains(&*name))
                    && has_foreign_convention(cx, &name, body),
                name: name.into_owned(),
            });
        }
    }
    definitions
}

/// Compiles a call in each convention, and compares the code.
fn has_foreign_convention<'m>(cx: &ModuleContext<'m>, name: &str, body: Function<'m>) -> bool {
    const C: u32 = 0;
    const FAST: u32 = 8;
    // `-mregparm` sets this flag, and the backend's calls follow it; the attribute alone does not.
    if cx.triple().architecture == "i386"
        && body.has_on_parameter(Attribute::InRegister)
        && body.calling_convention() == C
    {
        return cx.module.flag("NumRegisterParameters").is_none_or(|count| count == 0);
    }
    // A compiler's own helpers may have a convention of their own, but never the fast one.
    let convention = body.calling_convention();
    if convention == C || (name.starts_with('_') && convention != FAST) {
        return false;
    }
    let calls = [C, convention].map(|convention| Extract::Probes(vec![Probe::Call(body, convention)]));
    let objects = Backend::of(cx).objects(&calls, "the calling convention of a library function");
    matches!(&objects[..], [Some(usual), Some(own)] if usual.digest != own.digest)
}
