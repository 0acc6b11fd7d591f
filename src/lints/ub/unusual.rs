use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, Oddity, UbScope};
use crate::model::Finding;

lint! {
    /// Code that LLVM's Lint calls unusual, or that is undefined only if a variable is placed badly.
    ///
    /// Each of these may be a slip, but correct programs have them all, so the lint is off by default.
    ///
    /// - An access to the address 1 or to the last address, or a read of a function's code.
    /// - An access that needs more alignment than its variable is known to have.
    /// - A `noalias` argument that equals another argument.
    /// - An `xor` or a `sub` of two `undef` values.
    /// - An `alloca` of a fixed size outside the entry block.
    /// - An `unreachable` after an instruction that has no side effect.
    /// - A function that other modules can see, but that has no name.
    ///
    /// ## Example
    ///
    /// `example.ll`:
    /// ```llvm
    /// define i32 @first_word() {
    ///   %bytes = alloca [4 x i8], align 1
    ///   store i32 7, ptr %bytes, align 4
    ///   ret i32 0
    /// }
    /// ```
    /// ```sh
    /// irlint -W ub-unusual example.ll
    /// ```
    /// ```text
    /// example.ll: warning: this access needs an alignment of 4, but its variable may have only 1 [ub-unusual]
    ///  |
    ///  | store i32 7, ptr %bytes, align 4
    ///  |
    ///  = note: in `first_word`
    ///  = help: align the variable, or copy the bytes with `memcpy`
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed, unless you run LLVM's own Lint.
    /// ```sh
    /// opt -passes=lint -disable-output example.ll
    /// ```
    /// ```text
    /// Undefined behavior: Memory reference address is misaligned
    /// ```
    ///
    /// ## Fix
    ///
    /// None may be needed. For the example, give the `alloca` the alignment of its widest access.
    ///
    /// ```diff
    /// -  %bytes = alloca [4 x i8], align 1
    /// +  %bytes = alloca [4 x i8], align 4
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`Lint.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Analysis/Lint.cpp), which calls it "Unusual"
    "ub-unusual", Allow, [Fault(UbScope::AlsoOddities, describe)]
}

fn describe(fault: &Fault, _: SourceLanguage) -> Option<Finding> {
    let FaultKind::Odd(oddity) = fault.kind else { return None };
    let (message, help) = match oddity {
        Oddity::AddressOneOrAllOnes => (
            "this accesses the address 1 or the last address".to_owned(),
            "check that it is not a value that marks an error",
        ),
        Oddity::AliasedArgument => (
            "a `noalias` argument equals another argument".to_owned(),
            "pass a copy, or take `restrict` off the parameter",
        ),
        Oddity::AllocaOutsideEntry => (
            "this `alloca` has a fixed size, but is outside the entry block".to_owned(),
            "move it to the entry block",
        ),
        Oddity::LoadFromFunction => {
            ("this reads a function's code".to_owned(), "check that a call was not meant")
        }
        Oddity::Underaligned { known, needed } => (
            format!("this access needs an alignment of {needed}, but its variable may have only {known}"),
            "align the variable, or copy the bytes with `memcpy`",
        ),
        Oddity::UndefinedOperands => (
            "both operands are `undef`, so the result is not zero but undefined".to_owned(),
            "use the constant 0",
        ),
        Oddity::UnnamedFunction => {
            ("this function has no name, but is not local".to_owned(), "give it a name, or internal linkage")
        }
        Oddity::UnreachableWithoutEffect => (
            "this `unreachable` follows an instruction that has no side effect".to_owned(),
            "check that this code cannot run",
        ),
    };
    Some(finding(fault, message).help(help))
}
