//! The functions that a module defines, and the calls that it makes.

use rustc_hash::FxHashMap;

use super::tables::{InterfaceBuilder, push};
use super::{
    ByteSet, CallUse, CalleeRef, DefinedFunction, Demand, FunctionRef, InterfaceScope, Prototype, Sharing,
    SourceLanguage, Spot, Supply, TableIndex,
};
use crate::analysis::accesses::{AccessKind, MemoryAccess, visit_accesses, written_extent};
use crate::analysis::globals_in;
use crate::llvm::{Function, Global, Instruction, Opcode, TypeKind, Value};

/// How many instructions back to look for what bounds an integer.
const RANGE_DEPTH: u32 = 2;

#[derive(Default)]
pub(super) struct CallGroups<'m> {
    /// For each callee, signature and subtarget, the indices of its calls in `pending`.
    groups: FxHashMap<(CalleeRef, TableIndex, TableIndex), Vec<usize>>,
    /// Each with its instruction and its declaration. Only the calls that are kept get a place and a source type.
    pending: Vec<(CallUse, Instruction<'m>, Option<Global<'m>>)>,
    defined: FxHashMap<Global<'m>, Option<TableIndex>>,
}

impl<'m> InterfaceBuilder<'_, 'm> {
    pub fn add_functions(&mut self) {
        let module = self.cx.module;
        let globals = module.functions().map(|function| *function).chain(module.aliases_and_ifuncs());
        for global in globals.filter(|global| !global.is_reserved()) {
            let is_shared = self.scope != InterfaceScope::Inner && Sharing::of(global) != Sharing::Local;
            if is_shared && self.cx.is_live(global) {
                self.define(global);
            }
            if self.scope == InterfaceScope::Inner && !global.is_emitted() {
                continue;
            }
            let (body, mut agreed) = (final_body_of(global), None);
            for user in global.users().filter_map(Value::as_instruction) {
                match user.called() {
                    Some(called) if called == *global => {
                        // Most calls of a function are written alike, so one comparison serves them.
                        let form = Some((user.call_signature(), user.attribute_list()));
                        if form == agreed || self.is_as_defined(body, user) {
                            agreed = form;
                        } else {
                            self.add_call(global, user, true);
                        }
                    }
                    None if user.opcode() == Opcode::LLVMStore => self.add_calls_through_slot(global, user),
                    _ => {}
                }
            }
        }
    }

    /// For a local variable that is only ever given this one function.
    fn add_calls_through_slot(&mut self, function: Global<'m>, store: Instruction<'m>) {
        let Some(slot) = store.operand(1).filter(|&pointer| pointer.is_alloca()) else { return };
        let mut calls = Vec::new();
        let is_certain = visit_accesses(self.cx.module, slot, &mut |access: MemoryAccess<'m>| {
            let is_load = access.kind == AccessKind::Load && access.offset == Some(0);
            calls.extend(access.instruction.filter(|_| is_load).into_iter().flat_map(|load| calls_of(*load)));
            is_load || access.instruction == Some(store)
        });
        calls.into_iter().filter(|_| is_certain).for_each(|call| self.add_call(function, call, false));
    }

    /// `is_direct` is false if the call names something that holds the callee's address.
    #[inline(never)]
    pub fn add_call(&mut self, callee: Global<'m>, call: Instruction<'m>, is_direct: bool) {
        let declaration = (is_direct && callee.is_declaration()).then_some(callee);
        let reference = match final_body_of(callee) {
            None if self.scope == InterfaceScope::Inner => return,
            None => FunctionRef::Named(self.name(callee)),
            Some(_) if self.scope == InterfaceScope::Outer => return,
            body => {
                if self.is_as_defined(body, call) || !self.cx.is_reachable(call) || self.is_known(callee) {
                    return;
                }
                let Some(index) = self.define(callee) else { return };
                return self.add_to_group(CalleeRef::Function(FunctionRef::Own(index)), call, None);
            }
        };
        self.add_to_group(CalleeRef::Function(reference), call, declaration);
    }

    fn is_as_defined(&mut self, body: Option<Function<'m>>, call: Instruction<'m>) -> bool {
        let Some(body) = body.filter(|_| self.scope != InterfaceScope::Outer) else { return false };
        (call.is_written_like(body) && !body.value_type().is_variadic()) || self.has_signature_of(body, call)
    }

    #[inline(never)]
    fn has_signature_of(&mut self, body: Function<'m>, call: Instruction<'m>) -> bool {
        let (defined, _) = self.signature_of_function(body);
        self.signature_of_call(call).is_none_or(|(signature, _)| self.calls_as_defined(signature, defined))
    }

    /// Whether a call of it was already wrong before the pipeline, which has only copied or moved that call.
    fn is_known(&self, callee: Global) -> bool {
        let interface = &self.interface;
        interface.calls.iter().any(|call| {
            matches!(call.callee, CalleeRef::Function(FunctionRef::Own(index))
                if callee.is_named(interface.text(interface.functions[index as usize].name)))
        })
    }

    pub fn add_to_group(
        &mut self,
        callee: CalleeRef,
        call: Instruction<'m>,
        declaration: Option<Global<'m>>,
    ) {
        let Some(caller) = call.function().filter(|caller| self.cx.is_live(**caller)) else { return };
        // Such a thunk also passes on whatever it was given, which the call does not list.
        if caller.value_type().is_variadic() && call.is_must_tail() {
            return;
        }
        let Some((signature, noundef)) = self.signature_of_call(call) else { return };
        let (module, subtarget) = (self.cx.module, self.subtarget(caller));
        let supply = |(index, value)| {
            let own =
                Supply { is_coerced: self.is_coerced(noundef, index), ..Supply::of(value, RANGE_DEPTH) };
            // Fortran passes a constant by its address.
            let is_constant =
                own.is_constant || (self.language == SourceLanguage::Fortran && holds_constant(value));
            Supply { is_constant, ..own }
        };
        let is_object = |value: Value| {
            value.ty().kind() == TypeKind::Pointer { address_space: 0 } && {
                let base = value.strip_casts();
                base.as_global().is_some() || base.is_alloca()
            }
        };
        let prototype = Prototype { signature, subtarget, source_type: None, spot: Spot::default() };
        let room = self
            .interface
            .signature(&prototype)
            .struct_return()
            .and_then(|(index, _)| call.inputs().nth(index - 1));
        let pointee = room.map(|room| {
            if room.is_alloca() { ByteSet::read_through(module, room, Some(call)) } else { ByteSet::ALL }
        });
        let new = CallUse {
            callee,
            prototype,
            supplies: [Supply::UNKNOWN].into_iter().chain((1..).zip(call.inputs()).map(supply)).collect(),
            result: Demand { pointee, ..Demand::of(module, *call, self.is_coerced(noundef, 0)) },
            passes_object: call.inputs().any(is_object),
            spot: Spot::default(),
            is_in_input: false,
        };
        let CallGroups { groups, pending, .. } = &mut self.calls;
        let group = groups.entry((callee, signature, subtarget)).or_default();
        // Users come newest first, so of two calls that are alike, the later one here is the earlier in the source.
        match group.iter().find(|&&known| new.covers(&pending[known].0)) {
            Some(&known) => pending[known] = (new, call, declaration),
            None if group.iter().any(|&known| pending[known].0.covers(&new)) => {}
            None => {
                group.push(pending.len());
                pending.push((new, call, declaration));
            }
        }
    }

    pub fn add_call_groups(&mut self) {
        for (mut call, instruction, declaration) in std::mem::take(&mut self.calls.pending) {
            call.spot = self.spot(*instruction);
            // Flang makes a declaration up from the first call.
            if let Some(declaration) = declaration.filter(|_| self.language != SourceLanguage::Fortran) {
                call.prototype.source_type = self.source_type(declaration);
                call.prototype.spot = self.spot(*declaration);
            }
            self.interface.calls.push(call);
        }
    }

    /// Front ends mark a scalar of the source `noundef`, and not a piece of a structure.
    fn is_coerced(&self, noundef: u64, index: u32) -> bool {
        let is_marked = noundef >> index.min(63) & 1 == 1;
        match self.language {
            // Clang marks no result in C.
            SourceLanguage::C => !is_marked && index > 0,
            // Unoptimised Rust marks nothing, but on x86 its pieces are no wider than their structure.
            SourceLanguage::Rust => !is_marked && self.cx.triple().intrinsic_prefix != "x86",
            SourceLanguage::Fortran | SourceLanguage::Unknown => false,
        }
    }

    /// How a variable that holds this function's address refers to it.
    pub fn refer_to(&mut self, function: Global<'m>) -> Option<FunctionRef> {
        match function.is_local() {
            true => self.define(function).map(FunctionRef::Own),
            false => Some(FunctionRef::Named(self.name(function))),
        }
    }

    /// Gives its index in the interface. None if it is no function, or nothing shows its parameters.
    #[inline(never)]
    fn define(&mut self, global: Global<'m>) -> Option<TableIndex> {
        if let Some(&known) = self.calls.defined.get(&global) {
            return known;
        }
        let index = body_of(global).map(|body| {
            let function = self.describe(global, body);
            push(&mut self.interface.functions, function)
        });
        self.calls.defined.insert(global, index);
        index
    }

    fn describe(&mut self, global: Global<'m>, body: Function<'m>) -> DefinedFunction {
        let (module, (signature, noundef)) = (self.cx.module, self.signature_of_function(body));
        let (subtarget, source_type, spot) =
            (self.subtarget(body), self.source_type(*body), self.spot(**body));
        let prototype = Prototype { signature, subtarget, source_type, spot };
        let signature = self.interface.signature(&prototype);
        let demand = |(index, argument): (u32, _)| {
            let value = &signature.values[index as usize];
            let is_indirect =
                self.interface.members(&prototype, index as usize).is_some_and(|it| it.are_behind(value));
            let pointee =
                (is_indirect || value.is_by_value()).then(|| ByteSet::read_through(module, argument, None));
            let own = Demand::of_argument(module, argument, self.is_coerced(noundef, index));
            Demand { bytes: pointee.filter(|_| value.is_by_value()).unwrap_or(own.bytes), pointee, ..own }
        };
        let written = |(index, bytes): (usize, u64)| {
            Some(written_extent(module, body.arguments().nth(index - 1)?).unwrap_or(bytes))
        };
        let result_bytes_written = signature.struct_return().and_then(written).unwrap_or_default();
        let demands =
            [Demand::default()].into_iter().chain((1..).zip(body.arguments()).map(demand)).collect();
        let returns = body
            .blocks()
            .filter_map(|block| block.terminator())
            .filter(|last| last.opcode() == Opcode::LLVMRet);
        let result = returns
            .map(|last| last.operand(0).map_or(Supply::UNKNOWN, |value| Supply::of(value, RANGE_DEPTH)))
            .reduce(Supply::or)
            .map(|supply| Supply { is_coerced: self.is_coerced(noundef, 0), ..supply });
        let starts_list =
            |call: Instruction| call.callee().is_some_and(|it| it.name_starts_with("llvm.va_start"));
        DefinedFunction {
            name: self.name(global),
            sharing: Sharing::of(global),
            prototype,
            demands,
            result,
            result_bytes_written,
            reads_variable_arguments: body.value_type().is_variadic() && body.instructions().any(starts_list),
        }
    }
}

