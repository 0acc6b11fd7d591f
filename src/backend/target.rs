//! The backend that a module is bound for, and what its subtargets can do.

use std::cell::{Cell, OnceCell, RefCell};

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::lowering;
use super::processor::{ProcessorCheck, own_processor};
use crate::analysis::{Analysis, ModuleContext, Stage};
use crate::llvm::{Function, Id, Machine, MachineView, Processor, Triple, Type, isolate};
use crate::model::Gap;
use crate::sys::{Child, Task, log};

struct BackendState<'m> {
    exists: bool,
    /// The target machine's: from the options, the host, or else the module's functions.
    cpu: String,
    features: String,
    legal_types: RefCell<FxHashMap<(Id, Type<'m>), bool>>,
    machine: OnceCell<Option<Machine>>,
    is_suspect: Cell<bool>,
    has_started: Cell<bool>,
}

impl Analysis for BackendState<'static> {
    type Output<'m> = BackendState<'m>;

    fn run<'m>(cx: &ModuleContext<'m>) -> BackendState<'m> {
        let (triple, cpu) = (cx.triple(), cx.build.cpu.as_str());
        let exists = triple.has_backend();
        let is_known = cpu.is_empty() || triple.knows_cpu(cpu);
        if exists && !is_known {
            let (what, cause) = (
                format!("the code for the processor '{cpu}'"),
                format!("{} has no such processor", triple.text),
            );
            // The two sides of an offload compile get the same options.
            let is_gpu = |triple| Triple::new(triple).knows_cpu(cpu);
            let may_be_for_other_side =
                triple.is_gpu() || is_gpu("amdgcn-amd-amdhsa") || is_gpu("nvptx64-nvidia-cuda");
            let gap = if may_be_for_other_side { Gap::input(what, cause) } else { Gap::failure(what, cause) };
            cx.gap(gap.cure("give `mcpu` a name that `llc -mcpu=help` lists"));
        }
        let host = cx.compilation.host_machine.filter(|host| host.fits(triple));
        let of_host = host.map(|host| (host.cpu().into_owned(), host.features().into_owned()));
        // Opt has a machine too, which knows no more than its flags say.
        let is_told = |(cpu, features): &(String, String)| {
            cx.backend_run().is_some() || !(cpu.is_empty() && features.is_empty())
        };
        let (default_cpu, features) = of_host.filter(is_told).unwrap_or_else(|| own_processor(cx));
        let cpu = if is_known && !cpu.is_empty() { cpu.to_owned() } else { default_cpu };
        let (legal_types, machine, is_suspect, has_started) = Default::default();
        BackendState { exists, cpu, features, legal_types, machine, is_suspect, has_started }
    }
}

#[derive(Clone, Copy)]
pub struct Backend<'c, 'm> {
    pub(super) cx: &'c ModuleContext<'m>,
}

impl<'c, 'm> Backend<'c, 'm> {
    pub fn of(cx: &'c ModuleContext<'m>) -> Self {
        Self { cx }
    }

    fn state(self) -> &'c BackendState<'m> {
        self.cx.get::<BackendState>()
    }

    pub(super) fn exists(self) -> bool {
        self.state().exists
    }

    pub fn takes_extracts(self) -> bool {
        self.exists() && !self.needs_whole_modules() && !self.is_halted()
    }

    /// Those of SPIR-V and DirectX need a whole module's metadata, so an extract would tell nothing.
    pub fn needs_whole_modules(self) -> bool {
        matches!(self.cx.triple().intrinsic_prefix, "spv" | "dx")
    }

    /// Whether a processor is so wrong that every compile would fail, or never end.
    pub(super) fn is_halted(self) -> bool {
        self.cx.get::<ProcessorCheck>().as_ref().is_some_and(|fault| !fault.compiles)
    }

    pub(super) fn note_start(self) {
        self.state().has_started.set(true);
    }

    /// Whether anything in the module has been worth a compile.
    pub(super) fn has_started(self) -> bool {
        self.state().has_started.get()
    }

    /// Notes a fault, or the risk of one, that no lint explains. Only the whole module can tell.
    pub fn suspect_module(self, reason: impl std::fmt::Display) {
        log!("the whole module is suspect: {reason}");
        self.state().is_suspect.set(true);
    }

    pub fn is_module_suspect(self) -> bool {
        self.cx.cached::<BackendState>().is_some_and(|state| state.is_suspect.get())
    }

    /// Whether a later pass will lower this intrinsic.
    pub(super) fn never_sees(self, callee: Function) -> bool {
        let passes_may_follow =
            self.cx.compilation.passes_may_follow || self.cx.compilation.stage != Stage::Final;
        self.cx.backend_run().is_none() && lowering::awaits_lowering(callee, passes_may_follow)
    }

    pub(super) fn machine(self, child: &Child) -> Option<&'c Machine> {
        let (cx, state) = (self.cx, self.state());
        let processor = self.processor();
        let (level, host) = (cx.compilation.opt_level, cx.compilation.host_machine);
        state
            .machine
            .get_or_init(|| Machine::new(child, cx.triple(), processor, level, Some(cx.module), host))
            .as_ref()
    }

    fn fitting_host(self) -> Option<MachineView<'m>> {
        self.cx.compilation.host_machine.filter(|host| host.fits(self.cx.triple()))
    }

    /// What the target machine is made with. An empty name stands for the target's default.
    pub fn processor(self) -> Processor<'c> {
        let BackendState { cpu, features, .. } = self.state();
        Processor { cpu, features, added_features: &self.cx.build.features }
    }

    /// None if there is no answer. What that leaves unchecked has been dealt with.
    pub(super) fn ask_subtargets<T: Serialize + DeserializeOwned>(
        self,
        ask: impl Fn(&Child, MachineView) -> T,
    ) -> Option<T> {
        if !self.takes_extracts() {
            return None;
        }
        let is_overridden = !(self.cx.build.cpu.is_empty() && self.cx.build.features.is_empty());
        let work = |child: &Child| {
            // The host's machine has its subtargets built already.
            let host =
                self.fitting_host().filter(|host| !is_overridden && host.cpu() == self.processor().cpu);
            Some(ask(child, host.or_else(|| Some(self.machine(child)?.view()))?))
        };
        isolate::away_from_host(Task::new("ask what the subtargets can do", 30), work).unwrap_or_else(
            |failure| {
                match failure.diagnostic() {
                    Some(diagnostic) => self.suspect_module(diagnostic),
                    None => self.cx.gap(failure.gap(super::compile::SUBJECT)),
                }
                None
            },
        )
    }

    /// Whether the function's subtarget has registers for the type.
    pub fn has_registers_for(self, function: Function<'m>, ty: Type<'m>) -> bool {
        *self.state().legal_types.borrow_mut().entry((function.function_attributes(), ty)).or_insert_with(
            || {
                self.ask_subtargets(|child, machine| machine.has_registers_for(child, function, ty))
                    .unwrap_or(false)
            },
        )
    }
}
