use super::wording::{self, ONE_HEADER};
use crate::analysis::BuildOptions;
use crate::link::Program;
use crate::link::abi::{NEEDS, VariableFault, VariableMismatch};
use crate::lints::ProgramFindings;
use crate::lints::bytes;
use crate::llvm::quoted;
use crate::model::Finding;

lint! {
    /// A variable that one file uses as something other than its definition.
    ///
    /// The linker matches a variable by its name alone, so the program reads the wrong bytes, overwrites a
    /// neighbour, or crashes.
    ///
    /// The variable is declared larger or more aligned than it is defined, or with a type that reads
    /// its bytes wrongly. Or it is written though it is defined `const`, read though it is a function,
    /// declared a pointer though it is an array or the reverse, or thread-local on one side only.
    /// The last of these fails the link, and the others link without a word.
    ///
    /// Only what the code does counts. A symbol that is declared as `char` for the sake of its address
    /// is not reported. A definition in an ELF object or shared library is compared by its symbol's
    /// type, size and section.
    ///
    /// ## Example
    ///
    /// `name.c`:
    /// ```c
    /// char name[] = "a long name";
    /// ```
    /// `main.c`:
    /// ```c
    /// extern char *name;
    /// int main(void) { return name[0] != 'a'; }
    /// ```
    /// ```sh
    /// clang --target=x86_64-linux-gnu -g -O2 -c -emit-llvm main.c name.c
    /// irlint main.bc name.bc
    /// ```
    /// ```text
    /// main.c:2:25: warning: `name` is declared as a pointer, but it is defined as an array [abi-variable-mismatch]
    ///   |
    /// 2 | int main(void) { return name[0] != 'a'; }
    ///   |                         ^^^^
    ///   |
    ///  ::: name.c:1:1
    ///   |
    /// 1 | char name[] = "a long name";
    ///   | ---------------------------- it is defined here as `char[]`
    ///   |
    ///   = note: in `main`, in main.bc
    ///   = note: the array's first bytes are taken for an address
    ///   = help: declare it as it is defined, in a header that both files include
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// The program links, takes the text for an address, and dies.
    /// ```sh
    /// clang main.bc name.bc && ./a.out
    /// ```
    /// ```text
    /// Segmentation fault
    /// ```
    ///
    /// ## Fix
    ///
    /// Declare the variable once, in a header that the defining file includes too.
    ///
    /// ```diff
    /// -extern char *name;
    /// +extern char name[];
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Global Variables](https://llvm.org/docs/LangRef.html#globalvars)
    "abi-variable-mismatch", Warning, [Program(NEEDS, check), Review(yield_to_offload), Review(replace_ub)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    for mismatch in &program.abi().variables {
        if let Some((message, outcome)) = describe(mismatch) {
            let help = format!("declare it as it is defined, {ONE_HEADER}");
            findings.add_in(
                mismatch.user.unit,
                wording::at_access(program, mismatch, message).note(outcome).help(help),
            );
        }
    }
}

/// The lint for offloading tells of the same two sizes, and knows what the runtime does with them.
fn yield_to_offload(_: &BuildOptions, findings: &mut Vec<Finding>) {
    super::yield_to("offload-size-mismatch", findings);
}

/// Once LTO has joined the files, two `ub` lints see the same access. This lint names both files.
fn replace_ub(build: &BuildOptions, findings: &mut Vec<Finding>) {
    let own = findings.iter().filter(|finding| finding.lint == LINT.info.name);
    let told: Vec<_> = own.filter_map(|finding| finding.symbol.clone()).collect();
    // In lld this lint reports only when the link ends, on every access to a variable of the joined modules.
    let is_told = |symbol: &String| build.is_in_lld || told.contains(symbol);
    findings.retain(|finding| {
        let is_access = matches!(finding.lint.as_str(), "ub-constant-write" | "ub-out-of-bounds");
        !(is_access && finding.is_in_optimised_code && finding.symbol.as_ref().is_some_and(is_told))
    });
}

/// The message, and what will happen.
fn describe(mismatch: &VariableMismatch) -> Option<(String, &'static str)> {
    let (name, used, defined) = (quoted(mismatch.symbol()), mismatch.user.item, mismatch.owner.form());
    Some(match mismatch.fault.as_ref()? {
        VariableFault::Copy | VariableFault::Option(_) => return None,
        VariableFault::Function => (
            format!("{name} is used as a variable, but it is defined as a function"),
            "a read gives bytes of machine code, and a write faults",
        ),
        VariableFault::ThreadLocal => {
            let [here, there] = if used.is_thread_local { ["", "not "] } else { ["not ", ""] };
            (
                format!("{name} is {here}declared thread-local, but its definition is {there}thread-local"),
                "the linker refuses the two files",
            )
        }
        VariableFault::Constant => (
            format!("{name} is written, but it is defined as a constant"),
            "it is in read-only memory, so the write faults or is lost",
        ),
        VariableFault::Array => (
            format!("{name} is declared as a pointer, but it is defined as an array"),
            "the array's first bytes are taken for an address",
        ),
        VariableFault::Pointer => (
            format!("{name} is declared as an array, but it is defined as a pointer"),
            "the pointer's own bytes are taken for the elements",
        ),
        VariableFault::Larger(size) => (
            format!("{name} is used as {}, but it is defined with {}", bytes(*size), defined.bytes),
            "an access past its end reads or overwrites whatever follows it",
        ),
        VariableFault::Type => (
            format!(
                "{name} is declared with another type than {}",
                wording::defined_type(&mismatch.owner).unwrap_or("its definition".to_owned())
            ),
            "its bytes are taken for that type, without a conversion",
        ),
        VariableFault::Aligned(alignment) => (
            format!(
                "{name} is declared with an alignment of {alignment}, but it is defined with {}",
                defined.alignment
            ),
            "an instruction that needs the alignment faults, depending on where the linker puts the variable",
        ),
    })
}
