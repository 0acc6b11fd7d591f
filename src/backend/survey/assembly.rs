//! Which inline assembly is worth a probe.

use super::Survey;
use crate::analysis::InlineAssemblyCalls;
use crate::backend::Probe;
use crate::llvm::{Instruction, Opcode};

impl<'m> Survey<'_, 'm> {
    pub(super) fn probe_for_assembly(&mut self, call: Instruction<'m>) -> Option<Probe<'m>> {
        let assembly = call.inline_assembly()?;
        let lacks_immediate = lacks_immediate(call, &assembly.constraints);
        if call.opcode() == Opcode::LLVMCallBr {
            return lacks_immediate.then_some(Probe::InContext(call));
        }
        // `%rax` belongs to x86-64, while `%lo(x)` is a relocation.
        let names_register = |rest: &str| {
            let after = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
            rest.starts_with(|c: char| c.is_ascii_alphabetic()) && !after.starts_with('(')
        };
        let (architecture, template) = (self.cx.triple().architecture, &assembly.template);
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
        let registers =
            assembly.constraints.split(',').filter(|constraint| constraint.ends_with('r')).count();
        let is_crowded = registers > if architecture == "i386" { 4 } else { 12 };
        (lacks_immediate || is_crowded || !assembly.constraints.split(',').all(is_generic))
            .then_some(Probe::Anonymous(call))
    }

    /// Text that relies on a macro from elsewhere cannot be assembled alone.
    fn defines_assembly_macros(&mut self) -> bool {
        let (cx, module) = (self.cx, self.cx.module);
        *self.defines_assembly_macros.get_or_insert_with(|| {
            let inline = cx.get::<InlineAssemblyCalls>().iter().filter_map(|call| call.inline_assembly());
            let mut texts = inline.map(|assembly| assembly.template).chain([module.assembly()]);
            texts.any(|text| text.contains(".macro") || text.contains(".include"))
        })
    }
}

/// Whether an operand that must be an immediate is known only at run time.
fn lacks_immediate(call: Instruction, constraints: &str) -> bool {
    let takes_argument = |constraint: &&str| {
        !constraint.starts_with(['~', '!']) && (!constraint.starts_with('=') || constraint.contains('*'))
    };
    let mut arguments = constraints.split(',').filter(takes_argument).zip(call.inputs());
    arguments.any(|(constraint, argument)| matches!(constraint, "i" | "n") && !argument.is_constant())
}
