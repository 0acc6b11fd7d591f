//! Which definitions reach the backend. A pipeline's last clean-up drops what nothing uses.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::values::users_and_functions;
use super::{Analysis, ModuleContext, Stage, walk};
use crate::llvm::{Global, Linkage, Value};

/// The answers so far.
struct Liveness;

impl Analysis for Liveness {
    type Output<'m> = RefCell<FxHashMap<Value<'m>, bool>>;

    fn run<'m>(_: &ModuleContext<'m>) -> Self::Output<'m> {
        RefCell::default()
    }
}

pub(super) fn is_discardable(global: Global) -> bool {
    use Linkage::*;
    matches!(global.linkage(), Internal | Private | LinkOnce | AvailableExternally)
}

impl<'m> ModuleContext<'m> {
    /// Whether the backend will emit this definition.
    pub fn is_live(&self, global: Global<'m>) -> bool {
        let is_cleaned_up = matches!(self.compilation.stage, Stage::NearlyFinal | Stage::Provisional);
        if !global.is_emitted() || !is_cleaned_up || !is_discardable(global) {
            return global.is_emitted();
        }
        let known = self.get::<Liveness>();
        let answer = |value: Value<'m>| known.borrow().get(&value).copied();
        let users =
            |value| (answer(value) != Some(false)).then(|| users_and_functions(value)).into_iter().flatten();
        let mut search = walk([*global], users);
        let keeper = search.find(|&value| {
            answer(value) == Some(true) || value.as_global().is_some_and(|user| !is_discardable(user))
        });
        match keeper {
            // Everything on the way is live too, which keeps long chains linear.
            Some(keeper) => {
                known.borrow_mut().extend(search.path_back_from(keeper).map(|value| (value, true)))
            }
            None => known.borrow_mut().extend(search.found().map(|value| (value, false))),
        }
        keeper.is_some()
    }
}
