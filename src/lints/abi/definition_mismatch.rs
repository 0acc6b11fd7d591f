use super::wording::{self};
use crate::link::Program;
use crate::link::abi::{NEEDS, VariableFault};
use crate::lints::ProgramFindings;
use crate::lints::bytes;
use crate::llvm::quoted;

lint! {
    /// Copies of an inline function, a vtable or a template's static member that differ in signature or size.
    ///
    /// Each file that uses such a definition has its own copy, and the linker keeps the first. Code
    /// that was compiled against another copy then reads past its end, calls the wrong slot of a
    /// vtable, or passes arguments in the wrong places. This breaks C++'s one-definition rule. The
    /// usual causes are a macro that only some files define, and two classes of one name.
    ///
    /// Copies that differ only in their code are not reported, since optimisation alone does that.
    ///
    /// ## Example
    ///
    /// `log.cpp`:
    /// ```cpp
    /// template <class T> struct Log { static inline T lines[DEPTH]; };
    /// int *NAME() { return Log<int>::lines; }
    /// ```
    /// ```sh
    /// clang++ --target=x86_64-linux-gnu -std=c++17 -g -c -emit-llvm -DDEPTH=4 -DNAME=few log.cpp -o few.bc
    /// clang++ --target=x86_64-linux-gnu -std=c++17 -g -c -emit-llvm -DDEPTH=64 -DNAME=many log.cpp -o many.bc
    /// irlint few.bc many.bc
    /// ```
    /// ```text
    /// log.cpp:1: warning: `Log<int>::lines` has 256 bytes here, and 16 in few.bc [abi-definition-mismatch]
    ///   |
    /// 1 | template <class T> struct Log { static inline T lines[DEPTH]; };
    ///   | ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^
    ///   |
    ///  ::: log.cpp:1:1
    ///   |
    /// 1 | template <class T> struct Log { static inline T lines[DEPTH]; };
    ///   | ---------------------------------------------------------------- it is defined here as `int[]`
    ///   |
    ///   = note: in many.bc
    ///   = note: the linker keeps only the other copy, and this file's code uses that as if it were its own
    ///   = help: compile both files with the same macros and options, or put one of the two in an unnamed namespace
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. The link keeps the copy with 16 bytes, which `many` then uses as 256.
    /// ```sh
    /// clang++ -w -shared -fPIC -Wl,-Bsymbolic few.bc many.bc -o log.so
    /// llvm-nm --print-size --radix=d log.so
    /// ```
    /// ```text
    /// 0000000000000016 V _ZN3LogIiE5linesE
    /// ```
    ///
    /// ## Fix
    ///
    /// Compile all files with the same macros. Put a class that belongs to one file in an unnamed namespace.
    ///
    /// ```diff
    /// -clang++ --target=x86_64-linux-gnu -std=c++17 -g -c -emit-llvm -DDEPTH=4 -DNAME=few log.cpp -o few.bc
    /// +clang++ --target=x86_64-linux-gnu -std=c++17 -g -c -emit-llvm -DDEPTH=64 -DNAME=few log.cpp -o few.bc
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Linkage Types](https://llvm.org/docs/LangRef.html#linkage)
    "abi-definition-mismatch", Warning, [Program(NEEDS, check)]
}

const OUTCOME: &str =
    "the linker keeps only the other copy, and this file's code uses that as if it were its own";
const HELP: &str =
    "compile both files with the same macros and options, or put one of the two in an unnamed namespace";

fn check(program: &Program, findings: &mut ProgramFindings) {
    for pair in
        program.abi().calls.iter().filter(|pair| pair.is_copy && pair.fault.is_some() && pair.clash.is_none())
    {
        let message =
            format!("two definitions of {} differ in how they pass their values", quoted(pair.symbol()));
        findings.add_in(pair.unit, wording::at_call(program, pair, message).note(OUTCOME).help(HELP));
    }
    for copy in program.abi().variables.iter().filter(|it| matches!(it.fault, Some(VariableFault::Copy))) {
        let (name, other) = (quoted(copy.symbol()), program.units[copy.owner.unit].source.origin());
        let message = format!(
            "{name} has {} here, and {} in {other}",
            bytes(copy.user.item.bytes),
            copy.owner.form().bytes
        );
        findings.add_in(copy.user.unit, wording::at_access(program, copy, message).note(OUTCOME).help(HELP));
    }
    program.abi().copy_gaps.iter().for_each(|(unit, gap)| findings.gap_in(*unit, gap.clone()));
}
