use super::wording::{self, ONE_HEADER, Spelling};
use crate::analysis::BuildOptions;
use crate::analysis::abi::{AbiType, AbiValue, LeafClass, SourceLanguage};
use crate::link::Program;
use crate::link::abi::{CallFault, CallMismatch, NEEDS, TransferFault, ValueFault};
use crate::lints::ProgramFindings;
use crate::lints::bytes;
use crate::llvm::quoted;
use crate::model::Finding;

lint! {
    /// A call that passes or expects a value where its callee's definition does not have it.
    ///
    /// The linker matches a call with a definition by name alone. irlint asks the backend where the
    /// target puts each argument and the result, on both sides, and reports a value that one side
    /// reads and the other does not supply. The types may differ freely as long as every value arrives.
    ///
    /// It finds a missing argument, a value in another class of register, a pointer or an integer
    /// that is cut short or not extended, a structure of another layout, a result that only one side
    /// passes through memory, a variadic function called as a fixed one, another calling convention,
    /// a vector under other target features, and a Fortran routine's hidden lengths. On WebAssembly
    /// every difference traps. It also finds a call of what is defined as a variable.
    ///
    /// A call through a pointer is checked if only one function can be stored there, or if it comes from
    /// a `static` table whose entries are all called in one way.
    ///
    /// ## Example
    ///
    /// `scale.c`:
    /// ```c
    /// double scale(int steps) { return steps * 0.25; }
    /// ```
    /// `main.c`:
    /// ```c
    /// long scale(int steps);
    /// int main(void) { return scale(8) != 2; }
    /// ```
    /// ```sh
    /// clang --target=x86_64-linux-gnu -g -O2 -c -emit-llvm main.c scale.c
    /// irlint main.bc scale.bc
    /// ```
    /// ```text
    /// main.c:2:25: warning: `scale` returns `double`, but this call reads `long` [abi-call-mismatch]
    ///   |
    /// 2 | int main(void) { return scale(8) != 2; }
    ///   |                         ^^^^^
    ///   |
    ///  ::: scale.c:1:1
    ///   |
    /// 1 | double scale(int steps) { return steps * 0.25; }
    ///   | ------------------------------------------------ it is defined here as `double (int)`
    ///   |
    ///  ::: main.c:1:1
    ///   |
    /// 1 | long scale(int steps);
    ///   | ---------------------- it is declared here as `long (int)`
    ///   |
    ///   = note: in `main`, in main.bc
    ///   = note: the caller reads whatever is left in rax, while the callee puts the value in xmm0
    ///   = help: declare it as `double (int)`, in a header that both files include
    ///
    /// irlint: 1 warning
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed. The program links, reads a stray register, and so exits with 1.
    /// ```sh
    /// clang main.bc scale.bc && ./a.out
    /// ```
    ///
    /// For WebAssembly, lld warns of a "function signature mismatch".
    ///
    /// ## Fix
    ///
    /// Declare the function once, in a header that the defining file includes too, so that the
    /// compiler checks both sides. For Rust, generate the declarations with bindgen. For Fortran,
    /// give the routine `bind(c)`, or pass the length of each character argument last, as a `size_t`.
    ///
    /// ```diff
    /// -long scale(int steps);
    /// +double scale(int steps);
    /// ```
    ///
    /// ## Sources
    ///
    /// - [LangRef, the `call` instruction](https://llvm.org/docs/LangRef.html#i-call)
    /// - [`Lint.cpp`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/lib/Analysis/Lint.cpp), which calls it "Call return type mismatches callee return type"
    "abi-call-mismatch", Warning, [Program(NEEDS, check), Review(yield_to_libcall)]
}

fn check(program: &Program, findings: &mut ProgramFindings) {
    let found = program.abi();
    for pair in found.calls.iter().filter(|pair| !pair.is_copy && pair.clash.is_none()) {
        if let Some(fault) = &pair.fault {
            let (message, outcome) = describe(pair, fault);
            findings.add_in(
                pair.unit,
                wording::at_call(program, pair, message).note(outcome).help(help(pair, fault)),
            );
        }
    }
    for (call, name, owner) in &found.called_variables {
        let finding = Finding::new(format!("{} is called, but it is defined as a variable", quoted(name)))
            .symbol(*name)
            .at(call.interface.site(call.item.spot));
        let finding =
            wording::with_owner(finding, program, owner).note("the call jumps into the variable's data");
        findings.add_in(
            call.unit,
            finding.help(format!("declare it as it is defined, {ONE_HEADER}, or rename one of the two")),
        );
    }
    found.call_gaps.iter().for_each(|(unit, gap)| findings.gap_in(*unit, gap.clone()));
}

