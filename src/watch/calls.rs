//! Which pass added which library call.
//!
//! A call that appears in a use list is either new, or a copy of one that was there before.
//! In doubt it counts as the programmer's: blaming a pass for it would be a false error.

use std::rc::Weak;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Step, Watch};
use crate::facts::libcalls::{Circuit, forbidding_attribute, is_restricted, library_name};
use crate::llvm::passes::PassClass;
use crate::llvm::{Attribute, DeletionHandle, Function, Id, Instruction, Library, Module, Triple, Value};
use crate::report::Position;

/// A call of a real function, not an intrinsic, that the programmer did not write.
pub struct AddedCall {
    pub caller: String,
    pub callee: String,
    pub pass: PassClass,
    pub position: Option<Position>,
    /// The caller's attribute that forbade it. None for a copy, which the pass never put there.
    pub forbidden_by: Option<String>,
    pub circuit: Option<Circuit>,
}

/// What a copy of a call has in common with it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Likeness {
    place: (u32, u32),
    attributes: Id,
}

impl Likeness {
    fn of(call: Instruction) -> Self {
        Self { place: call.line_and_column(), attributes: call.function_attributes() }
    }
}

/// None stands for the programmer.
type Author = Option<PassClass>;

#[derive(Clone, Copy)]
struct Record {
    callee: Id,
    family: usize,
    likeness: Likeness,
    author: Author,
    /// Clang marks the calls that it writes in a no-builtin function; no pass does.
    is_marked: bool,
}

/// A C function together with the intrinsics that stand for it.
#[derive(Default)]
struct Family {
    /// Whether an indirect call could turn out to be a call of it.
    escapes: bool,
    has_alias: bool,
    /// The authors of the unmarked calls that have ever been seen: by place, then by attributes.
    seen: FxHashMap<(u32, u32), FxHashMap<Id, Author>>,
    /// The programmer, if any of them is the programmer's.
    usual_author: Option<Author>,
}

struct Callee {
    function: Function<'static>,
    newest_use: Id,
    family: usize,
}

#[derive(Default)]
pub struct Calls {
    library: Option<Library>,
    /// Functions that `"alloc-variant-zeroed"` lets a pass call.
    zeroing_variants: FxHashSet<String>,
    has_restricted_function: bool,
    families: Vec<Family>,
    family_by_name: FxHashMap<String, usize>,
    callees: Vec<Callee>,
    records: FxHashMap<Id, (Record, DeletionHandle<Watch>)>,
    deleted_by_this_pass: Vec<Record>,
    /// Before a module pass: the functions into which it could inline an unmarked call.
    heirs: Option<FxHashSet<Id>>,
    pub added: Vec<AddedCall>,
}

impl Calls {
    pub fn new(module: Module) -> Self {
        Self { library: Some(Library::new(&Triple::new(&module.triple()))), ..Self::default() }
    }

    pub fn author(&self, call: Instruction) -> Author {
        self.records.get(&call.id())?.0.author
    }

    /// Forgets a value. The answer says whether it was a call.
    pub fn deleted(&mut self, value: Id) -> bool {
        let Some((record, _handle)) = self.records.remove(&value) else {
            self.callees.retain(|callee| callee.function.id() != value);
            return false;
        };
        // A new call may take its address, and so leave the head of the use list unchanged.
        let callee = self.callees.iter_mut().find(|callee| callee.function.id() == record.callee);
        callee.into_iter().for_each(|callee| callee.newest_use = Id::default());
        self.deleted_by_this_pass.push(record);
        true
    }

    pub fn before_module_pass(&mut self, module: Module) {
        self.heirs = self.has_restricted_function.then(|| self.find_heirs(module)).flatten();
    }

