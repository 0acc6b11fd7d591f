//! Which library symbols a module can count on, and so which calls are worth predicting.

use rustc_hash::FxHashSet;

use crate::analysis::library::{function_definitions, namesake_variables};
use crate::analysis::{CallGraph, ModuleAssembly, ModuleContext};
use crate::llvm::{Function, Linkage, is_runtime_name};

/// Whether a library function may be missing, so that every call matters.
pub fn may_lack_library(cx: &ModuleContext) -> bool {
    (cx.build.freestanding || cx.triple().lacks_runtime()) && cx.is_final()
}

/// Whether neither the module nor `--provides` has the symbol, where that matters.
pub fn may_be_missing(cx: &ModuleContext, symbol: &str) -> bool {
    let in_assembly = || {
        let symbols = cx.get::<ModuleAssembly>();
        symbols.may_define_more || symbols.local.iter().chain(&symbols.exported).any(|name| name == symbol)
    };
    let is_import = |function: Function| function.has_attribute_like("wasm-import-");
    let is_from_linker = cx.build.is_in_lld && symbol == "__dso_handle";
    may_lack_library(cx)
        && !cx.build.provided.has(symbol, cx.triple())
        && !is_defined_here(cx, symbol)
        && !cx.module.function(symbol).is_some_and(is_import)
        && !is_from_linker
        && !in_assembly()
}

pub(super) fn is_defined_here(cx: &ModuleContext, symbol: &str) -> bool {
    cx.module.global(symbol).is_some_and(|global| global.is_emitted() && global.linkage() != Linkage::Private)
}

/// Whether any call that the backend adds could matter.
pub fn calls_matter(cx: &ModuleContext) -> bool {
    !cx.build.bans.is_empty() || CallInterest::of(cx).is_some()
}

/// The calls that are worth predicting.
pub(super) struct CallInterest<'c, 'm> {
    cx: &'c ModuleContext<'m>,
    /// The module's own definitions of runtime functions, and all that they call.
    runtime: FxHashSet<Function<'m>>,
    /// If set, only banned calls are of interest, and each place of one is.
    pub is_for_bans: bool,
}

impl<'c, 'm> CallInterest<'c, 'm> {
    /// None if no call is.
    pub fn of(cx: &'c ModuleContext<'m>) -> Option<Self> {
        let definitions = function_definitions(cx).filter(|(name, _)| name.has_runtime_name());
        let bodies: Vec<_> = definitions.map(|(_, body)| body).collect();
        let matters = may_lack_library(cx)
            || !bodies.is_empty()
            || namesake_variables(cx).next().is_some()
            || !cx.build.tracked_symbols.is_empty();
        matters.then(|| Self {
            cx,
            runtime: cx.get::<CallGraph>().usually_reached(bodies).collect(),
            is_for_bans: false,
        })
    }

    pub fn for_bans(cx: &'c ModuleContext<'m>) -> Self {
        Self { cx, runtime: FxHashSet::default(), is_for_bans: true }
    }

    pub(super) fn covers(&self, function: Function) -> bool {
        !self.is_for_bans || self.cx.build.bans.iter().any(|ban| ban.holds_in(function))
    }

    pub(super) fn wants(&self, symbol: &str) -> bool {
        let cx = self.cx;
        if self.is_for_bans {
            return cx.build.bans.iter().any(|ban| ban.has_symbol(symbol));
        }
        // A module that defines a part of the runtime may call another module's part of it.
        let may_reach_definition = is_defined_here(cx, symbol) || !self.runtime.is_empty();
        may_be_missing(cx, symbol)
            || cx.build.tracked_symbols.contains(symbol)
            || (may_reach_definition && is_runtime_name(symbol))
    }

    /// Whether this function's call of this symbol must be borne out, whatever that costs.
    pub(super) fn must_verify(&self, function: Function<'m>, symbol: &str) -> bool {
        self.is_for_bans
            || self.cx.build.tracked_symbols.contains(symbol)
            || (self.runtime.contains(&function) && is_defined_here(self.cx, symbol))
    }
}