impl CallUse {
    /// Whether whatever is wrong with the other call is wrong with this one too.
    fn covers(&self, other: &Self) -> bool {
        self.result.covers(other.result)
            && self.passes_object >= other.passes_object
            && self.supplies.iter().zip(&other.supplies).all(|(&own, &theirs)| own.or(theirs) == own)
    }
}

fn holds_constant(pointer: Value) -> bool {
    let stores =
        pointer.users().filter_map(Value::as_instruction).filter(|user| user.opcode() == Opcode::LLVMStore);
    let mut stored = stores.filter_map(|store| store.operand(0)).peekable();
    pointer.as_global().is_some_and(Global::is_read_only)
        || (pointer.is_alloca() && stored.peek().is_some() && stored.all(Value::is_constant_data))
}

pub(super) fn calls_of(address: Value<'_>) -> impl Iterator<Item = Instruction<'_>> {
    address.users().filter_map(Value::as_instruction).filter(move |call| call.called() == Some(address))
}

/// The code that a call of this global runs. For an ifunc, it is one of the functions that the resolver picks from.
fn body_of(global: Global<'_>) -> Option<Function<'_>> {
    let function = match global.as_function() {
        Some(function) => function,
        None if global.is_variable() => return None,
        None if global.is_ifunc() => {
            let resolver = global.operand(0)?.as_function()?;
            let results = resolver.instructions().filter(|instruction| instruction.called().is_none());
            globals_in(results.flat_map(|instruction| instruction.operands()))
                .filter_map(|choice| choice.as_function())
                .find(|choice| choice.value_type() == global.value_type() && !choice.is_declaration())?
        }
        None => global.operand(0)?.as_global()?.object().filter(|_| is_at_start(global))?.as_function()?,
    };
    (!function.is_declaration()).then_some(function)
}

/// The same, unless a link may replace it.
fn final_body_of(global: Global<'_>) -> Option<Function<'_>> {
    body_of(global).filter(|_| !matches!(Sharing::of(global), Sharing::Declared | Sharing::Weak))
}

fn is_at_start(alias: Global) -> bool {
    alias.module().base_and_offset(*alias).1 == 0
}
