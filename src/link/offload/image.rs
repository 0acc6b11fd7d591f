//! One device image: the device sides that a link puts together for one processor.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::SideOf;
use super::reach::Users;
use crate::facts::offload::device::{CodeForm, Device, Symbol};
use crate::link::prevailing;

/// A symbol of one of an image's units.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Node {
    /// An index in [`Image::units`].
    pub unit: usize,
    pub symbol: usize,
}

pub struct Image<'a> {
    /// As messages show it: `gfx90a`.
    pub name: String,
    pub units: Vec<SideOf<'a, Device>>,
    /// The hosts whose entries it must satisfy: an index in [`super::OffloadProgram::hosts`], and the
    /// indices in [`Self::units`] of that host's device side. Those are none if the file was
    /// compiled for other processors only.
    pub pairs: Vec<(usize, Vec<usize>)>,
    /// For a finished image that came with its host, the indices of the entries that are looked up in it.
    pub(super) entries: Option<Vec<usize>>,
    /// Whether some files of the device link have code only for other processors, which may be meant.
    pub is_partial: bool,
    by_name: FxHashMap<&'a str, SmallVec<[Node; 1]>>,
    pub(super) users: OnceCell<Users>,
}

impl<'a> Image<'a> {
    pub(super) fn new(name: String, units: Vec<SideOf<'a, Device>>) -> Self {
        let mut by_name: FxHashMap<_, SmallVec<_>> = FxHashMap::default();
        by_name.reserve(units.iter().map(|unit| unit.side.symbols.len()).sum());
        for (unit, device) in units.iter().enumerate() {
            for (symbol, found) in device.side.symbols.iter().enumerate() {
                by_name.entry(found.name.as_str()).or_default().push(Node { unit, symbol });
            }
        }
        Self {
            name,
            units,
            pairs: Vec::new(),
            entries: None,
            is_partial: false,
            by_name,
            users: OnceCell::new(),
        }
    }

    pub fn symbol(&self, node: Node) -> &'a Symbol {
        &self.units[node.unit].side.symbols[node.symbol]
    }

    pub fn nodes(&self) -> impl Iterator<Item = (Node, &'a Symbol)> {
        let of_unit = |(unit, device): (usize, &SideOf<'a, Device>)| {
            device.side.symbols.iter().enumerate().map(move |(symbol, found)| (Node { unit, symbol }, found))
        };
        self.units.iter().enumerate().flat_map(of_unit)
    }

    /// The definitions and the declarations of this name, in the order of their units.
    pub fn named(&self, name: &str) -> &[Node] {
        self.by_name.get(name).map_or(&[], SmallVec::as_slice)
    }

    pub fn named_in(&self, name: &str, unit: usize) -> Option<Node> {
        let nodes = self.named(name);
        nodes.binary_search_by_key(&unit, |node| node.unit).ok().map(|place| nodes[place])
    }

    /// The definitions that other units can refer to.
    pub fn definitions(&self, name: &str) -> impl Iterator<Item = Node> {
        self.named(name)
            .iter()
            .copied()
            .filter(|&node| self.symbol(node).is_defined && !self.symbol(node).is_local())
    }

    /// The definition that the link takes.
    pub fn prevailing(&self, name: &str) -> Option<Node> {
        prevailing(self.definitions(name).map(|node| (node, self.symbol(node).strength())))
    }

    /// The definition that the runtime finds for a host whose own device code is in these units.
    pub fn look_up(&self, name: &str, own_units: &[usize]) -> Option<Node> {
        // Without relocatable device code, each file may define the name. NVIDIA's driver finds local symbols too.
        let is_found = |&node: &Node| {
            let symbol = self.symbol(node);
            symbol.is_defined
                && !symbol.is_weak
                && (!symbol.is_local() || self.units[node.unit].side.is_nvidia())
        };
        own_units
            .iter()
            .filter_map(|&unit| self.named_in(name, unit))
            .find(is_found)
            .or_else(|| self.prevailing(name))
    }

    pub fn has_form(&self, form: CodeForm) -> bool {
        self.units.iter().any(|unit| unit.side.form == form)
    }

    pub fn is_gpu(&self) -> bool {
        self.units[0].side.is_gpu
    }

    /// For each unit whose host side is given, that side's index in [`super::OffloadProgram::hosts`].
    pub fn hosts_of_units(&self) -> FxHashMap<usize, usize> {
        self.pairs.iter().flat_map(|(host, units)| units.iter().map(|&unit| (unit, *host))).collect()
    }
}
