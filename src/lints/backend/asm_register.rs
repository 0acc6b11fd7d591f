use super::{processor, report_rejections};
use crate::backend::Cause;
use crate::lints::Findings;
use crate::report::Finding;
use crate::subject::Subject;

lint! {
    /// Inline assembly that asks for a register or a constraint that the subtarget lacks.
    ///
    /// An immediate operand that is not a constant, and more register operands than there are
    /// registers, count too. The constraints are always checked. The text is assembled only if it is
    /// one statement that names a `%register` off x86-64; `--confirm` assembles all of it.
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
    "backend-asm-register", Error, [Module(check)]
}

fn check(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        (rejection.cause == Cause::AssemblyRegister).then(|| {
            if rejection.reason.contains("invalid operand for inline asm constraint") {
                return Finding::new("an operand of this inline assembly does not fit its constraint")
                    .help("pass a constant in the constraint's range, through a macro if need be, or allow a register with `r`");
            }
            if rejection.reason.contains("more registers than available") {
                return Finding::new(format!(
                    "this inline assembly needs more registers than {} has free",
                    processor(subject, rejection)
                ))
                .help("pass some operands in memory, with `m`");
            }
            Finding::new(format!(
                "this inline assembly uses a register or constraint that {} lacks",
                processor(subject, rejection)
            ))
            .help("use this target's registers, or compile the statement only for its own target")
        })
    });
}
