use super::wording::finding;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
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
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Declare the variable without `const`, at least in the file that sets it.
    "ub-constant-write", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
    let (target, help) = match fault.kind {
        FaultKind::ConstantWrite => (
            fault.object.as_ref().map_or("a string literal or other constant memory".to_owned(), |name| {
                format!("the constant {name}")
            }),
            "write to a variable that is not declared `const`",
        ),
        FaultKind::CodeWrite => (
            fault.object.as_ref().map_or("code".to_owned(), |name| format!("the code of {name}")),
            "to patch code, make its page writable and use a `volatile` pointer",
        ),
        _ => return None,
    };
    Some(finding(fault, format!("this writes to {target}")).help(help))
}
