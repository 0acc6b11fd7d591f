//! The names that a module gives to the link, and takes from it.

use serde::{Deserialize, Serialize};

use crate::llvm::Linkage;
use crate::subject::Subject;

#[derive(Default, Serialize, Deserialize)]
pub struct Symbols {
    pub defined: Vec<String>,
    /// Those that the link must supply: weak references are left out.
    pub undefined: Vec<String>,
    /// Whether they are those of a shared library or an executable.
    pub is_shared: bool,
}

impl Symbols {
    pub fn gather(subject: &Subject) -> Self {
        let mut symbols = Self::default();
        for global in subject.module.globals().filter(|global| !global.is_local() && !global.is_reserved()) {
            if global.is_emitted() {
                symbols.defined.push(global.link_name());
            } else if global.linkage() != Linkage::ExternalWeak && global.users().next().is_some() {
                symbols.undefined.push(global.link_name());
            }
        }
        // Parsing assembly takes a process, and only a missing library function can depend on it.
        if subject.setting.options.freestanding || subject.triple().lacks_runtime() {
            symbols.defined.extend_from_slice(&subject.assembly_symbols().exported);
        }
        symbols
    }
}
