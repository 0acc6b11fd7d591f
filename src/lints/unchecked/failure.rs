use crate::model::{Finding, Gap, GapKind};

lint! {
    /// A check that should have run and did not, so that a fault may have gone unseen.
    ///
    /// The cause may be a child process that could not be started, was killed or ran out of time or
    /// memory; a damaged device image; a host that never calls the plugin; or a panic in irlint.
    /// The finding names it. None of these says anything about your code.
    ///
    /// The command exits with 2. In a host the build goes on, under `-Werror` too, unless you give
    /// `-D unchecked-failure`. The selector `all` does not include this lint.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// target triple = "x86_64-unknown-linux-gnu"
    /// define void @work() {
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// ulimit -n 4
    /// irlint example.ll
    /// ```
    /// ```text
    /// example.ll: warning: could not check this input: no child process could be started: the limit on open files is reached [unchecked-failure]
    ///  |
    ///  = help: raise `ulimit -n`
    ///
    /// irlint: 1 warning
    /// irlint: error: example.ll: could not check this input: no child process could be started: the limit on open files is reached; raise `ulimit -n`
    /// ```
    ///
    /// ## Without irlint
    ///
    /// There is no other message, since this lint is about irlint itself.
    ///
    /// ## Fix
    ///
    /// Remove the cause, as the finding's `help` says. `IRLINT_LOG=1` shows each child process
    /// that irlint starts, and why.
    ///
    /// ```diff
    /// -ulimit -n 4
    /// +ulimit -n 1024
    /// ```
    ///
    /// ## Sources
    ///
    /// - [What was not checked](../usage.md#what-was-not-checked)
    "unchecked-failure", Warning, [Gap(describe)]
}

fn describe(gap: &Gap) -> Option<Finding> {
    (gap.kind == GapKind::Failure).then(|| super::finding(gap))
}
