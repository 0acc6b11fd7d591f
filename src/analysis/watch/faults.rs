//! The undefined behaviour that a module had before its first pass, and what the passes did about it.
//! Correct code has none, and so costs one scan and no handle.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::ub::{self, Callees, Evidence, Fault, FaultKind, Suspect, Trace, UbScope};
use crate::analysis::{BuildOptions, Compilation, ModuleContext, Stage, looks_optimised};
use crate::llvm::{
    Function, Id, Instruction, Intrinsic, IrUnit, Module, Opcode, PassClass, PassRun, Tracked, TrackingHandle,
};
use crate::model::{Gap, Position};

#[derive(Default)]
pub(super) struct FaultHistory {
    /// Each with the first pass that acted on it.
    faults: Vec<(Fault, Option<PassClass>)>,
    /// By the function that they were last seen in.
    witnesses: FxHashMap<Id, Vec<Witness>>,
    /// The functions that only undefined behaviour can make run off their ends.
    unassuming: FxHashSet<Id>,
    /// The names of those that a pass did leave so.
    emptied: Vec<(String, PassClass)>,
}

/// An instruction whose fate tells something about one fault.
struct Witness {
    fault: usize,
    handle: TrackingHandle,
    first: Id,
    position: Option<Position>,
    /// None for code that the fault may take with it.
    trace: Option<Trace>,
}

impl FaultHistory {
    pub fn new(module: Module, scope: UbScope) -> (Self, Vec<Gap>) {
        let build = BuildOptions::default();
        let cx = ModuleContext::new(module, &build, Compilation::at(Stage::BeforeLink));
        let is_optimised = looks_optimised(module);
        let (found, mut history) = (ub::scan(&cx, scope, is_optimised), Self::default());
        // In optimised code, an `unreachable` of the programmer's may have left no sign.
        history.unassuming.extend(found.unassuming.iter().filter(|_| !is_optimised).map(|it| it.id()));
        for (fault, suspect) in found.suspects.iter().enumerate() {
            let described =
                Fault { is_in_input: true, is_as_written: !is_optimised, ..suspect.describe(&cx) };
            history.faults.push((described, None));
            let evidence =
                suspect.evidence.iter().map(|&Evidence { instruction, trace }| (instruction, Some(trace)));
            for (instruction, trace) in
                evidence.chain(effects_after(suspect).into_iter().map(|it| (it, None)))
            {
                let (handle, position) = (TrackingHandle::new(instruction), instruction.position());
                history
                    .keep(instruction, Witness { fault, handle, first: instruction.id(), position, trace });
            }
        }
        (history, cx.take_gaps())
    }

    fn keep(&mut self, instruction: Instruction, witness: Witness) {
        if let Some(function) = instruction.function() {
            self.witnesses.entry(function.id()).or_default().push(witness);
        }
    }

    pub fn has_witnesses(&self) -> bool {
        !self.witnesses.is_empty()
    }

    pub fn is_newly_emptied(&self, function: Function) -> bool {
        function.ends_at_once() && self.unassuming.contains(&function.id())
    }

    /// After a pass that has changed the IR.
    pub fn update(&mut self, run: PassRun) {
        match run.unit {
            IrUnit::Function(function) => self.update_function(function, run),
            IrUnit::Module => {
                run.module
                    .functions()
                    .filter(|_| !run.is_wrapper)
                    .for_each(|it| self.update_function(it, run));
                // Such a pass may have moved a body to another function.
                let witnesses = std::mem::take(&mut self.witnesses).into_values().flatten();
                witnesses.for_each(|witness| self.question(witness, run, false));
            }
            unit => unit.functions().into_iter().for_each(|function| self.update_function(function, run)),
        }
    }

    fn update_function(&mut self, function: Function, run: PassRun) {
        if !self.witnesses.is_empty() {
            // A pass on several functions empties the dead ones, whatever is in them.
            let is_alive = run.unit.function().is_some()
                || (run.unit.is_module() && (!function.is_local() || function.users().next().is_some()));
            let witnesses = self.witnesses.remove(&function.id()).into_iter().flatten();
            witnesses.for_each(|witness| self.question(witness, run, is_alive));
        }
        if self.is_newly_emptied(function) {
            self.unassuming.remove(&function.id());
            self.emptied.push((function.name().into_owned(), run.pass));
        }
    }

