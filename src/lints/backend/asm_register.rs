use super::processor;
use crate::analysis::{ModuleContext, names_foreign_register};
use crate::backend::{Backend, Rejection};
use crate::lints::Rank;
use crate::lints::spelling::rust_or;
use crate::llvm::{DiagnosticKind, Topic};
use crate::model::Finding;

lint! {
    /// Inline assembly that asks for a register or a constraint that the subtarget lacks.
    ///
    /// The front end passes the constraints on as text, so only the backend finds that it has no such
    /// register, and it stops the compile.
    ///
    /// The lint also reports an immediate operand that is not a constant, more register operands than there
    /// are registers, and a write to a reserved register such as the frame pointer. Any other fault in the
    /// text is reported by `backend-failure`.
    ///
    /// ## Example
    ///
    /// `call.c`:
    /// ```c
    /// int system_call(int number) {
    ///   register int r7 __asm__("r7") = number;
    ///   __asm__ volatile("svc 0" : "+r"(r7));
    ///   return r7;
    /// }
    /// ```
    /// ```sh
    /// clang --target=thumbv7em-none-eabi -g -O2 -fno-omit-frame-pointer -c -emit-llvm call.c
    /// irlint call.bc
    /// ```
    /// ```text
    /// call.c:3:3: error: this inline assembly writes `r7`, which is the frame pointer here [backend-asm-register]
    ///   |
    /// 3 |   __asm__ volatile("svc 0" : "+r"(r7));
    ///   |   ^^^^^^^
    ///   |
    ///   = note: in `system_call`, in call.bc
    ///   = note: LLVM: write to reserved register 'R7'
    ///   = help: compile with `-fomit-frame-pointer`, or save and restore the register inside the assembly
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc call.bc
    /// ```
    /// ```text
    /// write to reserved register 'R7'
    /// ```
    ///
    /// For the other causes LLVM says "couldn't allocate output register for constraint", "invalid operand
    /// for inline asm constraint" or "inline assembly requires more registers than available".
    ///
    /// ## Fix
    ///
    /// Use a register that the target has and does not reserve, or put the statement behind a test for its
    /// own target. Thumb code keeps its frame pointer in r7, so here it is enough to do without one.
    ///
    /// ```diff
    /// -clang --target=thumbv7em-none-eabi -g -O2 -fno-omit-frame-pointer -c -emit-llvm call.c
    /// +clang --target=thumbv7em-none-eabi -g -O2 -fomit-frame-pointer -c -emit-llvm call.c
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Inline Assembler Expressions](https://llvm.org/docs/LangRef.html#inlineasmexprs)
    "backend-asm-register", Error, [Rejection(Rank::Construct, describe)]
}

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    let text = rejection.instruction()?.inline_assembly()?.template;
    if rejection.diagnostic.kind == DiagnosticKind::Assembler
        && !names_foreign_register(cx.triple().architecture, &text)
    {
        return None;
    }
    let (processor, diagnostic, language) = (processor(cx, rejection), &rejection.diagnostic, cx.language());
    let omit = rust_or(language, "-Cforce-frame-pointers=no", "-fomit-frame-pointer");
    let is_frame_pointers_fault = || Backend::of(cx).takes_without_frame_pointer(rejection);
    let (message, help) = if diagnostic.mentions(Topic::AsmOperand) {
        let help = rust_or(
            language,
            "pass a constant that the instruction can hold, or use a `reg` operand",
            "pass a constant in the constraint's range, through a macro if need be, or allow a register with `r`",
        );
        ("an operand of this inline assembly does not fit its constraint".to_owned(), help.to_owned())
    } else if diagnostic.mentions(Topic::RegisterPressure) {
        let mut help =
            format!("pass some operands {}", rust_or(language, "behind one pointer", "in memory, with `m`"));
        if is_frame_pointers_fault() {
            help += &format!(", or free the frame pointer with `{omit}`");
        }
        (format!("this inline assembly needs more registers than {processor} has free"), help)
    } else if diagnostic.mentions(Topic::ReservedRegister) {
        let register =
            diagnostic.quoted_word().map_or("a register".to_owned(), |it| format!("`{}`", it.to_lowercase()));
        let save = "save and restore the register inside the assembly";
        match is_frame_pointers_fault() {
            true => (
                format!("this inline assembly writes {register}, which is the frame pointer here"),
                format!("compile with `{omit}`, or {save}"),
            ),
            false => (
                format!("this inline assembly writes {register}, which is reserved"),
                format!("use another register, or {save}"),
            ),
        }
    } else {
        (
            format!("this inline assembly uses a register or constraint that {processor} lacks"),
            "use this target's registers, or compile the statement only for its own target".to_owned(),
        )
    };
    Some(Finding::new(message).help(help))
}
