//! Which pass added which library call.
//!
//! After each pass, the calls that are new in a library function's use list are judged. Inlining,
//! unrolling and cloning make new calls too, but only as copies, and a copy has the author of its
//! original. So a call is a pass's own only if nothing that the pass could copy was there before.
//! Any call that may be a copy counts as the programmer's, since to blame a pass would be a false error.

use std::rc::Weak;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Watch;
use crate::analysis::library::{forbidding_attribute, is_restricted, library_name};
use crate::analysis::{CallGraph, CallPath};
use crate::llvm::{
    Attribute, DeletionHandle, Function, Id, Instruction, Library, Module, PassClass, PassRun, Triple,
    UseListHead, Value,
};
use crate::model::Position;

/// A call of a real function, not an intrinsic, that the programmer did not write.
pub struct AddedCall {
    pub caller: String,
    pub callee: String,
    pub pass: PassClass,
    pub position: Option<Position>,
    /// The caller's attribute that forbade it. None for a copy, which the pass never put there.
    pub forbidden_by: Option<String>,
    pub path: Option<CallPath>,
}

/// What a copy of a call has in common with it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CallKey {
    place: (u32, u32),
    attributes: Id,
}

impl CallKey {
    fn of(call: Instruction) -> Self {
        Self { place: call.line_and_column(), attributes: call.function_attributes() }
    }
}

/// None stands for the programmer.
type Author = Option<PassClass>;

#[derive(Clone, Copy)]
struct CallRecord {
    callee: Id,
    function_index: usize,
    key: CallKey,
    author: Author,
    /// Clang marks the calls that it writes in a no-builtin function; no pass does.
    is_marked: bool,
}

/// A C function together with the intrinsics that stand for it.
#[derive(Default)]
struct LibraryFunction {
    /// Whether an indirect call could turn out to be a call of it.
    escapes: bool,
    has_alias: bool,
    /// The authors of the unmarked calls that have ever been seen: by place, then by attributes.
    seen: FxHashMap<(u32, u32), FxHashMap<Id, Author>>,
    /// The programmer, if any of them is the programmer's.
    usual_author: Option<Author>,
}

struct WatchedCallee {
    id: Id,
    function_index: usize,
}

#[derive(Default)]
pub(super) struct CallHistory {
    library: Option<Library>,
    /// Functions that `"alloc-variant-zeroed"` lets a pass call.
    zeroing_variants: FxHashSet<String>,
    has_restricted_function: bool,
    /// Those of the functions so far. Most functions share theirs with many others.
    attribute_sets: FxHashSet<Id>,
    library_functions: Vec<LibraryFunction>,
    index_by_name: FxHashMap<String, usize>,
    callees: Vec<WatchedCallee>,
    /// One for each of those. The host may erase a declaration between two runs, so a bare pointer would dangle.
    heads: Vec<UseListHead>,
    records: FxHashMap<Id, (CallRecord, DeletionHandle<Watch>)>,
    /// In place of the records, once frozen: the pass that added a call, by its caller and its callee.
    frozen_authors: FxHashMap<(String, String), PassClass>,
    deleted_by_this_pass: Vec<CallRecord>,
    /// Before a module pass: the functions into which it could inline an unmarked call.
    inlining_candidates: Option<FxHashSet<Id>>,
    pub added: Vec<AddedCall>,
    /// The callees of new calls in no-builtin functions whose author cannot be told.
    pub(super) unattributed: Vec<String>,
}

impl CallHistory {
    pub fn new(module: Module) -> Self {
        Self { library: Some(Library::new(&Triple::new(&module.triple()))), ..Self::default() }
    }

    pub fn author(&self, call: Instruction) -> Author {
        match self.records.get(&call.id()) {
            Some((record, _)) => record.author,
            None if self.frozen_authors.is_empty() => None,
            None => self.frozen_authors.get(&names_of(call)?).copied(),
        }
    }

    pub(super) fn freeze(&mut self, module: Option<Module>) {
        let authored = |(record, handle): (CallRecord, DeletionHandle<Watch>)| {
            let pass = record.author?;
            Some((names_of(handle.get(module?)?.as_instruction()?)?, pass))
        };
        self.frozen_authors = std::mem::take(&mut self.records).into_values().filter_map(authored).collect();
        self.callees.clear();
        self.heads.clear();
    }

    /// Forgets a value. The answer says whether it was a call.
    pub fn deleted(&mut self, value: Id) -> bool {
        let Some((record, _handle)) = self.records.remove(&value) else {
            if let Some(index) = self.index_of(value) {
                self.callees.remove(index);
                self.heads.remove(index);
            }
            return false;
        };
        // A new call may take its address, and so leave the head of the use list unchanged.
        if let Some(index) = self.index_of(record.callee) {
            self.heads[index].forget();
        }
        self.deleted_by_this_pass.push(record);
        true
    }

    fn index_of(&self, callee: Id) -> Option<usize> {
        self.callees.iter().position(|known| known.id == callee)
    }

