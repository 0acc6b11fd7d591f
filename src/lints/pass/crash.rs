use crate::lints::PassCrash;
use crate::llvm::quoted;
use crate::model::{BlameMethod, Finding, render};

lint! {
    /// A pass that crashes, asserts or reports a fatal error under `--passes` or `-O`.
    ///
    /// A stack trace tells LLVM's authors where the pass was, but does not tell you which of your functions
    /// to change or to send them.
    ///
    /// The finding names the pass and the function that it was working on. Its notes list what
    /// irlint knows of that function, `libcall-idiom` included. The module is not linted further.
    ///
    /// ## Example
    ///
    /// `libfaulty.so` is the plugin in `ir-tests/faulty`, whose `crash` pass does just that.
    ///
    /// `ok.ll`:
    /// ```llvm
    /// define void @work() {
    ///   ret void
    /// }
    /// ```
    /// ```sh
    /// irlint --load-pass-plugin=./libfaulty.so --passes='function(crash<work>)' ok.ll
    /// ```
    /// ```text
    /// ok.ll: error: the pass `faulty` fails on `work`: crashed with signal: 11 (SIGSEGV) [pass-crash]
    ///  |
    ///  = note: in `work`
    ///  = note: caused by the pass `faulty`
    ///  = help: report it with the test that `--reproducer=DIR` writes
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// `opt` or clang dies with "PLEASE submit a bug report" and a stack dump.
    ///
    /// ## Fix
    ///
    /// Report it to the pass's authors, with the test that `--reproducer=DIR` writes. Until it is fixed,
    /// `optnone` keeps most passes off the function.
    ///
    /// ## Sources
    ///
    /// - [LLVM, How to submit a bug report](https://llvm.org/docs/HowToSubmitABug.html)
    "pass-crash", Error, [PassCrash(describe)]
}

fn describe(crash: &PassCrash) -> Finding {
    let unit = crash.site.function.as_deref().map_or("the module".to_owned(), quoted);
    let mut finding = Finding::new(format!("the pass `{}` fails on {unit}: {}", crash.pass, crash.reason));
    finding.symbol.clone_from(&crash.site.function);
    for hazard in &crash.hazards {
        let place = hazard.site.position.as_ref().map(|_| format!("{}: ", render::place(hazard)));
        finding = finding.note(format!("{}{} [{}]", place.unwrap_or_default(), hazard.message, hazard.lint));
    }
    finding
        .at(crash.site.clone())
        .blame(Some(crash.pass.clone()))
        .blame_by(BlameMethod::Known)
        .help("report it with the test that `--reproducer=DIR` writes")
}