/// The programmer did not write a call that the compiler added, and the lints for such calls say more.
fn yield_to_libcall(_: &BuildOptions, findings: &mut Vec<Finding>) {
    super::yield_to("libcall-abi-mismatch", findings);
}

/// The message, and what will happen.
pub(super) fn describe(pair: &CallMismatch, fault: &CallFault) -> (String, String) {
    let (name, [call, callee]) = (quoted(pair.symbol()), Spelling::of(pair));
    let other_convention = || format!("{name} has another calling convention than this call");
    let style = if callee.signature.fixed.is_some() { "is variadic" } else { "has fixed parameters" };
    let restyled = || format!("{name} {style}, but this call takes it as {}", call.whole());
    let place = |register: &Option<String>| {
        register.as_ref().map_or("on the stack".to_owned(), |name| format!("in {name}"))
    };
    match fault {
        CallFault::Value(fault) => of_value(pair, fault),
        CallFault::Undefined => (
            other_convention(),
            "the optimiser takes such a call for unreachable, and deletes the code around it".into(),
        ),
        CallFault::Clobbered => {
            (other_convention(), "the callee may change registers that the caller relies on".into())
        }
        CallFault::Trap { sent, taken } => (
            format!("{name} has the WebAssembly type `{taken}`, but this call has `{sent}`"),
            "the call traps".into(),
        ),
        CallFault::StructReturn { sent: Some(sent), taken: Some(taken) } => (
            format!(
                "{name} returns a structure of {}, but this call expects {}",
                bytes(*taken),
                bytes(*sent)
            ),
            "the callee writes past the caller's buffer".into(),
        ),
        CallFault::StructReturn { sent: Some(_), .. } => (
            format!("{name} returns {}, but this call expects a result in memory", callee.returns()),
            "the result is never set, and the arguments may shift by one".into(),
        ),
        CallFault::StructReturn { .. } => (
            format!("{name} returns its result in memory, but this call passes no room for it"),
            "the callee writes its result through a stray pointer".into(),
        ),
        CallFault::Restyled { value, sent, taken } => (
            restyled(),
            format!(
                "the call puts argument {} {}, and the callee looks for it {}",
                call.number(*value),
                place(sent),
                place(taken)
            ),
        ),
        CallFault::Unset(register) => (
            restyled(),
            format!("the call does not set {register}, so the callee may lose the floating-point arguments"),
        ),
        CallFault::Popped { expected, real } => (
            format!("{name} takes {real} bytes off the stack, but this call expects it to take {expected}"),
            "the caller goes on with a wrong stack pointer".into(),
        ),
        CallFault::Unpopped => (
            format!(
                "{name} returns {} on the x87 stack, but this call expects {}",
                callee.returns(),
                call.returns()
            ),
            "nothing pops the result, so after a few calls all x87 arithmetic gives NaN".into(),
        ),
    }
}

/// Whether it is one of the lengths that Fortran adds after all other arguments.
fn is_hidden_length(pair: &CallMismatch, fault: &ValueFault) -> bool {
    let is_length = |value: &AbiValue| matches!(value.ty, AbiType::Integer { .. });
    pair.callee.interface.options.language == SourceLanguage::Fortran
        && fault.read > 1
        && pair.taken().values[fault.read..].iter().all(is_length)
}

