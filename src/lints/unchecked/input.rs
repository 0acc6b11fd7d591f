use crate::model::{Finding, Gap, GapKind};

lint! {
    /// Something that irlint passes over by design.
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
    ///
    /// ## Fix
    ///
    /// None may be needed. The finding's `help` says what would let irlint check it.
    "unchecked-input", Allow, [Gap(describe)]
}

fn describe(gap: &Gap) -> Option<Finding> {
    (gap.kind == GapKind::Input).then(|| super::finding(gap))
}
