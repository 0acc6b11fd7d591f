//! The backend that a module is bound for, and what its subtargets can do.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};

use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::lowering;
use crate::analysis::{Analysis, ModuleContext};
use crate::llvm::{Function, Id, Machine, MachineView, Processor, Triple, Type, isolate};
use crate::model::Gap;
use crate::sys::{Child, Task, log};

struct BackendState<'m> {
    exists: bool,
    /// That of the options, if the target knows it.
    cpu: &'m str,
    legal_types: RefCell<FxHashMap<(Id, Type<'m>), bool>>,
    machine: OnceCell<Option<Machine>>,
    is_suspect: Cell<bool>,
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
        let (legal_types, machine, is_suspect) = Default::default();
        BackendState { exists, cpu: if is_known { cpu } else { "" }, legal_types, machine, is_suspect }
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

    /// Those of SPIR-V and DirectX need a whole module's metadata, so an extract would tell nothing.
    pub fn takes_extracts(self) -> bool {
        self.exists() && !matches!(self.cx.triple().intrinsic_prefix, "spv" | "dx")
    }

    /// Notes that an extract failed in a way that no lint explains. That may be the fault of the
    /// extract, so the whole module must be compiled to find out.
    pub fn suspect_module(self, reason: impl std::fmt::Display) {
        log!("an extract failed for no known cause: {reason}");
        self.state().is_suspect.set(true);
    }

    pub fn is_module_suspect(self) -> bool {
        self.cx.cached::<BackendState>().is_some_and(|state| state.is_suspect.get())
    }

    /// Whether a later pass will lower this intrinsic.
    pub(super) fn never_sees(self, callee: Function) -> bool {
        self.cx.compilation.passes_may_follow && lowering::awaits_lowering(callee)
    }

    pub(super) fn machine(self, child: &Child) -> Option<&'c Machine> {
        let (cx, state) = (self.cx, self.state());
        let processor = Processor { cpu: state.cpu, features: &cx.build.features };
        let (level, host) = (cx.compilation.opt_level, cx.compilation.host_machine);
        state
            .machine
            .get_or_init(|| Machine::new(child, cx.triple(), processor, level, Some(cx.module), host))
            .as_ref()
    }

    fn fitting_host(self) -> Option<MachineView<'m>> {
        self.cx.compilation.host_machine.filter(|host| host.fits(self.cx.triple()))
    }

    /// The processor of functions that name none. Empty for the target's default.
    pub fn default_cpu(self) -> Cow<'m, str> {
        match self.state().cpu {
            "" => self.fitting_host().map(MachineView::cpu).unwrap_or_default(),
            cpu => cpu.into(),
        }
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
            let host = self.fitting_host().filter(|_| !is_overridden);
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
