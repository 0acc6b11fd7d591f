use super::wording::finding;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// A pass has deleted a null check that the programmer meant to protect something.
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
    /// clang -O2 -g -Xclang -disable-llvm-passes -c -emit-llvm example.c
    /// irlint -O2 example.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Move the check above the first use, or take `nonnull` off the parameter. If the pointer is never null, remove the check.
    "ub-deleted-null-check", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault) -> Option<Finding> {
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
