//! Which calls, intrinsics and inline assembly are worth a probe.

use super::{Rarity, Survey};
use crate::backend::Probe;
use crate::llvm::{Attribute, Function, Instruction, Opcode, TypeKind};

/// Intrinsics that never become code.
const MARKERS: [&str; 10] = [
    "dbg.",
    "lifetime.",
    "assume",
    "expect",
    "invariant.",
    "experimental.noalias",
    "is.constant",
    "objectsize",
    "launder.",
    "fake.use",
];
/// Intrinsics that every processor with a C library lowers, besides the pure arithmetic ones.
const EVERYDAY: [&str; 12] = [
    "mem",
    "va_",
    "trap",
    "debugtrap",
    "ubsantrap",
    "prefetch",
    "stack",
    "eh.typeid",
    "masked.",
    "load.relative",
    "experimental.constrained.",
    "experimental.memset.pattern",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Callee {
    Marker,
    Ordinary,
    /// An everyday intrinsic, or a library function that the backend knows.
    Operation,
    Unusual,
}

impl<'m> Survey<'_, 'm> {
    pub(super) fn probe_for_call(&mut self, call: Instruction<'m>, notable: Rarity) -> Option<Probe<'m>> {
        let kind = match call.callee() {
            Some(callee) => self.callee(callee),
            None if call.inline_assembly().is_some() => return self.probe_for_assembly(call),
            None => Callee::Ordinary,
        };
        let (signature, convention) = (kind != Callee::Marker).then(|| call.call_signature())??;
        let is_suspect = match kind {
            Callee::Unusual => true,
            Callee::Operation if self.depth.calls => true,
            _ => {
                self.is_notable_signature(signature, convention, notable)
                    || (self.depth.calls && call.has_on_parameter(Attribute::ByValue))
            }
        };
        let is_token = |value: crate::llvm::Value| {
            value.ty().kind() == TypeKind::Abstract && value.as_instruction().is_some()
        };
        is_suspect.then(|| {
            if call.inputs().chain([*call]).any(is_token) {
                Probe::InContext(call)
            } else if kind == Callee::Ordinary {
                Probe::Anonymous(call)
            } else {
                Probe::Operation(call)
            }
        })
    }

    fn probe_for_assembly(&mut self, call: Instruction<'m>) -> Option<Probe<'m>> {
        self.assembly.push(call);
        let assembly = call.inline_assembly().filter(|_| call.opcode() != Opcode::LLVMCallBr)?;
        // `%rax` belongs to x86-64, while `%lo(x)` is a relocation.
        let names_register = |rest: &str| {
            let after = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
            rest.starts_with(|c: char| c.is_ascii_alphabetic()) && !after.starts_with('(')
        };
        let (architecture, template) = (self.backend.triple.architecture, &assembly.template);
        let may_be_foreign = match architecture {
            "x86_64" => false,
            "i386" => template.contains("%r"),
            _ => template.split('%').skip(1).any(names_register),
        };
        if may_be_foreign && !template.contains(['\n', ';']) && !self.defines_assembly_macros() {
            return Some(Probe::Operation(call));
        }
        let is_generic = |constraint: &str| {
            constraint.starts_with('~') || constraint.chars().all(|c| "=&*%rmin0123456789|".contains(c))
        };
        (!assembly.constraints.split(',').all(is_generic)).then_some(Probe::Anonymous(call))
    }

    /// Text that relies on a macro from elsewhere cannot be assembled alone.
    fn defines_assembly_macros(&mut self) -> bool {
        let module = self.backend.module;
        *self.defines_assembly_macros.get_or_insert_with(|| {
            let inline =
                module.functions().flat_map(Function::instructions).filter_map(Instruction::inline_assembly);
            let mut texts = inline.map(|assembly| assembly.template).chain([module.assembly()]);
            texts.any(|text| text.contains(".macro") || text.contains(".include"))
        })
    }

    fn callee(&mut self, callee: Function<'m>) -> Callee {
        if !callee.is_intrinsic() && !self.depth.calls {
            return Callee::Ordinary;
        }
        let (library, depth) = (self.library, self.depth);
        *self.callees.entry(callee).or_insert_with(|| {
            let name = callee.name();
            let is_among = |prefixes: &[&str]| {
                name.strip_prefix("llvm.")
                    .is_some_and(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
            };
            match () {
                () if !callee.is_intrinsic() => {
                    if library.may_expand(callee) {
                        Callee::Operation
                    } else {
                        Callee::Ordinary
                    }
                }
                () if callee.is_target_intrinsic() => Callee::Unusual,
                () if is_among(&MARKERS) => Callee::Marker,
                () if is_among(&["type.", "public.type."]) && depth.lowering_follows => Callee::Marker,
                () if callee.has(Attribute::Speculatable) || is_among(&EVERYDAY) => Callee::Operation,
                () if depth.lowering_follows => Callee::Marker,
                () => Callee::Unusual,
            }
        })
    }
}
