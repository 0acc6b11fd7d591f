use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::lints::bytes;
use crate::lints::spelling::rust_or;
use crate::model::Finding;

lint! {
    /// A `memcpy` whose source and destination overlap.
    ///
    /// The backend and the C library copy in any order, so some bytes are read after they have been overwritten. A copy
    /// from an address to the same address is no fault: LLVM allows it, and clang emits it for `a = a`.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// #include <string.h>
    /// int history[25];
    /// void drop_oldest(void) { memcpy(history, history + 1, 24 * sizeof(int)); }
    /// ```
    /// ```sh
    /// irlint --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:3:26: warning: this `memcpy` of 96 bytes has its two sides only 4 bytes apart in `history` [ub-overlapping-copy]
    ///   |
    /// 3 | void drop_oldest(void) { memcpy(history, history + 1, 24 * sizeof(int)); }
    ///   |                          ^^^^^^
    ///   |
    ///   = note: in `drop_oldest`
    ///   = help: use `memmove`
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed, and the result depends on the C library. A sanitizer tells of it, if a test gets
    /// there.
    ///
    /// `main.c`:
    /// ```c
    /// void drop_oldest(void);
    /// int main(void) { drop_oldest(); }
    /// ```
    /// ```sh
    /// clang -fsanitize=address main.c example.c && ./a.out
    /// ```
    /// ```text
    /// AddressSanitizer: memcpy-param-overlap
    /// ```
    ///
    /// ## Fix
    ///
    /// Use `memmove`.
    ///
    /// ```diff
    /// -void drop_oldest(void) { memcpy(history, history + 1, 24 * sizeof(int)); }
    /// +void drop_oldest(void) { memmove(history, history + 1, 24 * sizeof(int)); }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, the `llvm.memcpy` intrinsic](https://llvm.org/docs/LangRef.html#int-memcpy)
    "ub-overlapping-copy", Warning, [Fault(UbScope::Faults, describe)]
}

fn describe(fault: &Fault, language: SourceLanguage) -> Option<Finding> {
    let FaultKind::OverlappingCopy { bytes: size, distance } = fault.kind else { return None };
    let place = fault.object.as_ref().map(|name| format!(" in {name}")).unwrap_or_default();
    let message =
        format!("this `memcpy` of {} has its two sides only {} apart{place}", bytes(size), bytes(distance));
    Some(finding(fault, message).help(rust_or(language, "use `ptr::copy`", "use `memmove`")))
}
