//! Solves forward data-flow problems on a [`Cfg`].

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::Cfg;
use crate::llvm::Block;

/// What is known at a point. A chain of joins must come to an end.
pub trait Lattice: Clone {
    /// Adds what holds on another path, and says whether that changed anything.
    fn join(&mut self, other: &Self) -> bool;
}

/// True if it holds on some path.
impl Lattice for bool {
    fn join(&mut self, other: &Self) -> bool {
        let changes = *other && !*self;
        *self |= other;
        changes
    }
}

/// The state on entry to each block that `start` reaches. `transfer` gives the state at a block's
/// end, or None if nothing flows on from it.
pub fn forward<'m, S: Lattice>(
    cfg: &Cfg<'m>,
    start: Block<'m>,
    initial: S,
    mut transfer: impl FnMut(Block<'m>, &S) -> Option<S>,
) -> FxHashMap<Block<'m>, S> {
    let mut states = FxHashMap::from_iter([(start, initial)]);
    let mut worklist = VecDeque::from([start]);
    while let Some(block) = worklist.pop_front() {
        let Some(at_end) = transfer(block, &states[&block]) else { continue };
        for next in cfg.successors(block) {
            let has_changed = match states.get_mut(&next) {
                Some(state) => state.join(&at_end),
                None => states.insert(next, at_end.clone()).is_none(),
            };
            worklist.extend(has_changed.then_some(next));
        }
    }
    states
}
