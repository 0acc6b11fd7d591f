use rustc_hash::FxHashSet;

use super::advice::is_variable;
use crate::analysis::{Ban, BanPreset, BannedSymbols, HelperKind, ModuleContext, Stage};
use crate::backend::{EmittedCall, banned_calls, is_library_function};
use crate::lints::spelling::rust_or;
use crate::lints::{Check, Findings};
use crate::llvm::{FULL_LTO_MODULE, Function, Instruction, quoted};
use crate::model::{BlameMethod, FileNames, Finding, Gap, Position, Site, Symptom};

lint! {
    /// A library call that a `[[ban]]` in `irlint.toml` forbids.
    ///
    /// Firmware links libgcc or compiler-rt, so every helper is there, and a stray `double` or a
    /// 64-bit division links without a word. It costs flash and time, and a call from code that
    /// runs in RAM while the flash is being written hangs the processor.
    ///
    /// The lint reports the calls that the backend or a pass adds, and those that are written.
    /// All that one ban forbids on one line of source is one finding. Without debug information
    /// there is one for each function. [Configuration](../configuration.md#bans) has the keys and
    /// the presets.
    ///
    /// ## Example
    ///
    /// `irlint.toml`:
    /// ```toml
    /// [[ban]]
    /// preset = "double-precision"
    /// ```
    /// `volts.c`:
    /// ```c
    /// float volts(int reading) { return reading * 3.3 / 4096; }
    /// ```
    /// ```sh
    /// clang --target=thumbv7em-none-eabihf -mcpu=cortex-m4 -g -O2 -c -emit-llvm volts.c
    /// irlint volts.bc
    /// ```
    /// ```text
    /// volts.c:1:35: error: this code needs a call to `__aeabi_d2f`, which is banned [libcall-banned]
    ///   |
    /// 1 | float volts(int reading) { return reading * 3.3 / 4096; }
    ///   |                                   ^^^^^^^
    ///   |
    ///   = note: in `volts`, in volts.bc
    ///   = note: the same holds for `__aeabi_dmul`, `__aeabi_i2d`
    ///   = help: use `float`, with constants such as `0.5f` and functions such as `sqrtf`; `-Wdouble-promotion` shows where a `float` is widened
    ///
    /// irlint: 1 error
    /// ```
    ///
    /// ## Without irlint
    ///
    /// Nothing is printed, and the link succeeds. Only a list of the symbols shows the helpers.
    /// ```sh
    /// llc -filetype=obj volts.bc && llvm-nm volts.o
    /// ```
    /// ```text
    /// U __aeabi_dmul
    /// ```
    ///
    /// ## Fix
    ///
    /// Follow the finding's `help`. Where the call is meant, add an `[[exempt]]`, or narrow the ban.
    ///
    /// ```diff
    /// -float volts(int reading) { return reading * 3.3 / 4096; }
    /// +float volts(int reading) { return reading * 3.3f / 4096; }
    /// ```
    ///
    /// ## Sources
    ///
    /// - [`RuntimeLibcalls.def`](https://github.com/llvm/llvm-project/blob/llvmorg-19.1.7/llvm/include/llvm/IR/RuntimeLibcalls.def), which lists the names that a backend calls
    "libcall-banned", Error, [Emitted(&Check::Module(check))]
}

fn check(cx: &ModuleContext, findings: &mut Findings) {
    if !cx.build.bans.is_empty() && cx.is_final() {
        check_bans(cx, findings);
    }
}

#[inline(never)]
fn check_bans(cx: &ModuleContext, findings: &mut Findings) {
    let mut found = Vec::new();
    for call in banned_calls(cx) {
        let positions = positions_of(&call);
        let mut bans = cx.build.bans.iter().enumerate();
        if let Some((index, ban)) = bans.find(|(_, ban)| forbids(cx, ban, &call, &positions)) {
            found.push((index, ban, call, positions));
        }
    }
    // A call that was merged or hoisted has lost its line, and is most likely one that is reported.
    let placed = found.iter().filter(|(.., positions)| !positions.is_empty());
    let placed: FxHashSet<_> = placed.map(|(_, _, call, _)| (call.function, call.symbol.clone())).collect();
    for (index, ban, call, positions) in found {
        if !positions.is_empty() || !placed.contains(&(call.function, call.symbol.clone())) {
            findings.add(describe(cx, ban, &call, &positions).merged_by_line(index));
        }
    }
}

/// Its own, then that of each call that it was inlined at.
fn positions_of(call: &EmittedCall) -> Vec<Position> {
    let location =
        call.instruction.filter(|at| at.position().is_some()).and_then(Instruction::debug_location);
    location.map_or_else(|| call.positions.clone(), |location| location.positions())
}

/// The function that the IR calls, unless the backend makes the call.
fn written_callee<'m>(call: &EmittedCall<'m>) -> Option<Function<'m>> {
    call.instruction?.callee().filter(|callee| callee.link_name() == call.symbol)
}

