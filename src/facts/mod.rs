//! Plain data drawn from a module. Lints about a whole program read only this, so that modules can
//! be loaded in parallel and dropped at once.

mod allowances;
pub mod dropped;
pub mod libcalls;
mod program;
mod symbols;

use serde::{Deserialize, Serialize};

use crate::subject::Subject;
use allowances::Allowances;
pub use program::{Link, Program};
pub use symbols::Symbols;

/// Where a module came from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Source {
    pub input: String,
    pub member: Option<String>,
}

/// Modules of one platform are linked with each other.
#[derive(Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Platform {
    pub triple: String,
    pub family: String,
    pub is_device: bool,
    pub lacks_runtime: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Facts {
    pub source: Source,
    /// None for machine code, which only supplies symbols.
    pub platform: Option<Platform>,
    pub symbols: Symbols,
    pub libcalls: libcalls::Libcalls,
    pub dropped_functions: Vec<dropped::DroppedFunction>,
    pub allowances: Allowances,
    /// What the module's object file leaves undefined, if `--confirm` compiled it.
    pub confirmed_symbols: Option<Vec<String>>,
}

impl Facts {
    /// The module's facts, then those of any images embedded in it.
    pub fn gather(subject: &Subject, source: Source) -> Vec<Self> {
        let triple = subject.triple();
        let platform = Platform {
            triple: triple.text.clone(),
            family: triple.family.to_owned(),
            is_device: triple.is_gpu() || subject.module.flag("openmp-device").is_some(),
            lacks_runtime: triple.lacks_runtime(),
        };
        vec![Self {
            source,
            platform: Some(platform),
            symbols: Symbols::gather(subject),
            libcalls: libcalls::Libcalls::gather(subject),
            dropped_functions: dropped::gather(subject),
            allowances: Allowances::gather(subject.module),
            confirmed_symbols: subject.confirmation().map(|outcome| outcome.undefined().to_vec()),
        }]
    }
}
