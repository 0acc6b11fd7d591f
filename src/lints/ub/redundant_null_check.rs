use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::model::Finding;

lint! {
    /// A pass has deleted a null check, and nothing shows that the check was needed.
    ///
    /// The pointer was used before the check, or is declared `nonnull`. This lint is off because the IR cannot tell a
    /// check that comes too late from one that is merely redundant. Macros, assertions, `delete` and cautious
    /// programmers all test pointers that are known to be good, and such a check goes in just the same way.
    ///
    /// ## Example
    ///
    /// `example.c`:
    /// ```c
    /// struct node { int uses; };
    /// void release(struct node *);
    /// void finish(struct node *node) {
    ///   node->uses--;
    ///   if (node) release(node);
    /// }
    /// ```
    /// ```sh
    /// irlint -W ub-redundant-null-check --wrap clang -O2 -g -w -c example.c
    /// ```
    /// ```text
    /// example.c:5:7: warning: this null check was deleted, because `node` cannot be null here [ub-redundant-null-check]
    ///   |
    /// 5 |   if (node) release(node);
    ///   |       ^^^^
    ///   |
    ///  ::: example.c:4:13
    ///   |
    /// 4 |   node->uses--;
    ///   |             -- this access is undefined if the pointer is null
    ///   |
    ///   = note: in `finish`
    ///   = note: caused by the pass `early-cse`
    ///   = help: move the check above the first use, or remove it if the pointer is never null
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. If the pointer can be null after all, the program dies before it gets to the
    /// check.
    ///
    /// ## Fix
    ///
    /// If the pointer can be null, move the check above the first use. Otherwise remove it.
    ///
    /// ```diff
    /// -  node->uses--;
    /// -  if (node) release(node);
    /// +  if (!node) return;
    /// +  node->uses--;
    /// +  release(node);
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, Parameter Attributes](https://llvm.org/docs/LangRef.html#paramattrs)
    "ub-redundant-null-check", Allow, [Fault(UbScope::AlsoOddities, describe)]
}

fn describe(fault: &Fault, _: SourceLanguage) -> Option<Finding> {
    (fault.kind == FaultKind::RedundantCheck).then(|| {
        let pointer = fault.object.as_deref().unwrap_or("the pointer");
        finding(fault, format!("this null check was deleted, because {pointer} cannot be null here"))
            .related(fault.counterpart.clone(), "this access is undefined if the pointer is null")
            .help("move the check above the first use, or remove it if the pointer is never null")
    })
}
