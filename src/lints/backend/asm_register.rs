use super::processor;
use crate::analysis::{ModuleContext, names_foreign_register};
use crate::backend::Rejection;
use crate::lints::Rank;
use crate::llvm::{DiagnosticKind, Topic};
use crate::model::Finding;

lint! {
    /// Inline assembly that asks for a register or a constraint that the subtarget lacks.
    ///
    /// An immediate operand that is not a constant, and more register operands than there are
    /// registers, count too. Any other fault in the text is for `backend-failure`.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "aarch64-unknown-linux-gnu"
    /// define i32 @status() {
    ///   %value = call i32 asm "", "={eax}"()
    ///   ret i32 %value
    /// }
    /// ```
    /// ```sh
    /// irlint example.ll
    /// ```
    ///
    /// ## Fix
    ///
    /// Use this target's registers, or put the statement behind a test for its own target.
    "backend-asm-register", Error, [Rejection(Rank::Construct, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    let text = rejection.instruction()?.inline_assembly()?.template;
    if rejection.diagnostic.kind == DiagnosticKind::Assembler
        && !names_foreign_register(cx.triple().architecture, &text)
    {
        return None;
    }
    let processor = processor(cx, rejection);
    Some(if rejection.diagnostic.mentions(Topic::AsmOperand) {
        Finding::new("an operand of this inline assembly does not fit its constraint")
.help("pass a constant in the constraint's range, through a macro if need be, or allow a register with `r`")
    } else if rejection.diagnostic.mentions(Topic::RegisterPressure) {
        Finding::new(format!("this inline assembly needs more registers than {processor} has free"))
            .help("pass some operands in memory, with `m`")
    } else {
        Finding::new(format!("this inline assembly uses a register or constraint that {processor} lacks"))
            .help("use this target's registers, or compile the statement only for its own target")
    })
}