    pub(super) fn before_module_pass(&mut self, module: Module) {
        self.inlining_candidates =
            self.has_restricted_function.then(|| self.find_inlining_candidates(module)).flatten();
    }

    /// The functions that hold an unmarked call, and their callers. None if a call through a pointer
    /// could lead to one, so that any function is a candidate.
    fn find_inlining_candidates(&self, module: Module) -> Option<FxHashSet<Id>> {
        let unmarked = self.records.values().filter(|(record, _)| !record.is_marked);
        let calls = unmarked.filter_map(|(_, handle)| handle.get(module)?.as_instruction());
        let real = calls.filter(|call| call.callee().is_some_and(|callee| !callee.is_intrinsic()));
        let callers = CallGraph::transitive_callers(real.filter_map(Instruction::function), usize::MAX)?;
        Some(callers.into_iter().map(|function| function.id()).collect())
    }

    /// Whether a call has come or gone since the last update.
    pub(super) fn has_news(&self) -> bool {
        !self.deleted_by_this_pass.is_empty() || UseListHead::has_any_changed(&self.heads)
    }

    /// Accounts for the calls that `step` added; without one, for those of the input.
    pub fn update(&mut self, module: Module, new: &[Function], step: Option<PassRun>, watch: &Weak<Watch>) {
        for &function in new {
            self.consider(module, function);
        }
        if !self.has_news() {
            return;
        }
        for index in 0..self.heads.len() {
            if self.heads[index].take_change()
                && let Some(function) = self.heads[index].handle.get(module).and_then(Value::as_function)
            {
                self.account_for_uses(function, self.callees[index].function_index, new, step, watch);
            }
        }
        self.deleted_by_this_pass.clear();
    }

    #[inline(never)]
    fn consider(&mut self, module: Module, function: Function) {
        let has_new_attributes = self.attribute_sets.insert(function.function_attributes());
        self.has_restricted_function |= has_new_attributes && is_restricted(function);
        if has_new_attributes
            && let Some(variant) = function.string_attribute("alloc-variant-zeroed")
            && self.zeroing_variants.insert(variant.to_string())
            && let Some(variant) = module.function(&variant)
        {
            self.consider(module, variant);
        }
        let is_known = function.is_intrinsic()
            || self.library.as_ref().is_some_and(|library| library.knows_name_of(function))
            || self.zeroing_variants.iter().any(|variant| function.is_named(variant));
        if is_known
            && let Some(name) = library_name(function)
            && self.index_of(function.id()).is_none()
        {
            let function_index =
                *self.index_by_name.entry(name.into_owned()).or_insert(self.library_functions.len());
            self.library_functions.resize_with(self.index_by_name.len(), LibraryFunction::default);
            self.callees.push(WatchedCallee { id: function.id(), function_index });
            self.heads.push(UseListHead::new(**function));
        }
    }

    #[inline(never)]
    fn account_for_uses(
        &mut self,
        callee: Function,
        function_index: usize,
        new: &[Function],
        step: Option<PassRun>,
        watch: &Weak<Watch>,
    ) {
        let mut calls = Vec::new();
        for user in callee.users() {
            match call_of(user, callee) {
                Some(call)
                    if self.records.get(&call.id()).is_some_and(|(known, _)| known.callee == callee.id()) =>
                {
                    break;
                }
                Some(call) => calls.push(call),
                None if user.as_global().is_some_and(|global| global.is_alias()) => {
                    self.library_functions[function_index].has_alias = true
                }
                None => self.library_functions[function_index].escapes |= !only_keeps_alive(user),
            }
        }
        let LibraryFunction { escapes, has_alias, .. } = self.library_functions[function_index];
        let is_forbidden = |call: &Instruction| {
            !call.has(Attribute::NoBuiltin)
                && call
                    .function()
                    .is_some_and(|caller| forbidding_attribute(caller, &callee.name()).is_some())
        };
        let is_unclear = step.is_some_and(|step| escapes || (has_alias && step.unit.function().is_none()));
        if is_unclear && !callee.is_intrinsic() && calls.iter().any(is_forbidden) {
            self.unattributed.push(callee.name().into_owned());
        }
        let mut neighbours = None;
        let judged: Vec<_> = calls
            .into_iter()
            .map(|call| {
                let is_marked = call.has(Attribute::NoBuiltin);
                let record = CallRecord {
                    callee: callee.id(),
                    function_index,
                    key: CallKey::of(call),
                    author: None,
                    is_marked,
                };
                let provenance = match step.filter(|_| !is_marked && !escapes) {
                    Some(step) if step.unit.function().is_some() => {
                        self.provenance_in_function(call, record, step, &mut neighbours)
                    }
                    Some(step) => self.provenance_in_module(call, record, step, new),
                    None => Provenance::Copy(None),
                };
                (call, record, provenance)
            })
            .collect();
        for (call, record, provenance) in judged {
            self.remember(call, callee, record, provenance, watch);
        }
    }

