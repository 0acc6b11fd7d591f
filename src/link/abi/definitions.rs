//! Finds the definitions that a name may get, in IR or in machine code.

use rustc_hash::{FxHashMap, FxHashSet};

use super::InUnit;
use crate::analysis::abi::{CalleeRef, DefinedFunction, FunctionRef, Interface, Sharing, VariableUse};
use crate::facts::{Facts, Strength, Symbols};
use crate::link::{Link, prevailing};
use crate::llvm::quoted;
use crate::model::Gap;
use crate::object::native::SymbolForm;
use crate::sys::is_in_c_library;

#[derive(Clone, Copy)]
pub struct Owner<'a> {
    pub unit: usize,
    pub interface: &'a Interface,
    pub object: DefinedObject<'a>,
}

#[derive(Clone, Copy)]
pub enum DefinedObject<'a> {
    Function(&'a DefinedFunction),
    Variable(&'a VariableUse),
    Native(SymbolForm),
}

impl Owner<'_> {
    /// What a symbol table would show of it.
    pub fn form(&self) -> SymbolForm {
        match self.object {
            DefinedObject::Native(form) => form,
            DefinedObject::Function(_) => SymbolForm { is_function: true, ..SymbolForm::default() },
            DefinedObject::Variable(variable) => SymbolForm {
                is_function: false,
                is_thread_local: variable.is_thread_local,
                is_read_only: variable.is_constant,
                has_section: variable.has_section,
                bytes: variable.bytes,
                alignment: variable.alignment,
            },
        }
    }

    /// None for machine code.
    pub fn sharing(&self) -> Option<Sharing> {
        match self.object {
            DefinedObject::Function(function) => Some(function.sharing),
            DefinedObject::Variable(variable) => Some(variable.sharing),
            DefinedObject::Native(_) => None,
        }
    }

    fn strength(&self) -> Strength {
        match (self.sharing(), self.object) {
            (Some(Sharing::Weak), DefinedObject::Variable(variable)) => Strength::Common(variable.bytes),
            (Some(Sharing::Weak | Sharing::OneDefinition), _) => Strength::Weak,
            _ => Strength::Strong,
        }
    }
}

pub(super) struct LinkDefinitions<'l, 'a> {
    link: &'l Link<'a>,
    /// For each name that IR mentions, the definitions that it may get. There are several only if the link is a guess.
    chosen: FxHashMap<&'a str, Vec<Owner<'a>>>,
    /// For each variable that a call goes through, every unit's use of it.
    holders: FxHashMap<&'a str, Vec<InUnit<'a, VariableUse>>>,
}

impl<'l, 'a> LinkDefinitions<'l, 'a> {
    pub fn new(link: &'l Link<'a>) -> Self {
        let (mut all, mut holders): (FxHashMap<_, Vec<_>>, FxHashMap<_, Vec<_>>) = Default::default();
        for &(unit, facts) in &link.units {
            let interface: &Interface = facts.get();
            let functions = interface.functions.iter().map(|it| (it.name, DefinedObject::Function(it)));
            for (name, object) in
                functions.chain(interface.variables.iter().map(|it| (it.name, DefinedObject::Variable(it))))
            {
                let owner = Owner { unit, interface, object };
                let is_defined = !matches!(owner.sharing(), Some(Sharing::Local | Sharing::Declared));
                all.entry(interface.text(name)).or_default().extend(is_defined.then_some(owner));
            }
            for call in &interface.calls {
                if let CalleeRef::Function(FunctionRef::Named(name)) = call.callee {
                    all.entry(interface.text(name)).or_default();
                } else if let CalleeRef::Stored { variable, .. } = call.callee {
                    holders.entry(interface.text(variable)).or_default();
                }
            }
        }
        let mut natives: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for &(unit, facts) in &link.units {
            let (symbols, interface): (&Symbols, &Interface) = (facts.get(), facts.get());
            for (name, form) in symbols.defined.iter().zip(&symbols.forms) {
                if let Some(form) = form.filter(|_| all.contains_key(name.as_str())) {
                    natives.entry(name.as_str()).or_default().push(Owner {
                        unit,
                        interface,
                        object: DefinedObject::Native(form),
                    });
                }
            }
            for item in &interface.variables {
                holders
                    .entry(interface.text(item.name))
                    .and_modify(|uses| uses.push(InUnit { unit, interface, item }));
            }
        }
        let mut this = Self { link, chosen: FxHashMap::default(), holders };
        // Their code has gone into another unit, by LTO or a partial link.
        let is_joined = |facts: &Facts| facts.get::<Symbols>().defined.is_empty();
        let joined = link.units.iter().filter(|(_, facts)| is_joined(facts)).map(|&(unit, _)| unit).collect();
        for (name, owners) in &mut all {
            this.choose(name, owners, natives.remove(name).unwrap_or_default(), &joined);
        }
        this.chosen = all;
        this
    }

