//! The library calls that a module makes: those in its IR, from its passes and from its backend.

use super::supply::Supply;
use super::{Signature, library_name};
use crate::backend::{EmittedCall, Symptom, is_unavoidable, selected_blocks};
use crate::llvm::{Function, Instruction, Linkage, Opcode, is_runtime_name};
use crate::report::{Site, Trace};
use crate::subject::Subject;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Maker {
    /// The call is in the IR that irlint was given.
    Input,
    /// A pass added the call.
    Pass,
    /// The backend will turn an instruction, or the function's frame, into the call.
    Backend,
}

#[derive(Serialize, Deserialize)]
pub struct LibraryCall {
    pub symbol: String,
    /// Its `function` is the caller.
    pub site: Site,
    pub maker: Maker,
    pub pass: Option<String>,
    /// What the backend makes it from, such as `llvm.memcpy` or `udiv`.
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
    pub fn trace(&self) -> Trace {
        if self.maker == Maker::Backend {
            Trace::Code(Symptom::Calls(self.symbol.clone()))
        } else {
            Trace::Settled
        }
    }
}

pub fn from_backend<'m>(supply: &Supply<'_, 'm>, call: &EmittedCall<'m>) -> LibraryCall {
    let subject = supply.subject;
    let callee = call.instruction.and_then(Instruction::callee);
    let is_written_call =
        callee.is_some_and(|callee| !callee.is_intrinsic() && callee.is_named(&call.symbol));
    let pass = call.instruction.and_then(|instruction| subject.setting.history?.author(instruction));
    // Clang turns `exp(-x)` inside `exp` into an intrinsic too. Such a call is the programmer's,
    // unless the function cannot return without it.
    let may_be_written =
        callee.and_then(library_name).is_some_and(|name| name == call.symbol && !name.starts_with("mem"));
    let is_own_body =
        || subject.module.global(&call.symbol).and_then(|global| global.object()) == Some(*call.function);
    let is_endless = || is_own_body() && call.instruction.is_some_and(is_unavoidable);
    LibraryCall {
        symbol: call.symbol.clone(),
        site: subject.site_in(*call.function, call.instruction),
        maker: if !is_written_call {
            Maker::Backend
        } else if pass.is_some() {
            Maker::Pass
        } else {
            Maker::Input
        },
        operation: call
            .instruction
            .map(|at| callee.map_or(at.opcode_name(), |callee| callee.name()).into_owned()),
        signature: call
            .instruction
            .filter(|_| call.is_whole_operation)
            .and_then(|at| Signature::of_lowering(subject, at, &call.symbol)),
        is_present: true,
        may_be_missing: supply.may_be_missing(&call.symbol),
        is_standard: true,
        // What a frame needs, such as a stack protector's handler, is called only on failure, if at all.
        may_close_cycle: call.is_verified
            && call.instruction.is_some_and(|at| at.opcode() != Opcode::LLVMResume)
            && !is_written_call
            && (!may_be_written || pass.is_some() || is_endless()),
        definition_removed_by: definition_remover(subject, &call.symbol),
        pass,
    }
}

/// The calls in the IR that may lack their function, or reach the wrong `wcslen`.
pub fn present_calls<'m>(supply: &Supply<'_, 'm>) -> Vec<LibraryCall> {
    let subject = supply.subject;
    let is_library = |callee: Function| {
        let name = callee.name();
        // Front ends call these themselves, so no backend lists them.
        let is_complex_helper = name.len() == 8
            && (name.starts_with("__mul") || name.starts_with("__div"))
            && name.ends_with("c3");
        subject.library.knows(callee)
            || (name.starts_with("__") && (is_complex_helper || is_runtime_name(&name)))
    };
    let is_of_interest = |callee: &Function| {
        // The forecast has those that the backend may expand.
        let may_be_missing = || {
            is_library(*callee)
                && !subject.library.may_expand(*callee)
                && supply.may_be_missing(&callee.name())
        };
        callee.linkage() != Linkage::ExternalWeak
            && (callee.is_named("wcslen") || (supply.is_scarce && may_be_missing()))
    };
    let (mut calls, mut selected) = (Vec::new(), rustc_hash::FxHashMap::default());
    for callee in subject.module.functions().filter(is_of_interest) {
        let mut callers = FxHashSet::default();
        let mut users: Vec<_> = callee
            .users()
            .filter_map(|user| user.as_instruction())
            .filter(|call| call.callee() == Some(callee))
            .collect();
        users.sort_by_key(|call| {
            (
                subject.setting.history.and_then(|history| history.author(*call)).is_none(),
                call.line_and_column(),
            )
        });
        for call in users.into_iter().filter(|call| !call.is_unused()) {
            let Some((caller, block)) = call.function().zip(call.block()) else { continue };
            if selected.entry(caller).or_insert_with(|| selected_blocks(caller)).contains(&block)
                && subject.is_live(*caller)
                && callers.insert(caller)
            {
                let pass = subject.setting.history.and_then(|history| history.author(call));
                calls.push(LibraryCall {
                    symbol: callee.name().into_owned(),
                    site: subject.site(call),
                    maker: if pass.is_some() { Maker::Pass } else { Maker::Input },
                    pass,
                    operation: None,
                    signature: None,
                    is_present: true,
                    may_be_missing: supply.may_be_missing(&callee.name()),
                    is_standard: true,
                    may_close_cycle: false,
                    definition_removed_by: definition_remover(subject, &callee.name()),
                });
            }
        }
    }
    calls
}

/// The calls that passes added, even if nothing is left of them: endless recursion is undefined,
/// so later passes delete it.
pub fn added_calls(subject: &Subject) -> Vec<LibraryCall> {
    let Some(history) = subject.setting.history else { return Vec::new() };
    let mut seen = FxHashSet::default();
    let added = history.added_calls();
    let distinct = added.iter().filter(|call| seen.insert((&call.caller, &call.callee)));
    distinct
        .map(|call| LibraryCall {
            symbol: call.callee.clone(),
            site: Site {
                position: call.position.clone(),
                function: Some(call.caller.clone()),
                instruction: None,
            },
            maker: Maker::Pass,
            pass: Some(history.name(call.pass)),
            operation: None,
            signature: subject
                .module
                .function(&call.callee)
                .filter(|callee| callee.is_declaration() && callee.users().next().is_some())
                .map(Signature::of),
            is_present: false,
            may_be_missing: false,
            is_standard: subject.library.knows_name(&call.callee),
            may_close_cycle: true,
            definition_removed_by: None,
        })
        .collect()
}

fn definition_remover(subject: &Subject, symbol: &str) -> Option<String> {
    subject
        .setting
        .history?
        .loss(symbol)
        .filter(|loss| loss.was_local)
        .and_then(|_| subject.remover_of(symbol))
}
