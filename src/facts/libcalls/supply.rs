//! Which library symbols a module can count on, and so which calls are worth predicting.

use super::{definitions, graph};
use crate::backend::{Depth, Forecast, Interest, Survey};
use crate::llvm::{Linkage, is_runtime_name};
use crate::subject::{Stage, Subject};
use rustc_hash::FxHashSet;

pub struct Supply<'a, 'm> {
    pub subject: &'a Subject<'m>,
    /// Whether a library function may be missing, so that every call matters.
    pub is_scarce: bool,
}

impl<'a, 'm> Supply<'a, 'm> {
    pub fn new(subject: &'a Subject<'m>) -> Self {
        let is_scarce =
            (subject.setting.options.freestanding || subject.triple().lacks_runtime()) && subject.is_final();
        Self { subject, is_scarce }
    }

    fn is_defined_here(&self, symbol: &str) -> bool {
        let global = self.subject.module.global(symbol);
        global.is_some_and(|global| global.is_emitted() && global.linkage() != Linkage::Private)
    }

    pub fn may_be_missing(&self, symbol: &str) -> bool {
        let in_assembly = || {
            let symbols = self.subject.assembly_symbols();
            symbols.local.iter().chain(&symbols.exported).any(|name| name == symbol)
        };
        self.is_scarce
            && !self.subject.setting.options.is_provided(symbol)
            && !self.is_defined_here(symbol)
            && !in_assembly()
    }

    fn is_demanded(&self, symbol: &str) -> bool {
        self.subject.setting.demand.symbols.contains(symbol)
    }

    fn is_wanted(&self, symbol: &str) -> bool {
        self.may_be_missing(symbol)
            || self.is_demanded(symbol)
            || (self.is_defined_here(symbol) && is_runtime_name(symbol))
    }
}

pub fn forecast<'m>(subject: &Subject<'m>) -> Forecast<'m> {
    let supply = Supply::new(subject);
    let bodies: Vec<_> = definitions::find(subject)
        .filter(|(name, _)| is_runtime_name(&name.name()))
        .map(|(_, body)| body)
        .collect();
    let depth = Depth {
        calls: supply.is_scarce
            || !bodies.is_empty()
            || definitions::namesakes(subject).next().is_some()
            || !subject.setting.demand.symbols.is_empty(),
        lowering_follows: subject.setting.stage != Stage::Final,
    };
    // A backend with no runtime to call can only reject, and that is for the link to tell.
    if !subject.is_final() && (!depth.calls || subject.triple().lacks_runtime()) {
        return Forecast::default();
    }
    let reached: FxHashSet<_> = graph::reach(bodies).into_iter().map(|(function, _)| function.id()).collect();
    let interest = Interest {
        // A module that defines a part of the runtime may call another module's part of it.
        wanted: &|symbol| {
            depth.calls && (supply.is_wanted(symbol) || (!reached.is_empty() && is_runtime_name(symbol)))
        },
        must_verify: &|function, symbol| {
            supply.is_demanded(symbol) || (reached.contains(&function.id()) && supply.is_defined_here(symbol))
        },
    };
    let survey = Survey::new(&subject.backend, &subject.library, depth);
    Forecast::new(&subject.backend, survey, &|function| subject.is_live(*function), &interest)
}
