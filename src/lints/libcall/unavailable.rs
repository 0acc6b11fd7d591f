use rustc_hash::FxHashSet;

use super::{advice, finding_at};
use crate::analysis::{HelperKind, ModuleContext, SourceLanguage};
use crate::backend::Rejection;
use crate::facts::libcalls::{CallOrigin, LibraryCall};
use crate::facts::{ConfirmedSymbols, Libcalls, Need, Symbols};
use crate::link::{Link, MissingSymbol, Program, RealLink};
use crate::lints::spelling::{keep, rust_or};
use crate::lints::{Check, ProgramFindings, Rank};
use crate::llvm::{Attribute, Topic, Triple, Type, is_runtime_name};
use crate::model::Finding;

lint! {
    /// A library call, present or about to be emitted, that the target or the program cannot supply.
    ///
    /// Nothing in the source names such a function, so the failed link does not show which line needs it,
    /// or why.
    ///
    /// The backend calls a library for a large copy, a wide division, soft floating point, an
    /// atomic operation, a stack protector or a stack probe. The optimiser adds calls too, such as
    /// `wcslen`, `bcmp` and `puts`, even after LTO has dropped their definitions as unused.
    ///
    /// NVPTX, AMDGPU and BPF have no library, so there such a call is always an error. Elsewhere
    /// the lint needs `--freestanding`: then only the inputs, their module assembly and
    /// `--provides` supply symbols. An import of WebAssembly counts as supplied.
    ///
    /// The plugin sees one file, so it reports only the references that the compiler added. These
    /// include the symbols of the language's ABI, such as `__cxa_pure_virtual` and `__dso_handle`,
    /// and `__tls_get_addr` on targets whose linker keeps the call. The command has all files, so it
    /// also reports a library function that the programmer called.
    ///
    /// Under `--wrap` the real link is the judge, and no option is needed. A call that LTO adds too
    /// late for a bitcode member of an archive is an error even if the linker accepts it, since it
    /// goes to address 0. In a shared library that links to no other, such as a vDSO, a call that the
    /// compiler added is a warning.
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
    /// ```text
    /// days.c:1:65: error: the backend will lower `udiv` to a call to `__udivdi3`, which nothing defines [libcall-unavailable]
    ///   |
    /// 1 | unsigned long long weeks(unsigned long long days) { return days / 7; }
    ///   |                                                                 ^
    ///   |
    ///   = note: in `weeks`, in days.bc
    ///   = help: define `__udivdi3`, or link a library that does (try compiler-rt or libgcc) and name it in `--provides`
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// ```sh
    /// llc -filetype=obj days.bc && ld.lld -e weeks days.o
    /// ```
    /// ```text
    /// undefined symbol: __udivdi3
    /// ```
    ///
    /// GNU ld says "undefined reference to `__udivdi3'". On BPF the backend says "A call to built-in
    /// function 'memset' is not supported".
    ///
    /// ## Fix
    ///
    /// Define the symbol, or link a library that does and name it in `--provides`. Where a flag avoids the
    /// call, the finding's `help` gives it. Here a narrower type avoids it.
    ///
    /// ```diff
    /// -unsigned long long weeks(unsigned long long days) { return days / 7; }
    /// +unsigned weeks(unsigned days) { return days / 7; }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [Clang's manual page](https://clang.llvm.org/docs/CommandGuide/clang.html), on `-ffreestanding`
    /// - [`RuntimeLibcalls.def`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/include/llvm/IR/RuntimeLibcalls.def), which lists the names that a backend calls
    "libcall-unavailable", Error, [Rejection(Rank::Lowering, describe), Emitted(&Check::Program(NEEDS, check_supply))]
}

const NEEDS: &[Need] = &[Need::of::<Libcalls>(), Need::of::<Symbols>(), Need::of::<ConfirmedSymbols>()];

fn describe<'m>(cx: &ModuleContext<'m>, rejection: &Rejection<'m>) -> Option<Finding> {
    let (operation, intrinsic) = (rejection.instruction()?, rejection.intrinsic());
    let is_float = |ty: Type| ty.kind().is_float() || ty.parts().iter().any(|part| part.kind().is_float());
    let is_math = intrinsic.is_some_and(|intrinsic| intrinsic.has(Attribute::Speculatable))
        && operation.inputs().any(|input| is_float(input.ty()));
    let needs_library =
        rejection.diagnostic.mentions(Topic::Libcall) || (is_math && cx.triple().lacks_runtime());
    if rejection.is_ordinary_call() || !needs_library {
        return None;
    }
    // The target may have no name for the function.
    let own_name = intrinsic.map_or(operation.opcode_name(), |intrinsic| intrinsic.name());
    let symbol = rejection.diagnostic.quoted_word().unwrap_or(&own_name);
    let help = match () {
        () if advice::is_memory_function(symbol) => {
            format!("give it a small constant size, or {}", advice::write_a_loop(cx.language()))
        }
        () if is_math && cx.triple().is_gpu() => {
            "call a function of your own, or of the device's math library, in its place".to_owned()
        }
        () if operation.inputs().chain([*operation]).any(|value| is_float(value.ty())) => {
            "compute it with integers, or with a floating-point type that this target has".to_owned()
        }
        () => format!(
            "keep to integers of at most 64 bits; if the optimiser has made this of a loop, {} keeps the loop",
            rust_or(cx.language(), "`black_box` on its counter", "a `volatile` counter")
        ),
    };
    let message =
        format!("{} has neither an instruction nor a library call for `{symbol}`", cx.triple().text);
    Some(Finding::new(message).symbol(symbol).help(help))
}

