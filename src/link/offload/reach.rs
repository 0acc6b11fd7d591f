//! Which kernels come to a symbol, and by which calls.

use rustc_hash::FxHashMap;

use super::{Image, Node};
use crate::analysis::walk;
use crate::facts::offload::device::{Certainty, DeviceMemory, Reference, Symbol, SymbolKind};
use crate::facts::offload::names::shown;
use crate::model::Site;

/// For each symbol, its users, each with the index of the reference among its own.
pub(super) type Users = FxHashMap<Node, Vec<(Node, usize)>>;

/// From a kernel to the function that uses a symbol.
pub struct KernelPath {
    pub kernel: String,
    /// The unit of the last function, as an index in [`Image::units`].
    pub unit: usize,
    pub site: Site,
    steps: Vec<String>,
}

impl KernelPath {
    /// A note that gives the calls, if there are any.
    pub fn note(&self) -> Option<String> {
        (self.steps.len() > 1).then(|| format!("call path: {}", self.steps.join(" -> ")))
    }
}

impl Image<'_> {
    /// All that share a name are one symbol after the link, unless they are local.
    fn linked(&self, node: Node) -> Node {
        let symbol = self.symbol(node);
        let is_shared = |&&other: &&Node| !self.symbol(other).is_local();
        if symbol.is_local() {
            node
        } else {
            *self.named(&symbol.name).iter().find(is_shared).unwrap_or(&node)
        }
    }

    fn references(&self, node: Node) -> &[Reference] {
        self.units[node.unit].side.references(node.symbol)
    }

    fn users(&self, node: Node) -> &[(Node, usize)] {
        let all = || {
            let mut users = Users::default();
            for (user, _) in self.nodes() {
                for (index, reference) in self.references(user).iter().enumerate() {
                    users
                        .entry(self.linked(Node { symbol: reference.to, ..user }))
                        .or_default()
                        .push((user, index));
                }
            }
            users
        };
        self.users.get_or_init(all).get(&self.linked(node)).map_or(&[], Vec::as_slice)
    }

    fn site(&self, (user, reference): (Node, usize)) -> Site {
        let symbol = self.symbol(user);
        let position = self.references(user)[reference].position.clone().or_else(|| symbol.position.clone());
        Site { position, function: symbol.is_code().then(|| symbol.name.clone()), ..Site::default() }
    }

    /// The unit and the site of one use of the symbol, by a user that `counts`.
    pub fn use_by(&self, node: Node, counts: impl Fn(&Symbol) -> bool) -> Option<(usize, Site)> {
        let found = self.users(node).iter().find(|(user, _)| counts(self.symbol(*user)))?;
        Some((found.0.unit, self.site(*found)))
    }

    pub fn use_in_code(&self, node: Node) -> Option<(usize, Site)> {
        self.use_by(node, Symbol::is_code)
    }

    /// The shortest path to the symbol from a kernel that `accepts`. No reference on it is less
    /// certain than `least`.
    pub fn path_to(
        &self,
        node: Node,
        least: Certainty,
        accepts: impl Fn(&str) -> bool,
    ) -> Option<KernelPath> {
        let target = self.linked(node);
        // Whether this use of `used` is certain enough. To take the address of the target is to use it.
        let counts = |used: Node, &(user, index): &(Node, usize)| {
            let at_least = if used == target { Certainty::Possible } else { Certainty::AddressOnly };
            self.references(user)[index].certainty.max(at_least) >= least
        };
        let uses_of = |used: Node| self.users(used).iter().filter(move |found| counts(used, found));
        let mut search = walk([target], |used| uses_of(used).map(|&(user, _)| self.linked(user)));
        let is_kernel = |node: Node| {
            let symbol = self.symbol(node);
            // A unit that only declares a symbol may not know its kind.
            let definition = if symbol.is_local() { None } else { self.prevailing(&symbol.name) };
            self.symbol(definition.unwrap_or(node)).kind == SymbolKind::Kernel && accepts(&symbol.name)
        };
        let kernel = search.find(|&node| node != target && is_kernel(node))?;
        let nodes: Vec<_> = search.path_back_from(kernel).collect();
        let use_between =
            |pair: &[Node]| uses_of(pair[1]).find(|(user, _)| self.linked(*user) == pair[0]).copied();
        self.path(&nodes.windows(2).filter_map(use_between).collect::<Vec<_>>())
    }

    fn path(&self, uses: &[(Node, usize)]) -> Option<KernelPath> {
        const SHOWN_AT_EACH_END: usize = 4;
        let last = *uses.iter().rfind(|(user, _)| self.symbol(*user).is_code())?;
        // The programmer wrote no call of an outlined body, nor of the copy that `-g` adds.
        let is_made_up = |name: &&str| {
            name.contains("omp_outlined") || name.contains("_debug__") || name.contains("..omp_par")
        };
        let names: Vec<_> = uses
            .iter()
            .map(|(user, _)| self.symbol(*user).name.as_str())
            .filter(|name| !is_made_up(name))
            .collect();
        let hidden = SHOWN_AT_EACH_END..names.len().saturating_sub(SHOWN_AT_EACH_END);
        let step = |(place, name): (usize, &&str)| match hidden.contains(&place) {
            true => (place == hidden.start).then(|| format!("({} more)", hidden.len())),
            false => Some(shown(name)),
        };
        let steps = names.iter().enumerate().filter_map(step).collect();
        Some(KernelPath {
            kernel: self.symbol(uses.first()?.0).name.clone(),
            unit: last.0.unit,
            site: self.site(last),
            steps,
        })
    }
}

impl<'a> Image<'a> {
    /// The static shared variables of a kernel, and of the functions that it is sure to come to.
    pub fn shared_variables(&self, kernel: Node) -> Vec<&'a Symbol> {
        let used_by = |user: Node| {
            let references = self.references(user).iter().filter(move |_| self.symbol(user).is_code());
            references.filter_map(move |reference| {
                let declared = Node { symbol: reference.to, ..user };
                let node = if self.symbol(declared).is_defined {
                    declared
                } else {
                    self.prevailing(&self.symbol(declared).name)?
                };
                let is_called = self.symbol(node).kind == SymbolKind::Function
                    && reference.certainty == Certainty::Direct;
                (is_called || self.symbol(node).memory == DeviceMemory::Shared).then_some(node)
            })
        };
        walk([kernel], used_by).map(|node| self.symbol(node)).filter(|symbol| !symbol.is_code()).collect()
    }

    /// At least this much static shared memory does the kernel have.
    pub fn shared_bytes(&self, kernel: Node) -> u64 {
        let (device, interface) = (self.units[kernel.unit].side, &self.symbol(kernel).interface);
        match device.has_references {
            true if device.awaits_lto => 0,
            true => {
                self.shared_variables(kernel).iter().filter_map(|it| it.size).fold(0, u64::saturating_add)
            }
            false => interface.as_ref().and_then(|interface| interface.shared_bytes).unwrap_or(0),
        }
    }
}
