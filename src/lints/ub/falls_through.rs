use super::wording::finding;
use crate::analysis::SourceLanguage;
use crate::analysis::ub::{Fault, FaultKind, UbScope};
use crate::facts::{Need, Returns, Symbols};
use crate::link::Program;
use crate::lints::ProgramFindings;
use crate::lints::spelling::rust_or;
use crate::llvm::quoted;
use crate::model::{BlameMethod, Finding};

const NEEDS: &[Need] = &[Need::of::<Returns>(), Need::of::<Symbols>()];

lint! {
    /// A function has no way to return, and runs off its end into the next one.
    ///
    /// Whatever the linker has put next runs in its place, so the crash comes in code that has nothing to
    /// do with it.
    ///
    /// This is what objtool calls "falls through to next function". There are three causes:
    ///
    /// - A C++ function with a result does some work and has no `return` at all, and nothing before its end could stop the program.
    /// - An `unreachable` follows a call of a function that always returns. If that is in another file, the command finds
    ///   this when it is given both. The plugin and `--wrap` do not.
    /// - The passes have left a function nothing but a way to an `unreachable`, though neither it nor its callees had one.
    ///   If another `ub` lint knows the cause, that lint reports it.
    ///
    /// A function that has a `return` on some other path is not reported. Its end looks just like that of a function whose
    /// `switch` covers every value, and like `__builtin_unreachable()`. Nor is a function that the programmer left empty.
    ///
    /// ## Example
    ///
    /// `example.cpp`:
    /// ```cpp
    /// int number_slots(int *slots, int count) {
    ///   for (int i = 0; i < count; i++) slots[i] = i;
    /// }
    /// ```
    /// ```sh
    /// irlint --wrap clang++ -O2 -g -w -c example.cpp
    /// ```
    /// ```text
    /// example.cpp:2:46: warning: this function has a result, but every path gets to its end with no `return` [ub-falls-through]
    ///   |
    /// 2 |   for (int i = 0; i < count; i++) slots[i] = i;
    ///   |                                              ^
    ///   |
    ///  ::: example.cpp:2:3
    ///   |
    /// 2 |   for (int i = 0; i < count; i++) slots[i] = i;
    ///   |   --- this test was deleted, since it led there
    ///   |
    ///   = note: in `number_slots(int*, int)`
    ///   = note: caused by the pass `simplifycfg`
    ///   = help: add the `return`
    /// ```
    ///
    /// ## Without irlint
    ///
    /// The program crashes or does the work of another function. Linux's objtool says "falls through to
    /// next function", and a sanitizer tells of it if a test gets there.
    ///
    /// `main.cpp`:
    /// ```cpp
    /// int number_slots(int *, int);
    /// int main() { int slots[2]; number_slots(slots, 2); }
    /// ```
    /// ```sh
    /// clang++ -w -fsanitize=undefined main.cpp example.cpp && ./a.out
    /// ```
    /// ```text
    /// runtime error: execution reached the end of a value-returning function without returning a value
    /// ```
    ///
    /// ## Fix
    ///
    /// Add the `return`. Where the code must not go on, call `abort()` or `__builtin_trap()` in place of `__builtin_unreachable()`.
    ///
    /// ```diff
    ///    for (int i = 0; i < count; i++) slots[i] = i;
    /// +  return count;
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, the `unreachable` instruction](https://llvm.org/docs/LangRef.html#i-unreachable)
    "ub-falls-through", Warning, [Fault(UbScope::Faults, describe), Program(NEEDS, check_program)]
}

fn describe(fault: &Fault, language: SourceLanguage) -> Option<Finding> {
    let (message, help) = match fault.kind {
        FaultKind::FallsThrough { returns_value: true } => (
            "this function has a result, but every path gets to its end with no `return`",
            "add the `return`",
        ),
        FaultKind::FallsThrough { returns_value: false } => (RUNS_OFF, trap(language)),
        FaultKind::Emptied => (
            "the optimiser found undefined behaviour on every path of this function, so a call of it runs into the next function",
            match language {
                SourceLanguage::Rust => "run it under Miri to find the line",
                SourceLanguage::Fortran => "run it at `-O0` under valgrind to find the line",
                _ => "run it at `-O0` with `-fsanitize=undefined,address` to find the line",
            },
        ),
        _ => return None,
    };
    let guard = fault.counterpart.clone().filter(|_| fault.pass.is_some());
    Some(finding(fault, message).related(guard, "this test was deleted, since it led there").help(help))
}

const RUNS_OFF: &str =
    "every call of this function gets to this `unreachable`, and runs into the next function";

fn trap(language: SourceLanguage) -> &'static str {
    let in_c = "if the code must not go on, call `abort()` or `__builtin_trap()` here";
    rust_or(language, "if the code must not go on, panic or call `abort()` here", in_c)
}

fn check_program(program: &Program, findings: &mut ProgramFindings) {
    for link in &program.links {
        let returns = |symbol: &String| {
            link.definer(symbol)
                .is_some_and(|unit| program.units[unit].get::<Returns>().returning.contains(symbol))
        };
        for &(unit, facts) in &link.units {
            let certain =
                facts.get::<Returns>().dead_ends.iter().filter(|(_, callees)| callees.iter().all(returns));
            for (site, callees) in certain {
                let notes = callees.last().map(|last| format!("{} always returns", quoted(last)));
                let found = Finding { notes: Vec::from_iter(notes), ..Finding::new(RUNS_OFF) };
                findings.add_in(
                    unit,
                    found.at(site.clone()).help(trap(facts.language)).blame_by(BlameMethod::Known),
                );
            }
        }
    }
}
