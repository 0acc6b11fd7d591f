//! The one graph search, for any graph that a function can give the edges of.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Yields each node that the roots reach once, nearest first. A node's edges are followed only when
/// the next node is asked for, so stopping early saves the work.
pub struct Walk<N, F> {
    queue: VecDeque<N>,
    /// For each node found, the one that it was found from.
    parents: FxHashMap<N, Option<N>>,
    last: Option<N>,
    successors: F,
}

pub fn walk<N, F, I>(roots: impl IntoIterator<Item = N>, successors: F) -> Walk<N, F>
where
    N: Copy + Eq + Hash,
    F: FnMut(N) -> I,
    I: IntoIterator<Item = N>,
{
    let mut walk = Walk { queue: VecDeque::new(), parents: FxHashMap::default(), last: None, successors };
    walk.discover(roots, None);
    walk
}

impl<N: Copy + Eq + Hash, F> Walk<N, F> {
    fn discover(&mut self, nodes: impl IntoIterator<Item = N>, parent: Option<N>) {
        for node in nodes {
            if let Entry::Vacant(entry) = self.parents.entry(node) {
                entry.insert(parent);
                self.queue.push_back(node);
            }
        }
    }

    /// A shortest path from a node that has been yielded back to a root, with both ends.
    pub fn path_back_from(&self, node: N) -> impl Iterator<Item = N> {
        std::iter::successors(Some(node), |step| *self.parents.get(step)?)
    }

    /// All that has been found so far, in no order.
    pub fn found(&self) -> impl Iterator<Item = N> {
        self.parents.keys().copied()
    }
}

impl<N: Copy + Eq + Hash, F: FnMut(N) -> I, I: IntoIterator<Item = N>> Iterator for Walk<N, F> {
    type Item = N;

    fn next(&mut self) -> Option<N> {
        if let Some(last) = self.last {
            let successors = (self.successors)(last);
            self.discover(successors, Some(last));
        }
        self.last = self.queue.pop_front();
        self.last
    }
}

#[cfg(test)]
mod tests {
    use petgraph::algo::dijkstra;
    use petgraph::graph::{DiGraph, NodeIndex};
    use proptest::prelude::*;

    use super::walk;

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn it_finds_each_reachable_node_once_by_a_shortest_path(edges in prop::collection::vec((0..9u32, 0..9u32), 1..25)) {
            let (graph, root) = (DiGraph::<(), ()>::from_edges(&edges), NodeIndex::new(0));
            let distances = dijkstra(&graph, root, None, |_| 1);
            let mut search = walk([root], |node| graph.neighbors(node));
            let found: Vec<_> = search.by_ref().collect();
            prop_assert_eq!(found.len(), distances.len());
            for node in found {
                prop_assert_eq!(search.path_back_from(node).count(), distances[&node] + 1);
            }
        }
    }
}