    fn choose(
        &self,
        name: &str,
        owners: &mut Vec<Owner<'a>>,
        mut natives: Vec<Owner<'a>>,
        joined: &FxHashSet<usize>,
    ) {
        let is_strong = |owner: &Owner| owner.strength() == Strength::Strong;
        if self.has_several_programs() && !owners.is_empty() && is_in_c_library(name) {
            // One program may have its own, and the others the library's.
            return owners.clear();
        }
        if self.link.real.is_none() && owners.iter().any(is_strong) {
            let rivals = natives.into_iter().filter(|native| self.link.definer(name) == Some(native.unit));
            owners.retain(is_strong);
            return owners.extend(rivals);
        }
        let definer = self.link.definer(name);
        natives.retain(|native| Some(native.unit) == definer);
        let of_joined = owners.iter().filter(|owner| joined.contains(&owner.unit));
        let of_joined = prevailing(of_joined.map(|&owner| (owner, owner.strength())));
        let own = owners.iter().copied().find(|owner| Some(owner.unit) == definer);
        let winner = own.or(of_joined.filter(|owner| is_strong(owner) || natives.is_empty()));
        // A shared library may have several versions of a name.
        *owners = winner.map_or(natives, |winner| vec![winner]);
    }

    pub fn interfaces(&self) -> impl Iterator<Item = (usize, &'a Interface)> {
        self.link.units.iter().map(|&(unit, facts)| (unit, facts.get()))
    }

    /// Whether the inputs define a name twice, and so cannot all be linked together.
    pub fn has_several_programs(&self) -> bool {
        self.link.real.is_none() && !self.link.resolution().duplicates().is_empty()
    }

    /// For copies of one definition that may belong to different programs.
    pub fn uncompared_copies(&self) -> Option<(usize, Gap)> {
        let has_copies = |(_, interface): &(usize, &Interface)| {
            let mut sharings = interface
                .functions
                .iter()
                .map(|it| it.sharing)
                .chain(interface.variables.iter().map(|it| it.sharing));
            sharings.any(|sharing| sharing == Sharing::OneDefinition)
        };
        let (name, _) =
            self.link.resolution().duplicates().first().filter(|_| self.has_several_programs())?;
        let cause = format!("{} is defined twice, so the inputs hold several programs", quoted(name));
        let gap = Gap::input("the copies of inline functions and variables against each other", cause);
        Some((self.interfaces().filter(has_copies).nth(1)?.0, gap.cure("give irlint one program at a time")))
    }

    /// The definitions that this unit's use of the name may get.
    pub fn owners(&self, name: &'a str, unit: usize) -> &[Owner<'a>] {
        self.chosen.get(self.link.referent(name, unit)).map_or(&[], Vec::as_slice)
    }

    /// The name that a call reaches, and its definitions. None if that is not certain.
    pub fn callee(
        &self,
        callee: CalleeRef,
        unit: usize,
        interface: &'a Interface,
    ) -> Option<(&'a str, Vec<Owner<'a>>)> {
        match callee {
            CalleeRef::Function(FunctionRef::Named(name)) => {
                Some((interface.text(name), self.owners(interface.text(name), unit).to_vec()))
            }
            CalleeRef::Function(FunctionRef::Own(index)) => {
                let function = &interface.functions[index as usize];
                Some((
                    interface.text(function.name),
                    vec![Owner { unit, interface, object: DefinedObject::Function(function) }],
                ))
            }
            CalleeRef::Stored { variable, offset } => {
                let (holder, function) = self.stored_function(interface.text(variable), offset, unit)?;
                self.callee(CalleeRef::Function(function), holder.unit, holder.interface)
            }
        }
    }

    /// The one function that a variable ever holds at this offset, and the use that puts it there.
    fn stored_function(
        &self,
        name: &'a str,
        offset: i64,
        unit: usize,
    ) -> Option<(InUnit<'a, VariableUse>, FunctionRef)> {
        let &[owner @ Owner { object: DefinedObject::Variable(defined), .. }] = self.owners(name, unit)
        else {
            return None;
        };
        let uses = self.holders.get(name)?;
        let counts = |used: &&InUnit<VariableUse>| !defined.is_constant || used.unit == owner.unit;
        let mut held = uses.iter().filter(counts).flat_map(|&used| {
            used.item.holds.iter().filter(|(at, _)| *at == offset).map(move |&(_, function)| (used, function))
        });
        let identity = |(used, function): (InUnit<'a, VariableUse>, FunctionRef)| match function {
            FunctionRef::Named(name) => Ok(used.interface.text(name)),
            FunctionRef::Own(index) => Err((used.unit, index)),
        };
        let only = held.next().filter(|&first| held.all(|other| identity(other) == identity(first)))?;
        // Code that is not among the inputs could store another function.
        let is_closed =
            || (self.link.real.is_some() || self.link.defines("main")) && !self.is_used_by_machine_code(name);
        let is_settled =
            defined.is_constant || (uses.iter().all(|used| !used.item.accesses.may_change) && is_closed());
        is_settled.then_some(only)
    }

    fn is_used_by_machine_code(&self, name: &str) -> bool {
        self.link.units.iter().any(|&(unit, facts)| {
            facts.get::<Symbols>().undefined.iter().any(|used| used == name)
                && self.holders[name].iter().all(|used| used.unit != unit)
        })
    }
}
