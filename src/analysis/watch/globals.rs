//! Which pass erased or renamed which global.

use std::rc::Weak;

use rustc_hash::FxHashMap;

use super::Watch;
use crate::llvm::{DeletionHandle, Function, Global, Id, Module, PassClass, PassRun};

/// How a name left the module. Another global may have taken it since.
#[derive(Clone)]
pub struct Removal {
    pub pass: PassClass,
    /// Whether it was a definition that no other file could supply.
    pub was_local: bool,
    pub was_defined: bool,
    pub renamed_to: Option<String>,
}

/// A global that was erased while an asserting handle still pointed at it.
#[derive(Clone)]
pub struct DanglingHandle {
    pub name: String,
    pub pass: PassClass,
}

struct WatchedGlobal {
    name: String,
    is_local: bool,
    is_defined: bool,
    /// The call-graph passes only empty a dead function; their adaptor erases it later.
    emptied_by: Option<PassClass>,
    /// Has this entry removed when the global is deleted, before another global can get its address.
    _handle: DeletionHandle<Watch>,
}

#[derive(Default)]
pub(super) struct GlobalHistory {
    watched: FxHashMap<Id, WatchedGlobal>,
    /// The module's last function at the last scan for new ones.
    newest_function: Option<Id>,
    /// For the name of each global that is `!associated`, that of its associate.
    associates: FxHashMap<String, String>,
    pub(super) removals: FxHashMap<String, Removal>,
    pub(super) internalizers: FxHashMap<String, PassClass>,
    pub dangling: Vec<DanglingHandle>,
}

impl GlobalHistory {
    /// Notes new globals, new names and new linkages. Returns the new functions.
    pub fn scan<'m>(
        &mut self,
        module: Module<'m>,
        pass: Option<PassClass>,
        watch: &Weak<Watch>,
    ) -> Vec<Function<'m>> {
        let mut functions = Vec::new();
        if self.watched.is_empty() {
            self.watched.reserve(module.globals().count());
        }
        for global in module.globals() {
            let Some(known) = self.watched.get_mut(&global.id()) else {
                self.add(global, watch);
                functions.extend(global.as_function());
                continue;
            };
            if !global.is_named(&known.name) && global.name() != known.name {
                let old = std::mem::replace(&mut known.name, global.name().into_owned());
                let renamed_to = Some(known.name.clone());
                self.removals.extend(pass.map(|pass| {
                    (
                        old,
                        Removal {
                            pass,
                            was_local: known.is_local,
                            was_defined: known.is_defined,
                            renamed_to,
                        },
                    )
                }));
            }
            let was_local = std::mem::replace(&mut known.is_local, global.is_local());
            if known.is_local && !was_local {
                self.internalizers.extend(pass.map(|pass| (known.name.clone(), pass)));
            }
        }
        functions
    }

    pub(super) fn has_new_function(&self, module: Module) -> bool {
        self.newest_function != newest_function(module)
    }

    /// The cheap scan, for passes that can only append functions.
    pub(super) fn scan_newest_functions<'m>(
        &mut self,
        module: Module<'m>,
        watch: &Weak<Watch>,
    ) -> Vec<Function<'m>> {
        if !self.has_new_function(module) {
            return Vec::new();
        }
        self.newest_function = newest_function(module);
        let functions: Vec<_> =
            module.functions_backwards().take_while(|new| !self.watched.contains_key(&new.id())).collect();
        functions.iter().for_each(|function| self.add(**function, watch));
        functions
    }

    fn add(&mut self, global: Global, watch: &Weak<Watch>) {
        let (name, handle) = (global.name().into_owned(), DeletionHandle::new(*global, watch));
        let associate = global.association().and_then(|node| Some(node.operand(0)?.value()?.name()));
        self.associates.extend(associate.map(|associate| (name.clone(), associate.into_owned())));
        self.watched.insert(
            global.id(),
            WatchedGlobal {
                name,
                is_local: global.is_local(),
                is_defined: !global.is_declaration(),
                emptied_by: None,
                _handle: handle,
            },
        );
    }

    pub(super) fn removal_of_associate(&self, global: Global) -> Option<&Removal> {
        self.removals.get(self.associates.get(&*global.name())?)
    }

    pub(super) fn freeze(&mut self) {
        self.watched.clear();
        self.newest_function = None;
    }

    pub(super) fn mark_dead(&mut self, function: Function, pass: PassClass) {
        if let Some(watched) = self.watched.get_mut(&function.id()) {
            watched.emptied_by.get_or_insert(pass);
        }
    }

    pub fn deleted(&mut self, global: Id, step: PassRun, asserted: bool) -> Option<DanglingHandle> {
        let WatchedGlobal { name, is_local, is_defined, emptied_by, .. } = self.watched.remove(&global)?;
        // A new function may get its address.
        self.newest_function.take_if(|newest| *newest == global);
        // Of a C++ module, the inliner erases most.
        if self.removals.is_empty() {
            self.removals.reserve(self.watched.len());
        }
        let pass = emptied_by.filter(|_| step.is_wrapper).unwrap_or(step.pass);
        let dangling = asserted.then(|| DanglingHandle { name: name.clone(), pass });
        self.dangling.extend(dangling.clone());
        self.removals
            .insert(name, Removal { pass, was_local: is_local, was_defined: is_defined, renamed_to: None });
        dangling
    }
}

fn newest_function(module: Module) -> Option<Id> {
    module.last_function().map(|function| function.id())
}
