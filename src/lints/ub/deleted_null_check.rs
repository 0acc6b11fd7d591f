use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// A pass has deleted a null check that the programmer meant to protect something.
    ///
    /// The optimiser concludes that the pointer cannot be null, and drops the code that would have handled
    /// it. A null pointer then crashes the program, or goes on into code that the check was to guard.
    ///
    /// There are two cases. In the first, the pointer is used just before the check, with no call and no
    /// branch in between, and a null pointer has code of its own. In the second, the pointer is a parameter that is
    /// declared `nonnull`, which needs debug information to tell from a macro's check. Any other deleted check is
    /// left to `ub-redundant-null-check`.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// struct port { int speed, open; };
    /// int port_speed(const struct port *port) {
    ///   int speed = port->speed;
    ///   if (!port) return -1;
    ///   return speed;
    /// }
    /// ```
    /// ```sh
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:4:8: warning: this null check was deleted, because `port` has already been used [ub-deleted-null-check]
    ///   |
    /// 4 |   if (!port) return -1;
    ///   |        ^^^^
    ///   |
    ///  ::: example.c:3:21
    ///   |
    /// 3 |   int speed = port->speed;
    ///   |                     ----- this access is undefined if the pointer is null
    ///   |
    ///   = note: in `port_speed`
    ///   = note: caused by the pass `early-cse`
    ///   = help: move the check above the first use, or remove the check if the pointer is never null
    /// ```
    ///
    /// ## Without irlint
    ///
    /// The program dies where it should have returned -1.
    ///
    /// `main.c`:
    /// ```c
    /// int port_speed(const void *);
    /// int main(void) { return port_speed(0) != -1; }
    /// ```
    /// ```sh
    /// clang main.c example.o && ./a.out
    /// ```
    /// ```text
    /// Segmentation fault
    /// ```
    ///
    /// ## Fix
    ///
    /// Move the check above the first use, or take `nonnull` off the parameter. If the pointer is never null, remove the check.
    ///
    /// ```diff
    /// -  int speed = port->speed;
    ///    if (!port) return -1;
    /// +  int speed = port->speed;
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Parameter Attributes](https://llvm.org/docs/LangRef.html#paramattrs)
    "ub-deleted-null-check", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, _: SourceLanguage) -> Option<Finding> {
    let pointer = fault.object.as_deref().unwrap_or("the pointer");
    let (reason, help) = match fault.kind {
        FaultKind::CheckAfterUse => ("has already been used", "move the check above the first use"),
        FaultKind::CheckOfNonNull => {
            ("is declared `nonnull`", "list only the other parameters in the attribute")
        }
        _ => return None,
    };
    Some(
        finding(fault, format!("this null check was deleted, because {pointer} {reason}"))
            .related(fault.counterpart.clone(), "this access is undefined if the pointer is null")
            .help(format!("{help}, or remove the check if the pointer is never null")),
    )
}