    /// A pass over one function can copy only the calls that the function had.
    fn provenance_in_function(
        &self,
        call: Instruction,
        record: CallRecord,
        step: PassRun,
        neighbours: &mut Option<Vec<CallRecord>>,
    ) -> Provenance {
        let Some(function) = call.function().filter(|&function| Some(function) == step.unit.function())
        else {
            return Provenance::Copy(None);
        };
        let neighbours = neighbours.get_or_insert_with(|| {
            let calls = function.instructions().filter(|other| other.called().is_some());
            let alive = calls.filter_map(|other| Some(self.records.get(&other.id())?.0));
            let all = alive.chain(self.deleted_by_this_pass.iter().copied());
            all.filter(|other| other.function_index == record.function_index && !other.is_marked).collect()
        });
        let candidates = neighbours.iter().map(|other| (other.key, other.author));
        inherit(record.key, candidates).unwrap_or(Provenance::New(step.pass))
    }

    /// A pass over many functions may inline, clone or merge them.
    fn provenance_in_module(
        &self,
        call: Instruction,
        record: CallRecord,
        step: PassRun,
        new: &[Function],
    ) -> Provenance {
        let known = &self.library_functions[record.function_index];
        let Some(function) = call.function().filter(|_| !known.has_alias) else {
            return Provenance::Copy(None);
        };
        let is_old = !new.contains(&function);
        let has_no_source = step.unit.is_module()
            && !step.is_wrapper
            && is_old
            && call.callee().is_some_and(|callee| !callee.is_intrinsic())
            && self
                .inlining_candidates
                .as_ref()
                .is_some_and(|inlining_candidates| !inlining_candidates.contains(&function.id()));
        let place = record.key.place;
        let at_same_place = known.seen.get(&place).into_iter().flatten();
        let inherited = inherit(
            record.key,
            at_same_place.map(|(&attributes, &author)| (CallKey { place, attributes }, author)),
        )
        .or(known.usual_author.map(Provenance::Copy))
        .filter(|_| !has_no_source);
        let may_be_new =
            is_old && !step.is_wrapper && call.callee().is_some_and(|callee| callee.is_declaration());
        inherited.unwrap_or(if may_be_new { Provenance::New(step.pass) } else { Provenance::Copy(None) })
    }

    fn remember(
        &mut self,
        call: Instruction,
        callee: Function,
        mut record: CallRecord,
        provenance: Provenance,
        watch: &Weak<Watch>,
    ) {
        record.author = match provenance {
            Provenance::New(pass) => Some(pass),
            Provenance::Copy(author) => author,
        };
        if !record.is_marked {
            let LibraryFunction { seen, usual_author, .. } =
                &mut self.library_functions[record.function_index];
            let alike = seen.entry(record.key.place).or_default().entry(record.key.attributes);
            for known in [alike.or_insert(record.author), usual_author.get_or_insert(record.author)] {
                *known = record.author.and(*known);
            }
        }
        self.records.insert(call.id(), (record, DeletionHandle::new(*call, watch)));
        if let (Some(pass), Some(caller), false) = (record.author, call.function(), callee.is_intrinsic()) {
            let may_recurse = callee.is_emitted() && matches!(provenance, Provenance::New(_));
            let path = may_recurse.then(|| CallPath::find(callee, caller)).flatten();
            let callee = callee.name().into_owned();
            let is_library = self.library.as_ref().is_some_and(|library| library.knows_name(&callee));
            let is_bound = is_library && matches!(provenance, Provenance::New(_));
            let forbidden_by = is_bound.then(|| forbidding_attribute(caller, &callee)).flatten();
            let (caller, position) =
                (caller.name().into_owned(), call.position().or_else(|| caller.position()));
            self.added.push(AddedCall { caller, callee, pass, position, forbidden_by, path });
        }
    }
}

#[derive(Clone, Copy)]
enum Provenance {
    New(PassClass),
    Copy(Author),
}

/// The author of the call that is most alike; of equally alike calls, the programmer.
fn inherit(key: CallKey, candidates: impl Iterator<Item = (CallKey, Author)>) -> Option<Provenance> {
    let closeness = |(other, author): &(CallKey, Author)| {
        (other.place == key.place, other.attributes == key.attributes, author.is_none())
    };
    candidates.max_by_key(closeness).map(|(_, author)| Provenance::Copy(author))
}

fn names_of(call: Instruction) -> Option<(String, String)> {
    Some((call.function()?.name().into_owned(), call.callee()?.name().into_owned()))
}

fn call_of<'m>(user: Value<'m>, callee: Function<'m>) -> Option<Instruction<'m>> {
    user.as_instruction().filter(|call| call.callee() == Some(callee))
}

/// Whether the user is the array of `llvm.used`, or a dead constant.
fn only_keeps_alive(user: Value) -> bool {
    let is_keeper = |holder: Value| holder.as_global().is_some_and(|global| global.is_reserved());
    user.is_constant() && user.as_global().is_none() && user.users().all(is_keeper)
}
