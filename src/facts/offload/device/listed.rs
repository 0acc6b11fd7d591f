//! What a device module's table tells of the host's entries, for when the host side is not given.
//!
//! The table also lists variables that get no entry: static, hidden and empty ones, and up to
//! clang 18 those that are only declared.

use std::cell::LazyCell;

use serde::{Deserialize, Serialize};

use crate::analysis::watch::Watch;
use crate::facts::offload::names;
use crate::facts::offload::table::{self, Row};
use crate::llvm::{Global, Module};

#[derive(Serialize, Deserialize)]
pub struct Listed {
    pub name: String,
    pub is_kernel: bool,
    pub expectation: Expectation,
    /// The pass that erased, renamed or internalized it.
    pub culprit: Option<String>,
}

/// Whether the host registers it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Expectation {
    Registered,
    /// Unless the source only declares it.
    Likely,
    Unknown,
}

pub fn read(module: Module, history: Option<&Watch>) -> Vec<Listed> {
    let lists_declarations = LazyCell::new(|| lists_declarations(module));
    // C has no variable that an optimiser may drop, and an unoptimised module has lost none.
    let may_have_dropped = LazyCell::new(|| {
        !module.source_file().ends_with(".c") && module.globals().any(Global::is_locally_unnamed)
    });
    let listed = |row| {
        let is_kernel = matches!(row, Row::Kernel(_));
        let (Row::Kernel(name) | Row::Variable(name)) = row;
        let removal = history.and_then(|history| history.removal(&name));
        let internalizer = history.and_then(|history| history.internalizer(&name));
        let expectation = match (module.global(&name), &removal) {
            _ if is_kernel => Expectation::Registered,
            (Some(variable), _)
                if variable.is_declaration() || variable.size() == Some(0) || variable.is_hidden() =>
            {
                Expectation::Unknown
            }
            _ if internalizer.is_some() => Expectation::Registered,
            _ if names::is_local(&name) => Expectation::Unknown,
            (Some(variable), _) if variable.is_local() && is_static(variable) => Expectation::Unknown,
            (None, Some(removal)) if removal.was_local || !removal.was_defined => Expectation::Unknown,
            (None, None) if *lists_declarations && !*may_have_dropped => Expectation::Unknown,
            // A member or an instance of a template is what clang 16 is known to lose.
            (None, None) if *lists_declarations && !name.starts_with("_Z") => Expectation::Likely,
            _ => Expectation::Registered,
        };
        let culprit = history
            .zip(internalizer.or(removal.map(|removal| removal.pass)))
            .map(|(history, pass)| history.name(pass));
        Listed { name, is_kernel, expectation, culprit }
    };
    table::rows(module).map(listed).collect()
}

fn lists_declarations(module: Module) -> bool {
    module.producers().any(|producer| {
        let major = producer
            .split_once("clang version ")
            .and_then(|(_, version)| version.split('.').next()?.parse::<u32>().ok());
        major.is_some_and(|major| major < 19)
    })
}

/// Clang keeps each static variable alive with a pointer to it. A function's own has a dotted name.
fn is_static(variable: Global) -> bool {
    let (module, name) = (variable.module(), variable.name());
    name.contains('.')
        || name.starts_with("_ZZ")
        || [format!("_{name}$ref"), format!(".{name}.ref")]
            .iter()
            .any(|anchor| module.global(anchor).is_some())
}
