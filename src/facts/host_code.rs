//! What the host side of an offload file does with memory, for following its mappings.

use super::Fact;
use crate::analysis::ModuleContext;
use crate::analysis::host_code::HostCode;

impl Fact for HostCode {
    fn gather(cx: &ModuleContext) -> Self {
        let before_passes = cx.compilation.history.and_then(|history| history.host_code());
        before_passes.unwrap_or_else(|| Self::of(cx.module))
    }
}