fn check_supply(program: &Program, findings: &mut ProgramFindings) {
    let options = program.build;
    for link in &program.links {
        if let Some(real) = link.real {
            check_real_link(link, real, findings);
            continue;
        } else if !options.freestanding && !link.platform.lacks_runtime {
            continue;
        }
        for &(unit, facts) in link.units.iter().filter(|(_, facts)| facts.get::<Libcalls>().is_final) {
            // Other files, or a device library, may supply what the programmer calls. So may the latter its own helpers.
            let is_ours_to_judge = |call: &LibraryCall| match call.origin {
                CallOrigin::Input => options.freestanding && !options.is_one_module,
                CallOrigin::FrontEnd | CallOrigin::Pass => true,
                CallOrigin::Backend => options.freestanding || is_runtime_name(&call.symbol),
            };
            let counts =
                |call: &&LibraryCall| call.is_present && call.may_be_missing && is_ours_to_judge(call);
            for call in
                facts.get::<Libcalls>().calls.iter().filter(counts).filter(|call| !link.defines(&call.symbol))
            {
                let mut finding = finding_at(
                    call,
                    format!("{} `{}`, which nothing defines", advice::cause(call), call.symbol),
                );
                finding.depends_on_backend = true;
                finding.confirmed = facts.get::<ConfirmedSymbols>().0.contains(&call.symbol);
                if let Some((file, architecture)) = options.provided.definer(&call.symbol) {
                    finding = finding.note(format!("{file} defines it, but for {architecture}"));
                }
                let triple = Triple::new(&link.platform.triple);
                let mut help = advice::supply(&call.symbol, options.provided.files_for(&triple));
                if let Some(pass) = &call.definition_removed_by {
                    finding = finding.note(format!(
                        "the module defined `{}` until `{pass}` removed it as unused",
                        call.symbol
                    ));
                }
                if call.definition_removed_by.is_some()
                    || (facts.get::<Libcalls>().is_linked && call.origin != CallOrigin::Input)
                {
                    help += &format!(", and {}", keep(facts.language, "a definition in bitcode"));
                }
                findings.add_in(
                    unit,
                    finding.help(
                        advice::avoid(call, facts.language)
                            .map_or(help.clone(), |avoid| format!("{help}; or {avoid}")),
                    ),
                );
            }
        }
    }
}

#[inline(never)]
fn check_real_link(link: &Link, real: &RealLink, findings: &mut ProgramFindings) {
    let mut named = FxHashSet::default();
    for &(unit, facts) in &link.units {
        for call in facts.get::<Libcalls>().calls.iter().filter(|call| call.is_present && call.is_standard) {
            let Some(why) = real.missing.get(&call.symbol) else { continue };
            // No change to one line does away with the language's runtime, so its first use is enough.
            let is_of_language =
                call.origin == CallOrigin::FrontEnd && HelperKind::of(&call.symbol).is_none();
            if let Some(finding) = describe_missing(call, why, real, facts.language)
                .filter(|_| !is_of_language || named.insert(&call.symbol))
            {
                findings.add_in(unit, finding);
            }
        }
    }
}

/// None where the linker's own message says all there is to say.
fn describe_missing(
    call: &LibraryCall,
    why: &MissingSymbol,
    real: &RealLink,
    language: SourceLanguage,
) -> Option<Finding> {
    let symbol = &call.symbol;
    let (fate, cure) = match why {
        MissingSymbol::Late(member) => (
            format!("which will be at address 0: {member} defines it as bitcode, and LTO had already run"),
            format!("link with `-Wl,-u,{symbol}`, or compile that member with `-fno-lto`"),
        ),
        MissingSymbol::Dropped(file) => (
            format!("whose definition in {file} LTO had already dropped as unused"),
            format!("mark `{symbol}` `__attribute__((used))`, or compile its file with `-fno-lto`"),
        ),
        _ if call.origin == CallOrigin::Input => return None,
        MissingSymbol::Passed(member) => (
            format!("which only {member} defines, and the linker had gone past that archive"),
            "name that archive later in the command, or put it in a `--start-group`".to_owned(),
        ),
        MissingSymbol::Undefined => {
            ("which nothing in this link defines".to_owned(), advice::supply_to_link(symbol, &real.files))
        }
        MissingSymbol::Imported => (
            "which this shared library neither defines nor has a library for".to_owned(),
            format!("define `{symbol}` in it, unless whatever loads it does"),
        ),
    };
    let help = advice::avoid(call, language).map_or(cure.clone(), |avoid| format!("{cure}; or {avoid}"));
    let finding = finding_at(call, format!("{} `{symbol}`, {fate}", advice::cause(call))).help(help);
    Some(if matches!(why, MissingSymbol::Imported) {
        finding.uncertain()
    } else {
        Finding { confirmed: true, ..finding }
    })
}
