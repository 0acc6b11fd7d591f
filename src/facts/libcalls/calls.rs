//! The library calls that a module makes: those in its IR, from its passes and from its backend.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::Signature;
use crate::analysis::library::{is_abi_symbol, library_name};
use crate::analysis::{ModuleContext, holders};
use crate::backend::{EmittedCall, is_left_undefined, may_be_missing, may_lack_library};
use crate::llvm::{Attribute, Function, Global, Instruction, Linkage, Opcode, is_runtime_name};
use crate::model::{BlameMethod, Site, Symptom};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CallOrigin {
    /// The call is in the IR that irlint was given, and may be the programmer's.
    Input,
    /// The front end refers to the symbol for the language's ABI. It may be a variable.
    FrontEnd,
    /// A pass added the call.
    Pass,
    /// The backend will turn an instruction, or the function's frame, into the call.
    Backend,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct LibraryCall {
    pub symbol: String,
    /// Its `function` is the caller.
    pub site: Site,
    pub origin: CallOrigin,
    pub pass: Option<String>,
    /// What the backend makes it from, such as `llvm.memcpy` or `udiv`. For the front end's, the global that has it.
    pub operation: Option<String>,
    pub signature: Option<Signature>,
    /// False for a call that a later pass has removed.
    pub is_present: bool,
    /// Whether neither the module nor `--provides` has the symbol, where that matters.
    pub may_be_missing: bool,
    /// Whether the symbol is a C library's or a compiler runtime's.
    pub is_standard: bool,
    /// Whether a cycle through this call is the compiler's doing, and certain.
    pub may_close_cycle: bool,
    /// The pass that removed the module's own definition of the symbol.
    pub definition_removed_by: Option<String>,
}

impl LibraryCall {
    pub fn blame_method(&self) -> BlameMethod {
        if self.origin == CallOrigin::Backend {
            BlameMethod::FollowCode(Symptom::Calls(self.symbol.clone()))
        } else {
            BlameMethod::Known
        }
    }
}

pub(super) fn from_backend<'m>(cx: &ModuleContext<'m>, call: &EmittedCall<'m>) -> LibraryCall {
    let callee = call.instruction.and_then(Instruction::callee);
    let is_direct = callee.is_some_and(|callee| !callee.is_intrinsic() && callee.is_named(&call.symbol));
    // The host's backend tells only of calls that it added, though it may have added them to the IR.
    let is_written_call = is_direct && cx.backend_run().is_none();
    let pass = call.instruction.and_then(|instruction| cx.compilation.history?.author(instruction));
    // Clang turns `exp(-x)` inside `exp` into an intrinsic too. Such a call is the programmer's,
    // unless the function cannot return without it.
    let may_be_written = callee
        .filter(|_| !is_direct)
        .and_then(library_name)
        .is_some_and(|name| name == call.symbol && !name.starts_with("mem"));
    let is_own_body =
        || cx.module.global(&call.symbol).and_then(|global| global.object()?.as_function()) == call.function;
    let mut site = call.function.map(|function| cx.site_in(*function, call.instruction)).unwrap_or_default();
    if let [own, callers @ ..] = &call.positions[..] {
        (site.position, site.inlined_at) = (Some(own.clone()), callers.to_vec());
    }
    let is_endless = || is_own_body() && call.instruction.is_some_and(|at| cx.is_unavoidable(at));
    LibraryCall {
        symbol: call.symbol.clone(),
        site,
        origin: if !is_written_call {
            CallOrigin::Backend
        } else if pass.is_some() {
            CallOrigin::Pass
        } else {
            CallOrigin::Input
        },
        operation: call
            .instruction
            .filter(|_| is_written_call || !is_direct)
            .map(|at| callee.map_or(at.opcode_name(), |callee| callee.name()).into_owned()),
        signature: call
            .instruction
            .filter(|_| call.is_whole_operation)
            .and_then(|at| Signature::of_lowering(cx, at, &call.symbol)),
        is_present: true,
        may_be_missing: may_be_missing(cx, &call.symbol),
        is_standard: true,
        // What a frame needs, such as a stack protector's handler, is called only on failure, if at all.
        may_close_cycle: call.is_verified
            && call.instruction.is_some_and(|at| {
                at.opcode() != Opcode::LLVMResume
                    && !(is_direct && at.has(Attribute::NoReturn))
                    && !callee.is_some_and(|callee| callee.has(Attribute::NoReturn))
            })
            && !is_written_call
            && (!may_be_written || pass.is_some() || is_endless()),
        definition_removed_by: definition_remover(cx, &call.symbol),
        pass: pass.or_else(|| cx.backend_run()?.declarers.get(&call.symbol).cloned()),
    }
}

