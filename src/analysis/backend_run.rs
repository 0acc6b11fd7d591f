//! What a host's own backend was seen to do with a module.

use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::{Ban, holders};
use crate::llvm::codegen::{BackendEvent, Referent};
use crate::llvm::{Diagnostic, Function, Global, Module, Triple};
use crate::model::Position;

/// A symbol that a function's machine code names, and that its IR did not.
pub struct AddedReference {
    pub function: String,
    /// Under its C name.
    pub symbol: String,
    /// Its own place, then that of each call that it was inlined at.
    pub positions: Vec<Position>,
    /// False only among the banned ones, for a symbol that the IR did name.
    pub is_added: bool,
}

/// The assembler's symbols, under their C names. Not all that are undefined get into the object file.
#[derive(Default)]
pub struct SymbolTable {
    pub defined: FxHashSet<String>,
    pub undefined: FxHashSet<String>,
}

pub struct BackendRun {
    pub errors: Vec<Diagnostic>,
    pub references: Vec<AddedReference>,
    /// Unlike those, one for each place, if a ban has the symbol.
    pub banned_references: Vec<AddedReference>,
    /// None unless the backend got to its end.
    pub symbols: Option<SymbolTable>,
    /// The backend's pass that declared each further function, if its passes were followed.
    pub declarers: FxHashMap<String, String>,
    triple: Triple,
    /// The hashes of the names of the globals that the backend was given.
    given: FxHashSet<u64>,
    /// For each of those that is a runtime function, the functions that used it.
    users: FxHashMap<String, FxHashSet<String>>,
    told: FxHashSet<(String, String)>,
    bans: Rc<[Ban]>,
    is_banned: FxHashMap<String, bool>,
}

impl BackendRun {
    pub fn new(module: Module, triple: Triple) -> Self {
        let name = |global: Global| global.name().into_owned();
        // A set that knows its size need not grow.
        let given = Vec::from_iter(module.globals().map(|global| xxh3_64(global.name().as_bytes())));
        let runtime = module.functions().filter(|function| function.has_runtime_name());
        Self {
            errors: Vec::new(),
            references: Vec::new(),
            symbols: None,
            triple,
            given: FxHashSet::from_iter(given),
            users: runtime
                .map(|function| (name(*function), holders(**function).map(name).collect()))
                .collect(),
            declarers: FxHashMap::default(),
            told: FxHashSet::default(),
            banned_references: Vec::new(),
            bans: Rc::default(),
            is_banned: FxHashMap::default(),
        }
    }

    pub fn with_bans(self, bans: &Rc<[Ban]>) -> Self {
        Self { bans: bans.clone(), ..self }
    }

    /// Whether the module had a global of this name when the backend got it.
    pub fn was_given(&self, name: &str) -> bool {
        self.given.contains(&xxh3_64(name.as_bytes()))
    }

    pub fn errors_in(&self, function: Function) -> impl Iterator<Item = &Diagnostic> + use<'_> {
        let name = function.name().into_owned();
        self.errors.iter().filter(move |error| error.function.as_ref() == Some(&name))
    }

    pub fn record<'m>(&mut self, module: Module<'m>, event: BackendEvent<'m>) {
        match event {
            BackendEvent::IrPassEnded(pass) => {
                for name in module.functions_backwards().map(|function| function.name()) {
                    if self.was_given(&name) || self.declarers.contains_key(&*name) {
                        break;
                    }
                    self.declarers.insert(name.into_owned(), pass.to_string());
                }
            }
            BackendEvent::Reference { function, to, location } => {
                let positions = || location.map(|location| location.positions()).unwrap_or_default();
                let added = self.added_symbol(function, &to);
                if !self.bans.is_empty() {
                    // Code that was merged has only the places that it was inlined at, which are not its line.
                    let exact =
                        || location.filter(|at| at.has_line()).map(|at| at.positions()).unwrap_or_default();
                    self.record_if_banned(function, &to, added.is_some(), exact);
                }
                if let Some(symbol) = added
                    && let function = function.name().into_owned()
                    && self.told.insert((function.clone(), symbol.clone()))
                {
                    let positions = positions();
                    self.references.push(AddedReference { function, symbol, positions, is_added: true });
                }
            }
            BackendEvent::Error(diagnostic) => self.errors.push(diagnostic),
            BackendEvent::Symbol { name, is_defined } => {
                let SymbolTable { defined, undefined } = self.symbols.get_or_insert_default();
                if is_defined { defined } else { undefined }.insert(self.triple.unmangled(&name).to_owned());
            }
        }
    }

    fn record_if_banned(
        &mut self,
        function: Function,
        to: &Referent,
        is_added: bool,
        positions: impl Fn() -> Vec<Position>,
    ) {
        if matches!(to, Referent::Global(global) if global.as_function().is_none()) {
            return;
        }
        let symbol = self.name_of(to);
        let is_banned = self.is_banned.entry(symbol.clone());
        if *is_banned.or_insert_with(|| self.bans.iter().any(|ban| ban.has_symbol(&symbol))) {
            let (function, positions) = (function.name().into_owned(), positions());
            self.banned_references.push(AddedReference { function, symbol, positions, is_added });
        }
    }

    fn name_of(&self, referent: &Referent) -> String {
        match referent {
            Referent::Global(global) => global.link_name(),
            Referent::External(name) if !name.starts_with('\u{1}') => name.to_string(),
            Referent::External(name) | Referent::Symbol(name) => {
                self.triple.unmangled(name.trim_start_matches('\u{1}')).to_owned()
            }
        }
    }

    fn added_symbol(&self, function: Function, to: &Referent) -> Option<String> {
        // None unless the module came with a runtime function of this name.
        let was_user = |name: &str| {
            let (users, own) = (self.users.get(name)?, function.name());
            Some(users.contains(&*own) || !self.was_given(&own))
        };
        if let Referent::Global(global) = to {
            let name = global.name();
            let is_new = global.is_declaration() && !self.was_given(&name);
            return (is_new || was_user(&name) == Some(false)).then(|| global.link_name());
        }
        let name = self.name_of(to);
        // A written `sqrt` may become an operation, and that a call again. A `memcpy` never does.
        (name.starts_with("mem") || was_user(&name) != Some(true)).then_some(name)
    }
}
