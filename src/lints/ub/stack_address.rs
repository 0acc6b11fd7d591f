use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// The address of a local variable is returned, or passed to a call that is marked `tail`.
    ///
    /// The variable is gone by the time that the address is used, so the optimiser deletes the stores that would have
    /// filled it. An address that is returned as an integer is no fault, and nor is an argument that is passed `byval`.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// char *digit(int n) {
    ///   char text[2], *result = text;
    ///   text[0] = '0' + n;
    ///   text[1] = 0;
    ///   return result;
    /// }
    /// ```
    /// ```sh
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:5:3: warning: this returns the address of the local variable `text` [ub-stack-address]
    ///   |
    /// 5 |   return result;
    ///   |   ^^^^^^
    ///   |
    ///  ::: example.c:3:11
    ///   |
    /// 3 |   text[0] = '0' + n;
    ///   |           - the optimiser deleted this code as a result
    ///   |
    ///   = note: in `digit`
    ///   = note: caused by the pass `dse`
    ///   = help: let the caller pass the memory in, or allocate it
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed, and the caller reads whatever is on the stack. A sanitizer tells of it, if a
    /// test gets there.
    ///
    /// `main.c`:
    /// ```c
    /// char *digit(int);
    /// int main(void) { return *digit(7) != '7'; }
    /// ```
    /// ```sh
    /// clang -fsanitize=address main.c example.c && ./a.out
    /// ```
    /// ```text
    /// AddressSanitizer: stack-use-after-return
    /// ```
    ///
    /// ## Fix
    ///
    /// Let the caller pass the memory in, allocate it, or make it `static`. A pass must not mark a call
    /// `tail` if the callee may use its caller's frame.
    ///
    /// ```diff
    /// -  char text[2], *result = text;
    /// +  static char text[2], *result = text;
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, the `alloca` instruction](https://llvm.org/docs/LangRef.html#i-alloca)
    "ub-stack-address", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, _: SourceLanguage) -> Option<Finding> {
    let local = fault
        .object
        .as_ref()
        .map_or("a local variable".to_owned(), |name| format!("the local variable {name}"));
    let (message, help) = match fault.kind {
        FaultKind::ReturnedLocal => (
            format!("this returns the address of {local}"),
            "let the caller pass the memory in, or allocate it",
        ),
        FaultKind::TailCalledLocal => {
            (format!("this tail call is passed the address of {local}"), "do not make it a tail call")
        }
        _ => return None,
    };
    Some(finding(fault, message).help(help))
}