/// The calls in the IR that may lack their function, or reach the wrong `wcslen`.
pub(super) fn present_calls<'m>(cx: &ModuleContext<'m>) -> Vec<LibraryCall> {
    let is_library = |callee: Function| {
        let name = callee.name();
        !is_abi_symbol(&name)
            && (cx.library().knows(callee) || (name.starts_with("__") && is_runtime_name(&name)))
    };
    let is_of_interest = |callee: &Function| {
        // A forecast has those that the backend may expand.
        let stays = || {
            is_left_undefined(cx, &callee.name()) != Some(false)
                && (cx.backend_run().is_some() || !cx.library().may_expand(*callee))
        };
        let is_unsupplied = || is_library(*callee) && may_be_missing(cx, &callee.name()) && stays();
        callee.linkage() != Linkage::ExternalWeak
            && (callee.is_named("wcslen") || (may_lack_library(cx) && is_unsupplied()))
    };
    let mut calls = Vec::new();
    for callee in cx.module.functions().filter(is_of_interest) {
        let mut callers = FxHashSet::default();
        let mut users: Vec<_> = callee
            .users()
            .filter_map(|user| user.as_instruction())
            .filter(|call| call.callee() == Some(callee))
            .collect();
        users.sort_by_key(|call| {
            (
                cx.compilation.history.and_then(|history| history.author(*call)).is_none(),
                call.line_and_column(),
            )
        });
        for call in users.into_iter().filter(|call| !call.is_unused()) {
            let Some(caller) = call.function() else { continue };
            if cx.is_reachable(call) && cx.is_live(*caller) && callers.insert(caller) {
                let pass = cx.compilation.history.and_then(|history| history.author(call));
                calls.push(LibraryCall {
                    symbol: callee.name().into_owned(),
                    site: cx.site(call),
                    origin: if pass.is_some() { CallOrigin::Pass } else { CallOrigin::Input },
                    pass,
                    operation: None,
                    signature: None,
                    is_present: true,
                    may_be_missing: may_be_missing(cx, &callee.name()),
                    is_standard: true,
                    may_close_cycle: false,
                    definition_removed_by: definition_remover(cx, &callee.name()),
                });
            }
        }
    }
    calls
}

/// The first use of each symbol that the front end added for the language's ABI, if it may be missing.
pub(super) fn abi_references<'m>(cx: &ModuleContext<'m>) -> Vec<LibraryCall> {
    if !cx.build.freestanding {
        return Vec::new();
    }
    let reference = |global: Global<'m>| {
        let symbol = global.name();
        // A virtual destructor calls `operator delete`, though the program may have no `delete`.
        let is_delete = symbol.starts_with("_ZdlPv");
        let may_be_needed =
            (is_abi_symbol(&symbol) || is_delete) && global.linkage() != Linkage::ExternalWeak;
        if !may_be_needed || !may_be_missing(cx, &symbol) || is_left_undefined(cx, &symbol) == Some(false) {
            return None;
        }
        // A backend's pass may declare one too, and that is told of elsewhere.
        cx.backend_run().is_none_or(|run| run.was_given(&symbol)).then_some(())?;
        let adds_it =
            |holder: &Global<'m>| cx.is_live(*holder) && (!is_delete || holder.name_ends_with("D0Ev"));
        let holder = holders(*global).filter(adds_it).last()?;
        let mut uses = global.users().filter_map(|user| user.as_instruction());
        let instruction = uses.find(|at| at.function() == holder.as_function());
        Some(LibraryCall {
            site: cx.site_in(holder, instruction),
            origin: CallOrigin::FrontEnd,
            pass: None,
            operation: Some(holder.name().into_owned()),
            signature: None,
            is_present: true,
            may_be_missing: true,
            is_standard: true,
            may_close_cycle: false,
            definition_removed_by: definition_remover(cx, &symbol),
            symbol: symbol.into_owned(),
        })
    };
    cx.module.globals().filter(|global| global.is_declaration()).filter_map(reference).collect()
}

/// The calls that passes added, even if nothing is left of them: endless recursion is undefined,
/// so later passes delete it.
pub fn added_calls(cx: &ModuleContext) -> Vec<LibraryCall> {
    let Some(history) = cx.compilation.history else { return Vec::new() };
    let mut seen = FxHashSet::default();
    let added = history.added_calls();
    let distinct = added.iter().filter(|call| seen.insert((&call.caller, &call.callee)));
    distinct
        .map(|call| LibraryCall {
            symbol: call.callee.clone(),
            site: Site {
                position: call.position.clone(),
                function: Some(call.caller.clone()),
                ..Site::default()
            },
            origin: CallOrigin::Pass,
            pass: Some(history.name(call.pass)),
            operation: None,
            signature: cx
                .module
                .function(&call.callee)
                .filter(|callee| callee.is_declaration() && callee.users().next().is_some())
                .map(Signature::of),
            is_present: false,
            may_be_missing: false,
            is_standard: cx.library().knows_name(&call.callee),
            may_close_cycle: true,
            definition_removed_by: None,
        })
        .collect()
}

fn definition_remover(cx: &ModuleContext, symbol: &str) -> Option<String> {
    cx.compilation
        .history?
        .removal(symbol)
        .filter(|removal| removal.was_local)
        .and_then(|_| cx.remover_of(symbol))
}
