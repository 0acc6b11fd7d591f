//! The names that a module gives to the link, and takes from it.

use serde::{Deserialize, Serialize};

use super::{Fact, Symbols};
use crate::analysis::{ModuleAssembly, ModuleContext};
use crate::backend::WholeModule;
use crate::llvm::Linkage;

impl Fact for Symbols {
    fn gather(cx: &ModuleContext) -> Self {
        let mut symbols = Self::default();
        for global in cx.module.globals().filter(|global| !global.is_local() && !global.is_reserved()) {
            if global.is_emitted() {
                symbols.defined.push(global.link_name());
            } else if global.linkage() != Linkage::ExternalWeak && global.users().next().is_some() {
                symbols.undefined.push(global.link_name());
            }
        }
        // Parsing assembly takes a process, and only a missing library function can depend on it.
        if (cx.build.freestanding || cx.triple().lacks_runtime()) && cx.backend_run().is_none() {
            symbols.defined.extend_from_slice(&cx.get::<ModuleAssembly>().exported);
        }
        symbols
    }
}

/// What the module's object file leaves undefined. Empty unless `--confirm` or the host compiled it.
#[derive(Default, Serialize, Deserialize)]
pub struct ConfirmedSymbols(pub Vec<String>);

impl Fact for ConfirmedSymbols {
    fn gather(cx: &ModuleContext) -> Self {
        if let Some(run) = cx.backend_run() {
            return Self(run.symbols.iter().flat_map(|symbols| &symbols.undefined).cloned().collect());
        }
        let verdict = (cx.build.confirm && cx.is_final()).then(|| cx.get::<WholeModule>().as_ref()).flatten();
        Self(verdict.map(|verdict| verdict.undefined().to_vec()).unwrap_or_default())
    }
}
