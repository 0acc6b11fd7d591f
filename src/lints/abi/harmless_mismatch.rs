use super::wording::{self, ONE_HEADER};
use crate::link::Program;
use crate::link::abi::NEEDS;
use crate::lints::ProgramFindings;
use crate::lints::bytes;
use crate::llvm::quoted;

lint! {
    /// A use that differs from its definition in a way that this target forgives.
    ///
    /// Examples on x86-64 are an extra argument, a missing one that is never read, an ignored result,
    /// and a pointer passed as a `long`. C calls each of them undefined, and another target may punish
    /// them. Turn this lint on before a port, above all to WebAssembly, or before using CFI.
    ///
    /// It compares IR types, so it also lists correct calls between languages, whose compilers
    /// describe one structure in different ways.
    ///
    /// ## Example
    ///
    /// `push.c`:
    /// ```c
    /// int depth;
    /// int push(int count) { return depth += count; }
    /// ```
    /// `main.c`:
    /// ```c
    /// void push(int count);
    /// int main(void) { push(4); }
    /// ```
    /// ```sh
    /// clang --target=x86_64-linux-gnu -g -O2 -c -emit-llvm main.c push.c
    /// irlint -W abi-harmless-mismatch main.bc push.bc
    /// ```
    /// ```text
    /// main.c:2:18: warning: `push` is used with another signature than it is defined with [abi-harmless-mismatch]
    ///   |
    /// 2 | int main(void) { push(4); }
    ///   |                  ^^^^
    ///   |
    ///  ::: push.c:2:1
    ///   |
    /// 2 | int push(int count) { return depth += count; }
    ///   | ---------------------------------------------- it is defined here as `int (int)`
    ///   |
    ///  ::: main.c:1:1
    ///   |
    /// 1 | void push(int count);
    ///   | --------------------- it is declared here as `void (int)`
    ///   |
    ///   = note: in `main`, in main.bc
    ///   = note: on this target, every value that is read arrives
    ///   = help: declare it as it is defined, in a header that both files include
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing goes wrong on x86-64. For WebAssembly, the linker warns and the call traps.
    /// ```sh
    /// clang --target=wasm32 -nostdlib -Wl,--no-entry,--export-all main.c push.c
    /// ```
    /// ```text
    /// function signature mismatch: push
    /// ```
    ///
    /// ## Fix
    ///
    /// Declare it once, in a header that the defining file includes too.
    ///
    /// ```diff
    /// -void push(int count);
    /// +int push(int count);
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`Lint.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Analysis/Lint.cpp), which calls it "Call return type mismatches callee return type"
    "abi-harmless-mismatch", Allow, [Program(NEEDS, check)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    let help = format!("declare it as it is defined, {ONE_HEADER}");
    for pair in program.abi().calls.iter().filter(|pair| !pair.is_harmful()) {
        let message =
            format!("{} is used with another signature than it is defined with", quoted(pair.symbol()));
        let finding =
            wording::at_call(program, pair, message).note("on this target, every value that is read arrives");
        findings.add_in(pair.unit, finding.help(&help));
    }
    for mismatch in program.abi().variables.iter().filter(|mismatch| mismatch.fault.is_none()) {
        let (name, defined) = (quoted(mismatch.symbol()), mismatch.owner.form());
        let message = match defined.is_function {
            true => format!("{name} is declared as a variable, but it is defined as a function"),
            false => format!(
                "{name} is declared with {}, but it is defined with {}",
                bytes(mismatch.user.item.bytes),
                defined.bytes
            ),
        };
        let finding =
            wording::at_access(program, mismatch, message).note("no access that irlint can see goes wrong");
        findings.add_in(mismatch.user.unit, finding.help(&help));
    }
}
