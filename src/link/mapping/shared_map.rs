//! A map from small numbers, whose copies share what they have in common.
//!
//! The interpreter looks an object up at nearly every step, copies its state at each branch, and asks at
//! each join how two copies differ. A trie does all three several times faster than a persistent B-tree.

use std::rc::Rc;

use smallvec::SmallVec;

const BITS: u32 = 3;
const WIDTH: usize = 1 << BITS;

#[derive(Clone)]
pub struct SharedMap<V> {
    root: TrieNode<V>,
    /// How many bits of a key the levels below the root take.
    shift: u32,
}

#[derive(Clone)]
enum TrieNode<V> {
    Empty,
    Leaf(Rc<[Option<V>; WIDTH]>),
    Branch(Rc<[TrieNode<V>; WIDTH]>),
}

/// Each is a key, its value in the first map, and its value in the second.
pub type Differences<'m, V> = SmallVec<[(u32, Option<&'m V>, &'m V); 8]>;

fn digit(key: u32, shift: u32) -> usize {
    (key >> shift) as usize % WIDTH
}

impl<V> Default for SharedMap<V> {
    fn default() -> Self {
        Self { root: TrieNode::Empty, shift: 0 }
    }
}

impl<V: Clone + PartialEq> SharedMap<V> {
    fn has_room_for(&self, key: u32) -> bool {
        ((key >> self.shift) as usize) < WIDTH
    }

    pub fn get(&self, key: u32) -> Option<&V> {
        let (mut node, mut shift) = self.has_room_for(key).then_some((&self.root, self.shift))?;
        loop {
            match node {
                TrieNode::Empty => return None,
                TrieNode::Leaf(values) => return values[digit(key, 0)].as_ref(),
                TrieNode::Branch(children) => (node, shift) = (&children[digit(key, shift)], shift - BITS),
            }
        }
    }

    /// The place for the key's value, which this map then shares with no other.
    pub fn slot(&mut self, key: u32) -> &mut Option<V> {
        while !self.has_room_for(key) {
            if !matches!(self.root, TrieNode::Empty) {
                let mut children = [const { TrieNode::Empty }; WIDTH];
                std::mem::swap(&mut children[0], &mut self.root);
                self.root = TrieNode::Branch(Rc::new(children));
            }
            self.shift += BITS;
        }
        let (mut node, mut shift) = (&mut self.root, self.shift);
        loop {
            match node {
                TrieNode::Empty if shift == 0 => *node = TrieNode::Leaf(Rc::new([const { None }; WIDTH])),
                TrieNode::Empty => *node = TrieNode::Branch(Rc::new([const { TrieNode::Empty }; WIDTH])),
                TrieNode::Leaf(values) => return &mut Rc::make_mut(values)[digit(key, 0)],
                TrieNode::Branch(children) => {
                    (node, shift) = (&mut Rc::make_mut(children)[digit(key, shift)], shift - BITS)
                }
            }
        }
    }

    pub fn insert(&mut self, key: u32, value: V) {
        *self.slot(key) = Some(value);
    }

    /// It keeps no empty node, since each join would look through those.
    pub fn remove(&mut self, key: u32) -> Option<V> {
        self.has_room_for(key).then(|| self.root.remove(key, self.shift))?
    }

    /// Each key of the other map that this one lacks, or has with another value, in order.
    pub fn differences<'m>(&'m self, other: &'m Self) -> Differences<'m, V> {
        let (mut own, mut shift, mut found) = (&self.root, self.shift, Differences::new());
        while shift > other.shift {
            (own, shift) = (own.child(0), shift - BITS);
        }
        if !own.is_shared_with(&other.root) {
            own.compare(shift, &other.root, other.shift, 0, &mut found);
        }
        found
    }
}

impl<V: Clone + PartialEq> TrieNode<V> {
    /// An empty node is its own child. This is not for a leaf.
    fn child(&self, digit: usize) -> &Self {
        if let Self::Branch(children) = self { &children[digit] } else { self }
    }

    fn is_shared_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Leaf(own), Self::Leaf(theirs)) => Rc::ptr_eq(own, theirs),
            (Self::Branch(own), Self::Branch(theirs)) => Rc::ptr_eq(own, theirs),
            _ => false,
        }
    }

    fn remove(&mut self, key: u32, shift: u32) -> Option<V> {
        let (removed, is_empty) = match self {
            Self::Empty => return None,
            Self::Leaf(values) => {
                (Rc::make_mut(values)[digit(key, 0)].take(), values.iter().all(Option::is_none))
            }
            Self::Branch(children) => (
                Rc::make_mut(children)[digit(key, shift)].remove(key, shift - BITS),
                children.iter().all(|child| matches!(child, Self::Empty)),
            ),
        };
        if is_empty {
            *self = Self::Empty;
        }
        removed
    }

    /// Both nodes start at the key `first`. The other may be the higher one.
    fn compare<'m>(
        &'m self,
        own_shift: u32,
        other: &'m Self,
        shift: u32,
        first: u32,
        found: &mut Differences<'m, V>,
    ) {
        match (self, other) {
            (_, Self::Empty) => {}
            (_, Self::Leaf(values)) => {
                for (digit, new) in values.iter().enumerate() {
                    let old = if let Self::Leaf(own) = self { own[digit].as_ref() } else { None };
                    if let Some(new) = new.as_ref().filter(|&new| old != Some(new)) {
                        found.push((first + digit as u32, old, new));
                    }
                }
            }
            (_, Self::Branch(children)) => {
                for (digit, child) in children.iter().enumerate().filter(|(_, it)| !matches!(it, Self::Empty))
                {
                    let (own, own_shift) = match (own_shift == shift, digit) {
                        (true, _) => (self.child(digit), shift - BITS),
                        (false, 0) => (self, own_shift),
                        (false, _) => (&Self::Empty, shift - BITS),
                    };
                    if !own.is_shared_with(child) {
                        own.compare(own_shift, child, shift - BITS, first + ((digit as u32) << shift), found);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::SharedMap;

    /// Each sets a key, or removes it.
    fn edits() -> impl Strategy<Value = Vec<(u32, Option<u8>)>> {
        let key = prop_oneof![6 => 0..20u32, 2 => 0..700u32, 1 => any::<u32>()];
        prop::collection::vec((key, prop::option::of(0..3u8)), 0..12)
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn copies_behave_as_separate_maps(shared in edits(), of_first in edits(), of_second in edits()) {
            let edited = |(mut map, mut model): (SharedMap<u8>, BTreeMap<u32, u8>), edits: &[(u32, Option<u8>)]| {
                for &(key, value) in edits {
                    match value {
                        Some(value) => assert_eq!(map.slot(key).replace(value), model.insert(key, value)),
                        None => assert_eq!(map.remove(key), model.remove(&key)),
                    }
                }
                (map, model)
            };
            let start = edited(Default::default(), &shared);
            let (first, second) = (edited(start.clone(), &of_first), edited(start, &of_second));
            for &(key, _) in shared.iter().chain(&of_first).chain(&of_second) {
                prop_assert_eq!((first.0.get(key), second.0.get(key)), (first.1.get(&key), second.1.get(&key)));
            }
            let entries = second.1.iter().map(|(&key, new)| (key, first.1.get(&key), new));
            let expected = Vec::from_iter(entries.filter(|&(_, old, new)| old != Some(new)));
            prop_assert_eq!(first.0.differences(&second.0).into_vec(), expected);
        }
    }
}
