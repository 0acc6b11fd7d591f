use super::{advice, finding_at};
use crate::backend::Cause;
use crate::facts::Program;
use crate::facts::libcalls::{LibraryCall, Maker};
use crate::lints::Findings;
use crate::lints::backend::report_rejections;
use crate::llvm::is_runtime_name;
use crate::report::Finding;
use crate::subject::Subject;

lint! {
    /// A library call, present or about to be emitted, that the target or the program cannot supply.
    ///
    /// The backend calls a library for a large copy, a wide division, soft floating point, an
    /// atomic operation, a stack protector or a stack probe. The optimiser adds calls too, such as
    /// `wcslen`, `bcmp` and `puts`, even after LTO has dropped their definitions as unused.
    ///
    /// NVPTX, AMDGPU and BPF have no library, so there such a call is always an error. Elsewhere
    /// the lint needs `--freestanding`: then only the inputs, their module assembly and
    /// `--provides` supply symbols.
    ///
    /// In IR that is meant for LTO this is a warning, until a pipeline such as `--passes='lto<O2>'`
    /// has run on it. A GPU's IR for a link is not judged until then.
    ///
    /// ## Example
    ///
    /// `days.c`:
    /// ```c
    /// unsigned long long weeks(unsigned long long days) { return days / 7; }
    /// ```
    /// ```sh
    /// clang --target=i386-linux-gnu -g -O2 -ffreestanding -c -emit-llvm days.c
    /// irlint --freestanding days.bc
    /// ```
    ///
    /// ## Fix
    ///
    /// Define the symbol, or link a library that does and name it in `--provides`. Where a flag
    /// avoids the call, the finding's `help` gives it.
    "libcall-unavailable", Error, [Module(check_rejections), Program(check_supply)]
}

fn check_rejections(subject: &Subject, findings: &mut Findings) {
    report_rejections(subject, findings, |rejection| {
        let Cause::MissingLibcall(symbol) = &rejection.cause else { return None };
        let help = if advice::is_memory_function(symbol) {
            "give it a small constant size, or write it as a loop and compile with `-fno-builtin`"
        } else {
            "call a function of your own, or of the device's math library, in its place"
        };
        let message =
            format!("{} has neither an instruction nor a library call for `{symbol}`", subject.triple().text);
        Some(Finding::new(message).symbol(symbol).help(help))
    });
}

fn check_supply(program: &Program, findings: &mut Findings) {
    let options = program.options;
    for link in program.links.iter().filter(|link| options.freestanding || link.platform.lacks_runtime) {
        for &(unit, facts) in link.units.iter().filter(|(_, facts)| facts.libcalls.is_final) {
            // A device library may supply what the programmer calls, and the device's own helpers.
            let counts = |call: &&LibraryCall| {
                call.is_present
                    && call.may_be_missing
                    && (options.freestanding
                        || call.maker == Maker::Pass
                        || (call.maker == Maker::Backend && is_runtime_name(&call.symbol)))
            };
            for call in facts.libcalls.calls.iter().filter(counts).filter(|call| !link.defines(&call.symbol))
            {
                let mut finding = finding_at(
                    call,
                    format!("{} `{}`, which nothing defines", advice::cause(call), call.symbol),
                );
                let mut help = advice::supply(&call.symbol);
                if let Some(pass) = &call.definition_removed_by {
                    finding = finding.note(format!(
                        "the module defined `{}` until `{pass}` removed it as unused",
                        call.symbol
                    ));
                }
                if call.definition_removed_by.is_some()
                    || (facts.libcalls.is_linked && call.maker != Maker::Input)
                {
                    help += ", and mark a definition in bitcode `__attribute__((used))`";
                }
                findings.add_in(
                    unit,
                    finding.help(
                        advice::avoid(call).map_or(help.clone(), |avoid| format!("{help}; or {avoid}")),
                    ),
                );
            }
        }
    }
}