fn of_value(pair: &CallMismatch, fault: &ValueFault) -> (String, String) {
    let (name, [call, callee]) = (quoted(pair.symbol()), Spelling::of(pair));
    let (reader, writer) =
        if fault.read == 0 { ("the caller", "the callee") } else { ("the callee", "the call") };
    let counterpart = fault.counterpart.as_ref().map(|_| fault.read);
    // If the source has one type on both sides, it would mislead to name whatever else is in that place.
    let sent = counterpart.filter(|&own| call.ty(own) == callee.ty(own)).or(fault.written).or(counterpart);
    // A structure may have become several values, whose numbers would not fit the signature that is shown.
    let is_numbered = callee.follows_source() || callee.in_source().is_none();
    let argument = match is_numbered {
        true => format!("argument {}", callee.number(fault.read)),
        false => "an argument".to_owned(),
    };
    let message = match sent {
        _ if fault.read == 0 && callee.returns() == call.returns() => {
            format!("{name} returns {} in another way than this call expects", callee.returns())
        }
        _ if fault.read == 0 => {
            format!("{name} returns {}, but this call reads {}", callee.returns(), call.returns())
        }
        None if is_hidden_length(pair, fault) => {
            format!("{name} reads the hidden length of a character argument, which this call does not pass")
        }
        None if is_numbered => {
            let passed = if call.argument_count() == 0 {
                "none".to_owned()
            } else {
                format!("only {}", call.argument_count())
            };
            format!("{name} reads {} as {argument}, but this call passes {passed}", callee.ty(fault.read))
        }
        None => format!("{name} reads more arguments than this call passes"),
        Some(sent) if callee.ty(fault.read) == call.ty(sent) => {
            format!(
                "{name} takes {} as {argument}, but in another place or layout than this call passes it",
                call.ty(sent)
            )
        }
        Some(sent) => format!(
            "{name} takes {} as {argument}, but this call passes {}",
            callee.ty(fault.read),
            call.ty(sent)
        ),
    };
    let place = fault.location.as_ref().map(|at| format!(" {}", wording::location(at))).unwrap_or_default();
    let outcome = match (fault.kind, &fault.counterpart) {
        (TransferFault::Missing, Some(other)) => {
            format!(
                "{reader} reads whatever is left{place}, while {writer} puts the value {}",
                wording::location(other)
            )
        }
        (TransferFault::Missing, None) => format!("{reader} reads whatever is left{place}"),
        (TransferFault::Narrower, _) => {
            format!("{writer} sets only a part of the value, and {reader} reads the rest too")
        }
        (TransferFault::Truncated, _) => {
            format!("{reader} gets only the low bits, so a large value or an address is cut short")
        }
        (TransferFault::Reinterpreted, _) => {
            format!("{reader} takes the bits{place} for another type, without a conversion")
        }
        (TransferFault::Misplaced, _) => format!("{reader} reads a part of another value, or padding"),
        (TransferFault::Unextended, _) => {
            format!(
                "{reader} uses the whole register, which {writer} does not extend as it expects, so some values change"
            )
        }
    };
    (message, outcome)
}

fn help(pair: &CallMismatch, fault: &CallFault) -> String {
    let [call, callee] = Spelling::of(pair);
    let has_vector = [pair.sent(), pair.taken()]
        .iter()
        .any(|it| it.has_leaf(|leaf| leaf.class == LeafClass::Vector && leaf.bytes > 8));
    match (fault, pair.caller.options.language) {
        (CallFault::Undefined | CallFault::Clobbered, _) => {
            "give the call and the function the same calling convention".to_owned()
        }
        (CallFault::Value(fault), SourceLanguage::C) if is_hidden_length(pair, fault) => {
            "pass the length of each character argument after all the others, as a `size_t`".to_owned()
        }
        _ if has_vector && pair.subtargets_differ() => {
            "compile both functions with the same vector features, or pass the vector by address".to_owned()
        }
        _ if call.is_alike_in_source(callee) => {
            "compile both files with the same attributes, macros, `#pragma pack` and `-m` options".to_owned()
        }
        (_, SourceLanguage::Rust) => {
            format!("make the `extern` declaration match {}, or generate it with bindgen", callee.whole())
        }
        (_, SourceLanguage::Fortran) => {
            "make the call match the definition, and give the routine an explicit interface".to_owned()
        }
        (_, SourceLanguage::C) if pair.unit != pair.callee.unit => {
            format!("declare it as {}, {ONE_HEADER}", callee.whole())
        }
        _ => format!("call it as {}", callee.whole()),
    }
}
