//! The probe for a statement of inline assembly.

use super::Survey;
use crate::analysis::includes_files;
use crate::backend::{Backend, Probe};
use crate::llvm::{Instruction, Opcode};

impl<'m> Survey<'_, 'm> {
    pub(super) fn probe_for_assembly(&mut self, call: Instruction<'m>) -> Option<Probe<'m>> {
        let assembly = call.inline_assembly()?;
        // A compiler barrier.
        if assembly.template.is_empty() && assembly.constraints.split(',').all(is_plain_clobber) {
            return None;
        }
        Some(match () {
            () if call.opcode() == Opcode::LLVMCallBr => Probe::InContext(call),
            () if self.cx.integrates_assembler() && !self.defines_assembly_macros() => Probe::Operation(call),
            () => Probe::Anonymous(call),
        })
    }

    /// Text that may rely on a macro from elsewhere can be assembled only with all the rest.
    fn defines_assembly_macros(&mut self) -> bool {
        let backend = Backend::of(self.cx);
        *self.defines_assembly_macros.get_or_insert_with(|| {
            let has_macros =
                backend.assembly_texts().any(|text| leaves_macro(&text) || includes_files(&text));
            if has_macros {
                backend.suspect_module("its assembly has macros");
            }
            has_macros
        })
    }
}

/// SystemTap's probes and Linux's exception tables purge each macro in the statement that defines it.
fn leaves_macro(text: &str) -> bool {
    text.matches(".macro").count() > text.matches(".purgem").count()
}

fn is_plain_clobber(constraint: &str) -> bool {
    matches!(constraint, "" | "~{memory}" | "~{cc}" | "~{dirflag}" | "~{fpsr}" | "~{flags}")
}
