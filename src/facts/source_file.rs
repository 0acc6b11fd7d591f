//! The name of a module's source file, by which a part of the tree gets its own settings.

use serde::{Deserialize, Serialize};

use super::Fact;
use crate::analysis::ModuleContext;

/// As the compiler was given it. Empty if it is not known.
#[derive(Default, Serialize, Deserialize)]
pub struct SourceFile(pub String);

impl Fact for SourceFile {
    fn gather(cx: &ModuleContext) -> Self {
        Self(cx.module.source_file().into_owned())
    }
}
