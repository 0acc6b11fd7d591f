use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::lints::spelling::rust_or;
use crate::model::Finding;

lint! {
    /// A write to a constant, to a string literal, to code, or to a GPU's constant address space.
    ///
    /// The optimiser deletes the write, even if another file defines the variable as writable. Otherwise it faults.
    /// The lint is silent for a `volatile` write.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// extern const unsigned long port_base;
    /// void set_port_base(unsigned long base) { *(unsigned long *)&port_base = base; }
    /// ```
    /// ```sh
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:2:71: warning: this writes to the constant `port_base` [ub-constant-write]
    ///   |
    /// 2 | void set_port_base(unsigned long base) { *(unsigned long *)&port_base = base; }
    ///   |                                                                       ^
    ///   |
    ///   = note: in `set_port_base`
    ///   = note: caused by the pass `instcombine`
    ///   = help: write to a variable that is not declared `const`
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. At `-O2` the variable keeps its old value, and this program exits with 1.
    ///
    /// `main.c`:
    /// ```c
    /// unsigned long port_base;
    /// void set_port_base(unsigned long);
    /// int main(void) { set_port_base(0x3f8); return port_base != 0x3f8; }
    /// ```
    /// ```sh
    /// clang main.c example.o && ./a.out
    /// ```
    ///
    /// ## Fix
    ///
    /// Declare the variable without `const`, at least in the file that sets it.
    ///
    /// ```diff
    /// -extern const unsigned long port_base;
    /// +extern unsigned long port_base;
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Global Variables](https://llvm.org/docs/LangRef.html#globalvars)
    "ub-constant-write", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, language: SourceLanguage) -> Option<Finding> {
    let (target, help) = match fault.kind {
        FaultKind::ConstantWrite => (
            fault.object.as_ref().map_or("a string literal or other constant memory".to_owned(), |name| {
                format!("the constant {name}")
            }),
            rust_or(
                language,
                "write to a `static mut`, an atomic or an `UnsafeCell`",
                "write to a variable that is not declared `const`",
            ),
        ),
        FaultKind::CodeWrite => (
            fault.object.as_ref().map_or("code".to_owned(), |name| format!("the code of {name}")),
            "to patch code, make its page writable and use a `volatile` pointer",
        ),
        _ => return None,
    };
    Some(finding(fault, format!("this writes to {target}")).help(help))
}