    /// `is_alive` says that the witness's function is known to be still in use.
    fn question(&mut self, witness: Witness, run: PassRun, is_alive: bool) {
        let now = witness.handle.get(run.module);
        let is_shown = match (witness.trace, &now) {
            (Some(Trace::ChangedBy(class)), _) => run.pass.is(class),
            (Some(Trace::Inlined), Tracked::Instruction(it)) if it.id() == witness.first => false,
            (Some(Trace::Inlined), _) => run.pass.is("InlinerPass") || run.pass.is("AlwaysInlinerPass"),
            (Some(Trace::Merged), Tracked::Instruction(it)) => {
                run.unit.function().is_some() && it.id() != witness.first
            }
            (Some(Trace::Removed), Tracked::Instruction(it)) => is_made_up(*it),
            (_, Tracked::Instruction(_)) | (Some(Trace::Folded), Tracked::Erased) => false,
            (Some(Trace::Removed | Trace::Folded), Tracked::Constant) => !run.is_wrapper,
            (Some(Trace::Merged), _) => run.unit.function().is_some(),
            _ => is_alive,
        };
        let (fault, pass) = &mut self.faults[witness.fault];
        if is_shown && witness.trace.is_some() {
            pass.get_or_insert(run.pass);
        }
        let is_casualty =
            matches!(witness.trace, None | Some(Trace::Merged)) || fault.kind == FaultKind::ReturnedLocal;
        match (now, run.unit.function()) {
            _ if is_shown => {
                fault.lost = fault.lost.take().or(witness.position.filter(|_| is_casualty && pass.is_some()))
            }
            (Tracked::Instruction(instruction), _) => self.keep(instruction, witness),
            // Passes replace a loop's branches on their way, so the wait goes on without them.
            (_, Some(function)) if matches!(witness.trace, Some(Trace::ChangedBy(_))) => {
                self.witnesses.entry(function.id()).or_default().push(witness);
            }
            _ => {}
        }
    }

    pub fn freeze(&mut self) {
        self.witnesses.clear();
    }

    /// `name` gives a pass's name.
    pub fn conclude(&self, cx: &ModuleContext, name: impl Fn(PassClass) -> String) -> Vec<Fault> {
        let standing = self.faults.iter().filter(|(fault, pass)| pass.is_some() || !fault.kind.needs_pass());
        let mut faults: Vec<_> =
            standing.map(|(fault, pass)| Fault { pass: pass.map(&name), ..fault.clone() }).collect();
        let callees = Callees::new(cx, false);
        for (function, pass) in &self.emptied {
            let Some(function) =
                cx.module.function(function).filter(|it| cx.is_live(**it) && it.ends_at_once())
            else {
                continue;
            };
            if !function.instructions().all(|instruction| callees.comes_back(instruction)) {
                continue;
            }
            let site = cx.site_of(*function);
            let is_cause = |fault: &&mut Fault| fault.site.function == site.function && fault.kind.is_fault();
            match faults.iter_mut().find(is_cause) {
                Some(cause) => cause.empties_function = true,
                None => faults.push(Fault {
                    pass: Some(name(*pass)),
                    is_in_input: true,
                    ..Fault::new(FaultKind::Emptied, site)
                }),
            }
        }
        faults
    }
}

/// Whether a pass has decided a branch, or has marked a store as one that cannot run.
fn is_made_up(instruction: Instruction) -> bool {
    instruction.operand(0).is_some_and(|first| match instruction.opcode() {
        Opcode::LLVMBr | Opcode::LLVMSwitch => first.is_constant(),
        Opcode::LLVMStore => first.is_undefined(),
        _ => false,
    })
}

/// The first code with a visible effect after a fault: in its own block, and in each that follows that.
fn effects_after<'m>(suspect: &Suspect<'m>) -> Vec<Instruction<'m>> {
    let is_effect = |instruction: &Instruction| match instruction.opcode() {
        Opcode::LLVMCall => {
            instruction.intrinsic() == Intrinsic::None
                && instruction.callee().is_none_or(|it| it.is_declaration())
        }
        Opcode::LLVMStore => instruction.operand(1).is_some_and(|pointer| !pointer.is_alloca()),
        _ => false,
    };
    let start = suspect.anchor();
    let Some(block) = start.block().filter(|_| !suspect.evidence.is_empty()) else { return Vec::new() };
    let rest = block.instructions().skip_while(|&instruction| instruction != start).skip(1).find(is_effect);
    rest.into_iter()
        .chain(block.successors().filter_map(|next| next.instructions().find(is_effect)))
        .collect()
}
