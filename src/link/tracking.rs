//! What one module's library functions ask of the others.
//!
//! Predicting calls costs time, so a first look does it only where a symbol may be missing or is
//! defined in the same module. If it shows a definition that calls from elsewhere could break,
//! all modules are examined again.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::walk;
use crate::facts::libcalls::{CallOrigin, Definition};
use crate::facts::{Facts, Libcalls, Need, Symbols};

/// The library functions whose every call must be known. `needs` are the facts that the units have.
pub fn symbols_to_track(units: &[&Facts], needs: &[Need]) -> FxHashSet<String> {
    let mut symbols = FxHashSet::default();
    if units.len() < 2 || !needs.contains(&Need::of::<Libcalls>()) {
        return symbols;
    }
    let calls = units.iter().flat_map(|facts| &facts.get::<Libcalls>().calls);
    let added: FxHashSet<_> =
        calls.filter(|call| call.origin == CallOrigin::Pass).map(|call| &call.symbol).collect();
    let defined: FxHashSet<_> = units.iter().flat_map(|facts| &facts.get::<Symbols>().defined).collect();
    for libcalls in units.iter().map(|facts| facts.get::<Libcalls>()) {
        let leaves = leaving_functions(libcalls, &defined);
        let is_fragile = |definition: &&Definition| {
            let is_odd =
                definition.is_runtime && (!definition.is_standard || definition.has_foreign_convention);
            let may_be_emitted = definition.is_runtime || added.contains(&definition.name);
            !definition.is_local && (is_odd || (may_be_emitted && leaves.contains(&definition.body)))
        };
        symbols
            .extend(libcalls.definitions.iter().filter(is_fragile).map(|definition| definition.name.clone()));
    }
    symbols
}

/// The functions of a module's graph from which some path may lead into another of the modules.
fn leaving_functions<'a>(libcalls: &'a Libcalls, defined: &FxHashSet<&String>) -> FxHashSet<&'a String> {
    let own: FxHashSet<_> = libcalls.graph.iter().map(|calls| &calls.caller).collect();
    let written =
        libcalls.graph.iter().flat_map(|calls| calls.callees.iter().map(|callee| (&calls.caller, callee)));
    let made = libcalls.calls.iter().filter_map(|call| Some((call.site.function.as_ref()?, &call.symbol)));
    let (mut callers, mut leaving): (FxHashMap<_, Vec<_>>, _) = (FxHashMap::default(), Vec::new());
    for (caller, callee) in written.chain(made) {
        callers.entry(callee).or_default().push(caller);
        leaving.extend((!own.contains(callee) && defined.contains(callee)).then_some(caller));
    }
    walk(leaving, |function| callers.get(function).into_iter().flatten().copied()).collect()
}
