//! What a module's IR tells of its library calls before the backend runs. Which calls the backend
//! has made shows at the link, in the object's relocations, so nothing is forecast here.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::{CallOrigin, Libcalls, LibraryCall, Signature, added_calls, definitions};
use crate::analysis::library::{is_abi_symbol, library_name};
use crate::analysis::{ModuleContext, holders};
use crate::llvm::{Global, Instruction, Opcode, TypeKind, is_runtime_name};
use crate::model::Site;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RecordedCalls {
    /// With the whole call graph, and only the calls that passes added.
    pub libcalls: Libcalls,
    /// What each relocation would mean, if the object has it: at most one for a holder and a
    /// library function. Any other relocation against a runtime function is the backend's doing.
    pub uses: Vec<LibraryCall>,
}

impl RecordedCalls {
    pub fn gather(cx: &ModuleContext) -> Self {
        let (added, mut uses) =
            (added_calls(cx), LibraryUses { cx, seen: FxHashSet::default(), list: Vec::new() });
        // What is written comes first, so that a call is never taken for the compiler's if it may not be.
        cx.module
            .globals()
            .filter(|global| !global.is_reserved())
            .for_each(|global| uses.add_written(global));
        let emitted: Vec<_> = cx.module.functions().filter(|function| function.is_emitted()).collect();
        let mut lowered = Vec::new();
        for instruction in emitted.iter().flat_map(|function| function.instructions()) {
            match instruction.opcode() {
                Opcode::LLVMFRem => {
                    let is_float = instruction.ty().kind() == TypeKind::Float { bits: 32 };
                    lowered.push((instruction, if is_float { "fmodf" } else { "fmod" }.to_owned()));
                }
                Opcode::LLVMCall | Opcode::LLVMCallBr => uses.add_assembly(instruction),
                _ => {}
            }
        }
        for intrinsic in cx.module.functions().filter(|function| function.is_intrinsic()) {
            let Some(name) = library_name(intrinsic).filter(|name| is_runtime_name(name)) else { continue };
            let calls = intrinsic.users().filter_map(|user| user.as_instruction());
            lowered.extend(calls.map(|call| (call, name.to_string())));
        }
        lowered.into_iter().for_each(|(instruction, symbol)| uses.add_lowered(instruction, &symbol));
        let definitions = definitions::gather(cx, &added);
        Self { libcalls: Libcalls::new(cx, added, definitions, emitted), uses: uses.list }
    }
}

impl LibraryCall {
    /// A reference of which only the two ends and the origin are known.
    pub fn bare(symbol: &str, holder: Option<&str>, origin: CallOrigin) -> Self {
        Self {
            symbol: symbol.to_owned(),
            site: Site { function: holder.map(str::to_owned), ..Site::default() },
            origin,
            pass: None,
            operation: holder.filter(|_| origin == CallOrigin::FrontEnd).map(str::to_owned),
            signature: None,
            is_present: true,
            may_be_missing: false,
            is_standard: true,
            may_close_cycle: false,
            definition_removed_by: None,
        }
    }
}

struct LibraryUses<'c, 'm> {
    cx: &'c ModuleContext<'m>,
    seen: FxHashSet<(Global<'m>, String)>,
    list: Vec<LibraryCall>,
}

impl<'m> LibraryUses<'_, 'm> {
    /// None if the holder has a use of the symbol already.
    fn add(&mut self, holder: Global<'m>, symbol: &str, origin: CallOrigin) -> Option<&mut LibraryCall> {
        self.seen.insert((holder, symbol.to_owned())).then_some(())?;
        self.list.push(LibraryCall::bare(symbol, Some(&holder.link_name()), origin));
        self.list.last_mut()
    }

    fn author(&self, instruction: Instruction<'m>) -> Option<String> {
        self.cx.compilation.history?.author(instruction)
    }

    fn add_written(&mut self, global: Global<'m>) {
        let name = global.link_name();
        let is_abi = is_abi_symbol(&name);
        if !is_abi && !is_runtime_name(&name) && !self.cx.library().knows_name(&name) {
            return;
        }
        for call in global.users().filter_map(|user| user.as_instruction()) {
            if let (Some(pass), Some(caller)) = (self.author(call), call.function())
                && let Some(added) = self.add(*caller, &name, CallOrigin::Pass)
            {
                added.pass = Some(pass);
            }
        }
        for holder in holders(*global) {
            self.add(holder, &name, if is_abi { CallOrigin::FrontEnd } else { CallOrigin::Input });
        }
    }

    fn add_assembly(&mut self, call: Instruction<'m>) {
        let (Some(assembly), Some(caller)) = (call.inline_assembly(), call.function()) else { return };
        let words = assembly.template.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for word in words.filter(|word| word.len() > 2 && is_runtime_name(word)) {
            self.add(*caller, word, CallOrigin::Input);
        }
    }

    fn add_lowered(&mut self, instruction: Instruction<'m>, symbol: &str) {
        let (cx, pass) = (self.cx, self.author(instruction));
        let Some(call) =
            instruction.function().and_then(|caller| self.add(*caller, symbol, CallOrigin::Backend))
        else {
            return;
        };
        let callee = instruction.callee();
        call.operation = Some(callee.map_or(instruction.opcode_name(), |callee| callee.name()).into_owned());
        call.signature = Signature::of_plain_lowering(cx, instruction, symbol);
        // Clang turns a written `exp(x)` into an intrinsic too.
        call.may_close_cycle = pass.is_some() || callee.is_none() || symbol.starts_with("mem");
        call.pass = pass;
    }
}