    /// None if any function could be one.
    fn find_heirs(&self, module: Module) -> Option<FxHashSet<Id>> {
        let unmarked = self.records.values().filter(|(record, _)| !record.is_marked);
        let calls = unmarked.filter_map(|(_, handle)| handle.get(module)?.as_instruction());
        let real = calls.filter(|call| call.callee().is_some_and(|callee| !callee.is_intrinsic()));
        let (mut pending, mut heirs): (Vec<_>, _) =
            (real.filter_map(Instruction::function).collect(), FxHashSet::default());
        while let Some(function) = pending.pop() {
            if heirs.insert(function.id()) {
                for user in function.users() {
                    pending.extend(call_of(user, function)?.function());
                }
            }
        }
        Some(heirs)
    }

    /// Accounts for the calls that `step` added; without one, for those of the input.
    pub fn update(
        &mut self,
        module: Module<'static>,
        new: &[Function<'static>],
        step: Option<Step>,
        watch: &Weak<Watch>,
    ) {
        for &function in new {
            self.consider(module, function);
        }
        let mut next = 0;
        while let Some(offset) =
            self.callees[next..].iter().position(|callee| callee.function.newest_use() != callee.newest_use)
        {
            let callee = &mut self.callees[next + offset];
            callee.newest_use = callee.function.newest_use();
            let (function, family) = (callee.function, callee.family);
            self.account_for_uses(function, family, new, step, watch);
            next += offset + 1;
        }
        self.deleted_by_this_pass.clear();
    }

    fn consider(&mut self, module: Module<'static>, function: Function<'static>) {
        self.has_restricted_function = self.has_restricted_function || is_restricted(function);
        if let Some(variant) = function.string_attribute("alloc-variant-zeroed")
            && self.zeroing_variants.insert(variant.to_string())
            && let Some(variant) = module.function(&variant)
        {
            self.consider(module, variant);
        }
        let Some(name) = library_name(function) else { return };
        let is_known = function.is_intrinsic()
            || self.library.as_ref().is_some_and(|library| library.knows_name(&name))
            || self.zeroing_variants.contains(&*name);
        if is_known && self.callees.iter().all(|callee| callee.function != function) {
            let family = *self.family_by_name.entry(name.into_owned()).or_insert(self.families.len());
            self.families.resize_with(self.family_by_name.len(), Family::default);
            self.callees.push(Callee { function, newest_use: Id::default(), family });
        }
    }

    fn account_for_uses(
        &mut self,
        callee: Function,
        family: usize,
        new: &[Function],
        step: Option<Step>,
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
                    self.families[family].has_alias = true
                }
                None => self.families[family].escapes |= !only_keeps_alive(user),
            }
        }
        let mut neighbours = None;
        let judged: Vec<_> = calls
            .into_iter()
            .map(|call| {
                let is_marked = call.has(Attribute::NoBuiltin);
                let record = Record {
                    callee: callee.id(),
                    family,
                    likeness: Likeness::of(call),
                    author: None,
                    is_marked,
                };
                let lineage = match step.filter(|_| !is_marked && !self.families[family].escapes) {
                    Some(step) if step.unit.function().is_some() => {
                        self.lineage_in_function(call, record, step, &mut neighbours)
                    }
                    Some(step) => self.lineage_in_module(call, record, step, new),
                    None => Lineage::Copy(None),
                };
                (call, record, lineage)
            })
            .collect();
        for (call, record, lineage) in judged {
            self.remember(call, callee, record, lineage, watch);
        }
    }

    /// A pass over one function can copy only the calls that the function had.
    fn lineage_in_function(
        &self,
        call: Instruction,
        record: Record,
        step: Step,
        neighbours: &mut Option<Vec<Record>>,
    ) -> Lineage {
        let Some(function) = call.function().filter(|&function| Some(function) == step.unit.function())
        else {
            return Lineage::Copy(None);
        };
        let neighbours = neighbours.get_or_insert_with(|| {
            let calls = function.instructions().filter(|other| other.called().is_some());
            let alive = calls.filter_map(|other| Some(self.records.get(&other.id())?.0));
            let all = alive.chain(self.deleted_by_this_pass.iter().copied());
            all.filter(|other| other.family == record.family && !other.is_marked).collect()
        });
        let candidates = neighbours.iter().map(|other| (other.likeness, other.author));
        inherit(record.likeness, candidates).unwrap_or(Lineage::New(step.pass))
    }

    /// A pass over many functions may inline, clone or merge them.
    fn lineage_in_module(&self, call: Instruction, record: Record, step: Step, new: &[Function]) -> Lineage {
        let family = &self.families[record.family];
        let Some(function) = call.function().filter(|_| !family.has_alias) else {
            return Lineage::Copy(None);
        };
        let is_old = !new.contains(&function);
        let has_no_source = step.unit.is_module()
            && !step.is_wrapper
            && is_old
            && call.callee().is_some_and(|callee| !callee.is_intrinsic())
            && self.heirs.as_ref().is_some_and(|heirs| !heirs.contains(&function.id()));
        let place = record.likeness.place;
        let at_same_place = family.seen.get(&place).into_iter().flatten();
        let inherited = inherit(
            record.likeness,
            at_same_place.map(|(&attributes, &author)| (Likeness { place, attributes }, author)),
        )
        .or(family.usual_author.map(Lineage::Copy))
        .filter(|_| !has_no_source);
        let may_be_new =
            is_old && !step.is_wrapper && call.callee().is_some_and(|callee| callee.is_declaration());
        inherited.unwrap_or(if may_be_new { Lineage::New(step.pass) } else { Lineage::Copy(None) })
    }

    fn remember(
        &mut self,
        call: Instruction,
        callee: Function,
        mut record: Record,
        lineage: Lineage,
        watch: &Weak<Watch>,
    ) {
        record.author = match lineage {
            Lineage::New(pass) => Some(pass),
            Lineage::Copy(author) => author,
        };
        if !record.is_marked {
            let Family { seen, usual_author, .. } = &mut self.families[record.family];
            let alike = seen.entry(record.likeness.place).or_default().entry(record.likeness.attributes);
            for known in [alike.or_insert(record.author), usual_author.get_or_insert(record.author)] {
                *known = record.author.and(*known);
            }
        }
        self.records.insert(call.id(), (record, DeletionHandle::new(*call, watch)));
        if let (Some(pass), Some(caller), false) = (record.author, call.function(), callee.is_intrinsic()) {
            let may_recurse = callee.is_emitted() && matches!(lineage, Lineage::New(_));
            let circuit = may_recurse.then(|| Circuit::find(callee, caller)).flatten();
            let callee = callee.name().into_owned();
            let is_library = self.library.as_ref().is_some_and(|library| library.knows_name(&callee));
            let is_bound = is_library && matches!(lineage, Lineage::New(_));
            let forbidden_by = is_bound.then(|| forbidding_attribute(caller, &callee)).flatten();
            let (caller, position) =
                (caller.name().into_owned(), call.position().or_else(|| caller.position()));
            self.added.push(AddedCall { caller, callee, pass, position, forbidden_by, circuit });
        }
    }
}

#[derive(Clone, Copy)]
enum Lineage {
    New(PassClass),
    Copy(Author),
}

/// The author of the call that is most alike; of equally alike calls, the programmer.
fn inherit(likeness: Likeness, candidates: impl Iterator<Item = (Likeness, Author)>) -> Option<Lineage> {
    let closeness = |(other, author): &(Likeness, Author)| {
        (other.place == likeness.place, other.attributes == likeness.attributes, author.is_none())
    };
    candidates.max_by_key(closeness).map(|(_, author)| Lineage::Copy(author))
}

fn call_of<'m>(user: Value<'m>, callee: Function<'m>) -> Option<Instruction<'m>> {
    user.as_instruction().filter(|call| call.callee() == Some(callee))
}

/// Whether the user is the array of `llvm.used`, or a dead constant.
fn only_keeps_alive(user: Value) -> bool {
    let is_keeper = |holder: Value| holder.as_global().is_some_and(|global| global.is_reserved());
    user.is_constant() && user.as_global().is_none() && user.users().all(is_keeper)
}
