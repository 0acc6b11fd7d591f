use super::{call_mismatch, wording};
use crate::link::Program;
use crate::link::abi::{NEEDS, OptionClash, VariableFault};
use crate::lints::ProgramFindings;
use crate::lints::bytes;
use crate::llvm::quoted;

lint! {
    /// Files built with options that change the ABI, which share something that the option affects.
    ///
    /// Each file is right by itself, and the linker compares no options. So the program links, and one side
    /// reads its values from the wrong registers or offsets.
    ///
    /// The options are the float ABI, `-mregparm`, `-fshort-enums` and `-fshort-wchar`. Files that
    /// differ in one of them can be linked safely as long as nothing that it affects crosses between
    /// them, so the difference alone is not reported.
    ///
    /// An enumeration or a `wchar_t` crosses if it lies in a shared variable, or in what an argument
    /// holds or points to. Only debug information shows that, so compile with `-g`.
    ///
    /// ## Example
    ///
    /// `cell.c`:
    /// ```c
    /// int cell(int row, int column) { return row * 80 + column; }
    /// ```
    /// `main.c`:
    /// ```c
    /// int cell(int row, int column);
    /// void _exit(int status);
    /// void _start(void) { _exit(cell(2, 5) != 165); }
    /// ```
    /// ```sh
    /// clang --target=i386-linux-gnu -g -O2 -c -emit-llvm -mregparm=3 cell.c
    /// clang --target=i386-linux-gnu -g -O2 -c -emit-llvm main.c
    /// irlint main.bc cell.bc
    /// ```
    /// ```text
    /// main.c:3:27: warning: `cell` is built with `-mregparm=3`, but this call with `-mregparm=0` [abi-option-mismatch]
    ///   |
    /// 3 | void _start(void) { _exit(cell(2, 5) != 165); }
    ///   |                           ^^^^
    ///   |
    ///  ::: cell.c:1:1
    ///   |
    /// 1 | int cell(int row, int column) { return row * 80 + column; }
    ///   | ----------------------------------------------------------- it is defined here as `int (int, int)`, which is `i32 (i32 inreg, i32 inreg)` in IR
    ///   |
    ///  ::: main.c:1:1
    ///   |
    /// 1 | int cell(int row, int column);
    ///   | ------------------------------ it is declared here as `int (int, int)`, which is `i32 (i32, i32)` in IR
    ///   |
    ///   = note: in `_start`, in main.bc
    ///   = note: the callee reads whatever is left in eax, while the call puts the value at byte 0 of the stack
    ///   = help: compile both files with the same setting of `-mregparm`
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. The program links, computes another cell, and so exits with 1.
    /// ```sh
    /// clang -m32 -w -nostdlib main.bc cell.bc -lc && ./a.out
    /// ```
    ///
    /// ## Fix
    ///
    /// Compile both files with the same option. Where that cannot be done, fix the ABI in the shared
    /// header, with `__attribute__((regparm(N)))`, `__attribute__((pcs("aapcs")))` or types of a fixed size.
    ///
    /// ```diff
    /// -clang --target=i386-linux-gnu -g -O2 -c -emit-llvm -mregparm=3 cell.c
    /// +clang --target=i386-linux-gnu -g -O2 -c -emit-llvm cell.c
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Parameter Attributes](https://llvm.org/docs/LangRef.html#paramattrs)
    "abi-option-mismatch", Warning, [Program(NEEDS, check)]
}

const SHIFTED: &str = "the two files lay out the same memory differently, so each reads wrong values";

fn check(program: &Program, findings: &mut ProgramFindings) {
    for pair in &program.abi().calls {
        let Some(clash) = &pair.clash else { continue };
        let (message, help) = describe(pair.symbol(), clash);
        let outcome =
            pair.fault.as_ref().map_or(SHIFTED.to_owned(), |fault| call_mismatch::describe(pair, fault).1);
        findings.add_in(pair.unit, wording::at_call(program, pair, message).note(outcome).help(help));
    }
    for mismatch in &program.abi().variables {
        let Some(VariableFault::Option(clash)) = &mismatch.fault else { continue };
        let (message, help) = describe(mismatch.symbol(), clash);
        findings.add_in(
            mismatch.user.unit,
            wording::at_access(program, mismatch, message).note(SHIFTED).help(help),
        );
    }
    program.abi().option_gaps.iter().for_each(|(unit, gap)| findings.gap_in(*unit, gap.clone()));
}

/// The message and the help.
fn describe(symbol: &str, clash: &OptionClash) -> (String, String) {
    let name = quoted(symbol);
    let sized = |ty: &str, [here, there]: [u64; 2]| {
        format!("{name} uses `{ty}`, which has {} where it is defined, and {here} here", bytes(there))
    };
    let (message, option) = match clash {
        OptionClash::FloatAbi([here, there]) => (
            format!("{name} is built for the float ABI `{there}`, but this call for `{here}`"),
            "`-mfloat-abi` or `-mabi`",
        ),
        OptionClash::RegisterParameters([here, there]) => (
            format!("{name} is built with `-mregparm={there}`, but this call with `-mregparm={here}`"),
            "`-mregparm`",
        ),
        OptionClash::EnumSize { name, bytes } => {
            (sized(name, *bytes), "`-fshort-enums`, or the same underlying type")
        }
        OptionClash::WcharSize(bytes) => (sized("wchar_t", *bytes), "`-fshort-wchar`"),
    };
    (message, format!("compile both files with the same setting of {option}"))
}
