//! Finds undefined behaviour that is certain once its code is reached.
//!
//! Passes copy code onto paths that never run, and make undefined code there as a matter of course. So
//! the whole of a function is judged only as its front end wrote it. Of optimised code, and of code that
//! is undefined only for some caller's values, only the part that runs on every call is judged.

mod arithmetic;
mod callees;
mod calls;
mod endings;
mod fault;
mod frame;
mod known;
mod loops;
mod memory;
mod null_checks;
mod outline;
mod scan;
mod unset;
mod values;

use super::{ModuleContext, looks_optimised};
use crate::model::Gap;
pub use callees::Callees;
pub use fault::{Evidence, Fault, FaultKind, Oddity, Suspect, Trace, UndefinedUse};
pub use scan::scan;

/// What to look for. Correct code has many oddities, and describing them takes time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum UbScope {
    Nothing,
    Faults,
    AlsoOddities,
}

/// Those that the watch saw before the first pass, and those that the module has now.
pub fn faults(cx: &ModuleContext, scope: UbScope) -> Vec<Fault> {
    let watched = cx.compilation.history.and_then(|history| history.faults(cx));
    let is_optimised = watched.is_some() || looks_optimised(cx.module);
    let suspects = scan(cx, scope, is_optimised).suspects.into_iter();
    let (unsettled, present): (Vec<_>, Vec<_>) =
        suspects.map(|suspect| suspect.describe(cx)).partition(|fault| fault.kind.needs_pass());
    let Some(mut faults) = watched else {
        for fault in unsettled.into_iter().filter(|fault| fault.kind.is_fault()) {
            let gap = Gap::input("whether the optimiser deletes a test or a loop", "no pipeline was run");
            cx.gap(gap.cure("give the command `-O2`, or load the plugin into the compile").at(fault.site));
        }
        return present;
    };
    let is_new = |fault: &Fault| !faults.iter().any(|known| known.may_have_led_to(fault));
    let new: Vec<_> = present.into_iter().filter(is_new).collect();
    faults.extend(new);
    faults
}
