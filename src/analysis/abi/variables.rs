//! The variables that a module declares or defines, and what its code does to them.

use super::functions::calls_of;
use super::tables::InterfaceBuilder;
use super::{
    CalleeRef, InterfaceScope, LeafClass, Sharing, SourceLanguage, Spot, VariableAccesses, VariableForm,
    VariableUse,
};
use crate::analysis::accesses::{AccessKind, MemoryAccess, visit_accesses};
use crate::llvm::{Global, Instruction, Linkage, Module, Opcode, Type, TypeKind, Value};

/// The functions in a larger variable are not listed, so that big tables cost nothing.
const LARGEST_HOLDER: u64 = 512;

/// As [`VariableAccesses`], with the instructions themselves. An initializer's use has none.
#[derive(Default)]
struct AccessSummary<'m> {
    any: Option<Option<Instruction<'m>>>,
    escaped: Option<Option<Instruction<'m>>>,
    direct: Option<Instruction<'m>>,
    written: Option<Instruction<'m>>,
    indexed: Option<Instruction<'m>>,
    farthest: Option<(u64, Instruction<'m>)>,
    farthest_certain: Option<(u64, Instruction<'m>)>,
    most_aligned: Option<(u64, Instruction<'m>)>,
    may_change: bool,
    holds: Vec<(i64, Global<'m>)>,
    /// The calls of an address that is loaded from this offset.
    calls: Vec<(i64, Instruction<'m>)>,
    /// The same for an offset that is not constant.
    indexed_calls: Vec<Instruction<'m>>,
    /// Whether anything is read from it for another purpose than to be tested and called.
    has_other_reads: bool,
}

impl<'m> InterfaceBuilder<'_, 'm> {
    pub fn add_variables(&mut self) {
        let module = self.cx.module;
        let is_variable = |global: &Global| global.object().is_some_and(Global::is_variable);
        let globals = module.variables().chain(module.aliases_and_ifuncs().filter(is_variable));
        for global in globals {
            let is_shared = self.scope != InterfaceScope::Inner && Sharing::of(global) != Sharing::Local;
            // LTO makes local what several files have shared.
            let is_joined = self.scope == InterfaceScope::Joined && global.linkage() != Linkage::Private;
            let is_plain_data =
                || global.is_read_only() && global.initializer().is_some_and(Value::is_constant_data);
            let may_hold_code =
                || global.is_emitted() && !is_plain_data() && has_pointer(global.value_type(), 3);
            if (is_shared || is_joined || may_hold_code()) && !global.is_reserved() {
                self.add_variable(global, is_shared || is_joined);
            }
        }
        if self.scope == InterfaceScope::Joined {
            let is_accessed =
                |user: Value| user.as_instruction().is_some_and(|it| it.opcode() == Opcode::LLVMLoad);
            // Where LTO has joined the files, a variable's declaration has become the function itself.
            for function in module.functions().filter(|function| function.users().any(is_accessed)) {
                self.add_variable(*function, true);
            }
        }
    }

    fn add_variable(&mut self, global: Global<'m>, is_wanted: bool) {
        let (module, sharing) = (self.cx.module, Sharing::of(global));
        let mut summary = AccessSummary::default();
        let initializer =
            global.initializer().filter(|_| global.size().is_some_and(|size| size <= LARGEST_HOLDER));
        initializer.into_iter().for_each(|value| summary.add_held(module, value, 0));
        summary.may_change = global.is_alias() || (global.is_emitted() && initializer.is_none());
        // Most local constants hold no function, and need no walk.
        if !is_wanted && global.is_read_only() && summary.holds.is_empty() {
            return;
        }
        visit_accesses(module, *global, &mut |access: MemoryAccess<'m>| {
            let caller = access.instruction.and_then(Instruction::function);
            if caller.is_none_or(|caller| self.cx.is_live(*caller)) {
                summary.add(access);
            }
            true
        });
        let is_fixed = global.is_read_only() && global.is_emitted() && sharing != Sharing::Weak;
        for &(offset, call) in &summary.calls {
            if is_fixed || (sharing == Sharing::Local && !summary.may_change) {
                let mut held =
                    summary.holds.iter().filter(|(at, _)| *at == offset).map(|&(_, function)| function);
                if let Some(function) = held.next().filter(|&first| held.all(|other| other == first)) {
                    self.add_call(function, call, false);
                }
            } else if is_wanted && sharing != Sharing::Local {
                let variable = self.name(global);
                self.add_to_group(CalleeRef::Stored { variable, offset }, call, None);
            }
        }
        if let Some(call) =
            summary.only_dispatch().filter(|_| sharing == Sharing::Local && !summary.may_change)
        {
            summary.holds.iter().for_each(|&(_, function)| self.add_call(function, call, false));
        }
        if !is_wanted {
            return;
        }
        if global.is_variable() {
            calls_of(*global).for_each(|call| self.add_call(global, call, true));
        }
        if summary.any.is_some() || self.cx.is_live(global) {
            let variable = self.describe_variable(global, summary);
            self.interface.variables.push(variable);
        }
    }

    fn describe_variable(&mut self, global: Global<'m>, summary: AccessSummary<'m>) -> VariableUse {
        let (module, object) = (self.cx.module, global.object().unwrap_or(global));
        let offset = if global.is_alias() { module.base_and_offset(*global).1.unsigned_abs() } else { 0 };
        let is_function = global.as_function().is_some();
        let form = match self.language {
            SourceLanguage::Rust | SourceLanguage::Fortran
                if global.value_type().kind() == TypeKind::Aggregate =>
            {
                VariableForm::Other
            }
            _ if is_function => summary
                .direct
                .and_then(|load| class(load.ty()))
                .map_or(VariableForm::Other, VariableForm::Scalar),
            _ => form(global),
        };
        let mut at =
            |instruction: Option<Instruction<'m>>| instruction.map(|instruction| self.spot(*instruction));
        let accesses = VariableAccesses {
            any: summary.any.map(|user| at(user).unwrap_or_default()),
            escaped: summary.escaped.map(|user| at(user).unwrap_or_default()),
            direct: at(summary.direct),
            written: at(summary.written),
            indexed: at(summary.indexed),
            farthest: summary.farthest.and_then(|(end, access)| Some((end, at(Some(access))?))),
            farthest_certain: summary
                .farthest_certain
                .and_then(|(end, access)| Some((end, at(Some(access))?))),
            most_aligned: summary.most_aligned.and_then(|(bytes, access)| Some((bytes, at(Some(access))?))),
            may_change: summary.may_change,
        };
        let holds = summary.holds.into_iter().filter(|_| !global.is_local());
        VariableUse {
            name: self.name(global),
            sharing: if is_function { Sharing::Declared } else { Sharing::of(global) },
            bytes: object.size().unwrap_or_default().saturating_sub(offset),
            alignment: if offset == 0 { object.alignment() } else { 0 },
            form,
            is_constant: object.is_read_only(),
            is_thread_local: object.is_thread_local(),
            has_section: object.has_section(),
            source_type: global.is_variable().then(|| self.source_type(global)).flatten(),
            spot: if global.is_emitted() && !is_function { self.spot(*object) } else { Spot::default() },
            accesses,
            holds: holds.filter_map(|(offset, function)| Some((offset, self.refer_to(function)?))).collect(),
        }
    }
}

impl<'m> AccessSummary<'m> {
    /// If all that reads a table is calls of one type, each entry is called in that way or is of no use.
    fn only_dispatch(&self) -> Option<Instruction<'m>> {
        let last = *self.indexed_calls.last().filter(|_| !self.has_other_reads && self.calls.is_empty())?;
        self.indexed_calls.iter().all(|call| call.call_signature() == last.call_signature()).then_some(last)
    }

    fn add_held(&mut self, module: Module<'m>, value: Value<'m>, offset: u64) {
        if let Some(global) = value.as_global() {
            self.holds.extend(is_code(global).then_some((offset as i64, global)));
        } else if value.ty().kind() == TypeKind::Aggregate {
            for (index, part) in (0..).zip(value.operands()).filter(|(_, part)| !part.is_constant_data()) {
                self.add_held(module, part, offset + module.member_offset(value.ty(), index));
            }
        }
    }

    /// Users come newest first, so each overwrites what a later one in the source has left.
    fn add(&mut self, access: MemoryAccess<'m>) {
        let MemoryAccess { kind, instruction, offset, bytes, alignment } = access;
        self.any = Some(instruction.or(self.any.flatten()));
        if kind == AccessKind::Escape {
            self.escaped = Some(instruction.or(self.escaped.flatten()));
        }
        let is_direct = !matches!(kind, AccessKind::Escape | AccessKind::Address);
        let Some(instruction) = instruction.filter(|_| is_direct) else {
            self.may_change = true;
            return;
        };
        self.direct = Some(instruction);
        let is_dispatch = |user: Value| {
            user.as_instruction()
                .is_some_and(|it| it.opcode() == Opcode::LLVMICmp || it.called() == Some(*instruction))
        };
        self.has_other_reads = self.has_other_reads
            || kind == AccessKind::Copy
            || (kind == AccessKind::Load && !instruction.users().all(is_dispatch));
        match (kind, offset) {
            (AccessKind::Load, Some(offset)) => {
                self.calls.extend(calls_of(*instruction).map(|call| (offset, call)))
            }
            (AccessKind::Load, None) => self.indexed_calls.extend(calls_of(*instruction)),
            (AccessKind::Copy, _) => {}
            _ => {
                self.written = Some(instruction);
                let stored = if let AccessKind::Store(value) = kind { Some(value) } else { None };
                match stored.and_then(Value::as_global).filter(|&global| is_code(global)).zip(offset) {
                    Some((function, offset)) => self.holds.push((offset, function)),
                    None => self.may_change |= !stored.is_some_and(Value::is_zero),
                }
            }
        }
        let keep_greatest = |known: &mut Option<(u64, Instruction<'m>)>, amount: u64| {
            if known.is_none_or(|(greatest, _)| amount >= greatest) {
                *known = Some((amount, instruction));
            }
        };
        match offset.zip(bytes) {
            Some((offset, bytes)) => {
                let end = bytes.saturating_add_signed(offset);
                keep_greatest(&mut self.farthest, end);
                // An unrolled loop has constant accesses that its tests may never let run.
                if offset == 0 || instruction.is_in_entry_block() {
                    keep_greatest(&mut self.farthest_certain, end);
                }
            }
            None => self.indexed = Some(instruction),
        }
        // No instruction needs more alignment than the bytes that it moves.
        let moved = bytes.and_then(u64::checked_ilog2).map_or(1, |power| 1 << power);
        keep_greatest(&mut self.most_aligned, alignment.min(moved));
    }
}

fn is_code(global: Global) -> bool {
    global.value_type().kind() == TypeKind::Function
}

fn has_pointer(ty: Type, depth: u32) -> bool {
    match ty.kind() {
        TypeKind::Aggregate => depth > 0 && ty.parts().into_iter().any(|part| has_pointer(part, depth - 1)),
        kind => matches!(kind, TypeKind::Pointer { .. }),
    }
}

fn class(ty: Type) -> Option<LeafClass> {
    match ty.kind() {
        TypeKind::Integer { .. } => Some(LeafClass::Integer),
        TypeKind::Pointer { .. } => Some(LeafClass::Pointer),
        kind => kind.is_float().then_some(LeafClass::Float),
    }
}

fn form(global: Global) -> VariableForm {
    let ty = global.value_type();
    let is_array = |ty: Type| ty.array_length().is_some();
    let points_to_array = || {
        let target = global.initializer().map(|pointer| global.module().base_and_offset(pointer).0);
        target.and_then(Value::as_global).is_some_and(|target| is_array(target.value_type()))
    };
    match class(ty) {
        Some(LeafClass::Pointer) if points_to_array() => VariableForm::PointerToArray,
        Some(class) => VariableForm::Scalar(class),
        // Clang splits an array whose initializer ends in many zeros.
        None if is_array(ty) || (ty.is_packed_literal() && ty.parts().pop().is_some_and(is_array)) => {
            let elements = std::iter::successors(ty.parts().pop(), |part| {
                part.parts().pop().filter(|_| is_array(*part))
            });
            VariableForm::Array(
                elements.last().and_then(|it| Some((class(it)?, global.module().allocation_size(it)))),
            )
        }
        None => VariableForm::Other,
    }
}
