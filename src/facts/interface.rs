//! What a module takes for granted about other files' symbols, and what its own are like.

use super::Fact;
use crate::analysis::ModuleContext;
use crate::analysis::abi::{Interface, InterfaceScope};

impl Fact for Interface {
    fn gather(cx: &ModuleContext) -> Self {
        // In lld the modules are gathered before LTO's passes, which hide what disagrees.
        if cx.build.is_in_lld {
            return Self::default();
        }
        let scope = if cx.build.is_one_module { InterfaceScope::Inner } else { InterfaceScope::Both };
        Self::of(cx, scope, cx.compilation.history.map(|history| history.mismatched_calls()))
    }
}
