use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope, UndefinedUse};
use crate::model::Finding;

lint! {
    /// A value that nothing has set decides a branch, or is used as an address or a divisor.
    ///
    /// The optimiser may give each use of such a value another one, so that two opposite tests both pass. Constants
    /// that are `undef` or `poison` count too. To copy an unset value, such as the padding of a structure, is no fault.
    ///
    /// A variable that is set only inside an `if` is reported if it is used straight after it, also as an argument,
    /// and if a pass then removes the test. The guarded code runs every time from then on.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// int erase_disk(void);
    /// void report(int erased, int code);
    /// void run_job(int erase) {
    ///   int code;
    ///   if (erase) code = erase_disk();
    ///   report(erase, code);
    /// }
    /// ```
    /// ```sh
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:6:3: warning: `code` is passed to a function, though only one path sets it [ub-undefined-value]
    ///   |
    /// 6 |   report(erase, code);
    ///   |   ^^^^^^
    ///   |
    ///  ::: example.c:5:7
    ///   |
    /// 5 |   if (erase) code = erase_disk();
    ///   |       ----- this test was removed, as if it always led to the assignment
    ///   |
    ///   = note: in `run_job`
    ///   = note: caused by the pass `simplifycfg`
    ///   = help: give it a value on every path
    /// ```
    ///
    /// ## Without irlint
    ///
    /// At `-O2`, `run_job(0)` erases the disk, and this program exits with 1. Clang warns of the plain
    /// cases under `-Wall`, with "is used uninitialized whenever 'if' condition is false".
    ///
    /// `main.c`:
    /// ```c
    /// int erasures;
    /// int erase_disk(void) { return ++erasures; }
    /// void report(int erased, int code) {}
    /// void run_job(int);
    /// int main(void) { run_job(0); return erasures; }
    /// ```
    /// ```sh
    /// clang main.c example.o && ./a.out
    /// ```
    ///
    /// ## Fix
    ///
    /// Give the variable a value on every path, most simply where it is declared.
    ///
    /// ```diff
    /// -  int code;
    /// +  int code = 0;
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Undefined Values](https://llvm.org/docs/LangRef.html#undefvalues)
    "ub-undefined-value", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, _: SourceLanguage) -> Option<Finding> {
    let FaultKind::Undefined { used_as, is_on_one_path } = fault.kind else { return None };
    let role = match used_as {
        UndefinedUse::Address => "is used as an address",
        UndefinedUse::Argument => "is passed to a function",
        UndefinedUse::Condition => "decides a branch",
        UndefinedUse::Divisor => "is used as a divisor",
    };
    let message = match (&fault.object, is_on_one_path) {
        (name, true) => {
            format!("{} {role}, though only one path sets it", name.as_deref().unwrap_or("a variable"))
        }
        (Some(name), false) => format!("an uninitialised value from {name} {role}"),
        (None, false) => format!("an undefined value {role}"),
    };
    Some(
        finding(fault, message)
            .related(
                fault.counterpart.clone(),
                "this test was removed, as if it always led to the assignment",
            )
            .help("give it a value on every path"),
    )
}
