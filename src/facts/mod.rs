//! Plain data drawn from a module. Lints about a whole program read only this, so that modules can
//! be loaded in parallel and dropped at once.

mod allowances;
pub mod dropped;
pub mod libcalls;
pub mod offload;
mod program;
mod symbols;

use serde::{Deserialize, Serialize};

use crate::input::{Packing, native};
use crate::llvm::Triple;
use crate::subject::{Stage, Subject};
use allowances::Allowances;
pub use program::{Link, Program};
pub use symbols::Symbols;

/// Where a module came from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Source {
    pub input: String,
    pub member: Option<String>,
    pub packing: Packing,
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
    /// None for machine code of no known target, which only supplies symbols.
    pub platform: Option<Platform>,
    /// See [`Stage::Provisional`].
    pub is_provisional: bool,
    pub symbols: Symbols,
    pub libcalls: libcalls::Libcalls,
    pub offload: offload::Half,
    pub dropped_functions: Vec<dropped::DroppedFunction>,
    pub allowances: Allowances,
    /// What the module's object file leaves undefined, if `--confirm` compiled it.
    pub confirmed_symbols: Option<Vec<String>>,
}

impl Platform {
    fn new(triple: &Triple, is_device: bool) -> Self {
        let (text, family) = (triple.text.clone(), triple.family.to_owned());
        Self { triple: text, family, is_device, lacks_runtime: triple.lacks_runtime() }
    }
}

impl Facts {
    /// The module's facts, then those of any images embedded in it.
    pub fn gather(subject: &Subject, source: Source) -> Vec<Self> {
        let allowances = Allowances::gather(subject.module);
        if subject.setting.options.watch_only {
            return vec![Self { source, allowances, ..Self::default() }];
        }
        let is_device = subject.triple().is_gpu() || subject.module.flag("openmp-device").is_some();
        let embedded = offload::embedded_images(subject.module, &source);
        let own = Self {
            source,
            platform: Some(Platform::new(subject.triple(), is_device)),
            is_provisional: subject.setting.stage == Stage::Provisional,
            symbols: Symbols::gather(subject),
            libcalls: libcalls::Libcalls::gather(subject),
            offload: offload::Half::gather(subject, is_device),
            dropped_functions: dropped::gather(subject),
            allowances,
            confirmed_symbols: subject.confirmation().map(|outcome| outcome.undefined().to_vec()),
        };
        std::iter::once(own).chain(embedded).collect()
    }

    /// An image in a container may be of a kind that cannot be read, such as PTX.
    pub fn of_machine_code(content: &[u8], source: Source) -> Result<Self, String> {
        let label = source.packing.label.as_ref();
        let symbols =
            native::symbols(content).or_else(|problem| label.map(|_| Symbols::default()).ok_or(problem))?;
        let platform = label.map(|label| Platform::new(&Triple::new(&label.triple), true));
        let offload = offload::of_machine_code(content, label);
        Ok(Self { source, platform, symbols, offload, ..Self::default() })
    }
}
