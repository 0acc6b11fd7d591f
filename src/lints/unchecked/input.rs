use crate::model::{Finding, Gap, GapKind};

lint! {
    /// Something that irlint passes over by design.
    ///
    /// A run with no finding should mean that the code was checked, so irlint says what it has left out.
    ///
    /// It may be a format that irlint cannot read, a stray file in a folder, IR that a link will
    /// optimise again, or a check that needs the whole program.
    ///
    /// The command sums these up on standard error at any level, unless an `[[exempt]]` table
    /// covers them. Raise the level to make each a finding, or to see them in a host. The selector
    /// `all` does not include this lint.
    ///
    /// ## Example
    ///
    /// `work.c`:
    /// ```c
    /// int twice(int value) { return 2 * value; }
    /// ```
    /// ```sh
    /// export IRLINT_OPTS='-W unchecked-input'
    /// clang -O2 -flto -fpass-plugin="$(irlint --print-plugin)" -c work.c
    /// ```
    /// ```text
    /// work.c: warning: could not check what the backend does with this code: a link will optimise it again [unchecked-input]
    ///  |
    ///  = help: load the plugin into the linker too, or give the command `--passes='lto<O2>'`
    /// ```
    ///
    /// ## Without irlint
    ///
    /// There is no other message, since this lint is about irlint itself.
    ///
    /// ## Fix
    ///
    /// None may be needed. The finding's `help` says what would let irlint check it. Here the code is final
    /// once it is compiled without LTO.
    ///
    /// ```diff
    /// -clang -O2 -flto -fpass-plugin="$(irlint --print-plugin)" -c work.c
    /// +clang -O2 -fpass-plugin="$(irlint --print-plugin)" -c work.c
    /// ```
    ///
    /// ## Sources
    ///
    /// - [What was not checked](../usage.md#what-was-not-checked)
    "unchecked-input", Allow, [Gap(describe)]
}

fn describe(gap: &Gap) -> Option<Finding> {
    (gap.kind == GapKind::Input).then(|| super::finding(gap))
}