fn forbids(cx: &ModuleContext, ban: &Ban, call: &EmittedCall, positions: &[Position]) -> bool {
    let is_own = written_callee(call).is_some_and(|callee| !is_library_function(cx, callee));
    // A copy of `memcpy` that is in RAM too is the cure for a call from there.
    let is_in_same_section =
        cx.module.function(&call.symbol).is_some_and(|callee| ban.has_section_of(callee));
    if !ban.has_symbol(&call.symbol) || ((is_own || is_in_same_section) && !ban.names(&call.symbol)) {
        return false;
    }
    let is_narrowed = !ban.functions.is_empty() || !ban.sections.is_empty();
    call.function.map_or(!is_narrowed, |function| ban.holds_in(function))
        && (ban.paths.is_empty() || is_in_paths(cx, ban, call, positions))
}

fn is_in_paths(cx: &ModuleContext, ban: &Ban, call: &EmittedCall, positions: &[Position]) -> bool {
    let (input, source) = (cx.module.identifier(), cx.module.source_file());
    let of_function = call.function.and_then(|function| function.position());
    if source == FULL_LTO_MODULE && of_function.is_none() {
        let gap = Gap::failure("the `path` of a ban", "LTO has joined the files");
        cx.gap(gap.cure("compile with -gline-tables-only"));
    }
    let file = FileNames::of_input(&[&input, &source]);
    let file = positions.iter().chain(&of_function).fold(file, |file, at| file.with(&at.path()));
    ban.paths.iter().any(|pattern| pattern.matches(&file))
}

fn describe<'m>(
    cx: &ModuleContext<'m>,
    ban: &Ban,
    call: &EmittedCall<'m>,
    positions: &[Position],
) -> Finding {
    let symbol = &call.symbol;
    let is_written =
        written_callee(call).is_some() && cx.backend_run().is_none_or(|run| run.was_given(symbol));
    let pass = call.instruction.and_then(|at| cx.compilation.history?.author(at));
    let cause = match (is_written, &pass) {
        _ if is_variable(symbol) && call.function.is_none() => "this module needs the variable",
        _ if is_variable(symbol) => "this code needs the variable",
        (true, None) => "this code calls",
        (true, Some(_)) => "the optimiser has added a call to",
        (false, _) if call.function.is_none() => "this module needs a call to",
        (false, _) => "this code needs a call to",
    };
    let mut finding = Finding::new(format!("{cause} {}, which is banned", quoted(symbol)))
        .symbol(symbol)
        .at(call.function.map_or_else(Site::default, |function| cx.site_in(*function, call.instruction)))
        .blame(pass)
        .blame_by(if is_written {
            BlameMethod::Known
        } else {
            BlameMethod::FollowCode(Symptom::Calls(symbol.clone()))
        });
    // Code from a library's header is reported where the user's own calls it.
    let is_users = |at: &Position| ban.tree.matches(&FileNames::default().with(&at.path()));
    let own = positions.iter().position(is_users).unwrap_or(positions.len().saturating_sub(1));
    if let (inner, [own, callers @ ..]) = positions.split_at(own) {
        (finding.site.position, finding.site.inlined_at) = (Some(own.clone()), callers.to_vec());
        finding = finding.related(inner.first().cloned(), "the call comes from this inlined code");
    }
    if let Some(function) = call.function.filter(|_| !ban.sections.is_empty()) {
        finding = finding.note(format!("the function is in the section `{}`", function.section()));
    }
    finding.depends_on_backend = !is_written || cx.compilation.stage == Stage::Provisional;
    finding.confirmed = cx.backend_run().is_some() || cx.build.confirm;
    finding.help = ban.help.clone().or_else(|| help(cx, ban, symbol).map(str::to_owned));
    finding
}

fn help(cx: &ModuleContext, ban: &Ban, symbol: &str) -> Option<&'static str> {
    let BannedSymbols::Preset(preset) = ban.symbols else { return None };
    Some(match preset {
        BanPreset::DoublePrecision => rust_or(
            cx.language(),
            "use `f32`, and give a constant its type, as in `0.5_f32`",
            "use `float`, with constants such as `0.5f` and functions such as `sqrtf`; \
             `-Wdouble-promotion` shows where a `float` is widened",
        ),
        BanPreset::FloatingPoint => "use integers, or fixed-point arithmetic",
        BanPreset::Division64 => "divide narrower integers, or by a constant power of two",
        BanPreset::Linux if HelperKind::of(symbol) == Some(HelperKind::Division128) => {
            "use `mul_u64_u64_div_u64()` from <linux/math64.h>, or divide 64 bits with `div_u64()`"
        }
        BanPreset::Linux => {
            "use `div_u64()`, `div_s64()`, `div64_u64()` or `div_u64_rem()` from <linux/math64.h>, or `do_div()`"
        }
    })
}
