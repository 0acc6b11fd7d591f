//! Each call in a module's machine code whose symbol some ban has.

use super::forecast::Forecast;
use super::observed::is_real;
use super::references::{is_added_by_backend, is_needed_from_library};
use super::supply::CallInterest;
use super::{EmittedCall, is_left_undefined};
use crate::analysis::library::is_abi_symbol;
use crate::analysis::{BackendRun, HelperKind, ModuleContext};
use crate::llvm::{Function, Instruction, is_runtime_name};

/// Whether each ban's `path` holds is left to the caller. A written call has its instruction.
pub fn banned_calls<'m>(cx: &ModuleContext<'m>) -> Vec<EmittedCall<'m>> {
    let mut calls = match cx.backend_run() {
        Some(run) => observed(cx, run),
        None => predicted(cx),
    };
    calls.retain(|call| is_called(&call.symbol));
    calls.extend(written(cx));
    calls
}

/// Whether it is the C library's or the compiler runtime's, and not a function of the program's own.
pub fn is_library_function(cx: &ModuleContext, function: Function) -> bool {
    let name = function.name();
    let is_helper = || is_runtime_name(&name) || is_abi_symbol(&name) || HelperKind::of(&name).is_some();
    // LTO makes a library's functions local, but otherwise a local function only shares the name.
    let is_namesake = function.is_local() && !crate::analysis::Stage::is_for_lto(cx.module);
    !is_namesake && (cx.library().knows(function) || (name.starts_with('_') && is_helper()))
}

/// False for what a backend refers to as data, or only so that the link takes it in.
fn is_called(symbol: &str) -> bool {
    const DATA: [&str; 7] = [
        "__stack_chk_guard",
        "__security_cookie",
        "__ssp_canary_word",
        "__guard_local",
        "_fltused",
        "__do_copy_data",
        "__do_clear_bss",
    ];
    !DATA.contains(&symbol) && !symbol.starts_with("__aeabi_unwind_cpp_pr")
}

fn predicted<'m>(cx: &ModuleContext<'m>) -> Vec<EmittedCall<'m>> {
    Forecast::predicted(cx, Some(&CallInterest::for_bans(cx))).calls
}

fn observed<'m>(cx: &ModuleContext<'m>, run: &BackendRun) -> Vec<EmittedCall<'m>> {
    let mut calls = Vec::new();
    for reference in &run.banned_references {
        let symbol = &*reference.symbol;
        let is_call = match cx.module.function(symbol).filter(|_| run.was_given(symbol)) {
            // The calls of any other function are in the IR, and the rest only take its address.
            Some(callee) => reference.is_added || cx.library().may_expand(callee),
            None => is_needed_from_library(cx.triple(), symbol) && is_real(cx, run, reference),
        };
        let (function, positions) = (cx.module.function(&reference.function), reference.positions.clone());
        calls.extend(is_call.then(|| EmittedCall { positions, ..call_of(symbol, function, None) }));
    }
    // With -mlong-calls, no instruction names the symbol. The object needs it, so a forecast only says where.
    let is_untraced = |symbol: &&String| {
        let may_be_added = || match cx.module.function(symbol).filter(|_| run.was_given(symbol)) {
            Some(callee) => cx.library().may_expand(callee),
            None => is_runtime_name(symbol) && is_added_by_backend(cx, symbol),
        };
        is_called(symbol)
            && cx.build.bans.iter().any(|ban| ban.has_symbol(symbol))
            && run.banned_references.iter().all(|reference| reference.symbol != **symbol)
            && may_be_added()
    };
    let untraced: Vec<_> =
        run.symbols.iter().flat_map(|symbols| &symbols.undefined).filter(is_untraced).collect();
    if !untraced.is_empty() {
        let located: Vec<_> =
            predicted(cx).into_iter().filter(|call| untraced.contains(&&call.symbol)).collect();
        let is_lost =
            |symbol: &&String| !run.was_given(symbol) && located.iter().all(|call| call.symbol != **symbol);
        calls.extend(untraced.into_iter().filter(is_lost).map(|symbol| call_of(symbol, None, None)));
        calls.extend(located);
    }
    calls
}

/// The calls in the IR, but for those that the backend may turn into instructions.
fn written<'m>(cx: &ModuleContext<'m>) -> Vec<EmittedCall<'m>> {
    let mut calls = Vec::new();
    for callee in cx.module.functions().filter(|callee| !callee.is_intrinsic()) {
        let symbol = callee.link_name();
        let stays = || !callee.is_declaration() || is_left_undefined(cx, &symbol) != Some(false);
        if !cx.build.bans.iter().any(|ban| ban.has_symbol(&symbol))
            || cx.library().may_expand(callee)
            || !stays()
        {
            continue;
        }
        for call in callee.users().filter_map(|user| user.as_instruction()) {
            let Some(caller) = call.function().filter(|caller| caller.is_emitted()) else { continue };
            if call.callee() == Some(callee)
                && !call.is_unused()
                && cx.is_reachable(call)
                && cx.is_live(*caller)
            {
                calls.push(call_of(&symbol, Some(caller), Some(call)));
            }
        }
    }
    calls
}

fn call_of<'m>(
    symbol: &str,
    function: Option<Function<'m>>,
    instruction: Option<Instruction<'m>>,
) -> EmittedCall<'m> {
    let (symbol, positions) = (symbol.to_owned(), Vec::new());
    EmittedCall { function, instruction, positions, symbol, is_whole_operation: false, is_verified: true }
}
