//! What can be given to the backend, and how it is copied out of its module.

use super::Probe;
use super::probe::alike_for_backend;
use crate::analysis::ModuleContext;
use crate::llvm::{Copier, Global, Instruction, OwnedModule};
use crate::sys::Child;

#[derive(Clone)]
pub enum Extract<'m> {
    /// All of it, but for what a last clean-up will drop.
    Module,
    /// The same, compiled to text as for another assembler.
    ModuleToAssembly,
    Probes(Vec<Probe<'m>>),
    /// Calls of inline assembly, in as few probes as their functions' attributes allow.
    Assembly(Vec<Instruction<'m>>),
    Definitions {
        globals: Vec<Global<'m>>,
        with_assembly: bool,
    },
    /// One function under another name, so that a call that it makes to itself shows as undefined.
    Body(Global<'m>),
}

impl<'m> Extract<'m> {
    pub(super) fn is_module(&self) -> bool {
        matches!(self, Self::Module | Self::ModuleToAssembly)
    }

    /// Why it is compiled, for the log.
    pub(super) fn purpose(&self) -> &'static str {
        match self {
            Self::Module | Self::ModuleToAssembly => "compile the whole module",
            Self::Probes(_) | Self::Assembly(_) => {
                "compile probes of operations that the backend may reject or turn into calls"
            }
            Self::Definitions { .. } => "compile unusual definitions apart from their module",
            Self::Body(_) => "compile single functions, to bear out what was suspected of them",
        }
    }

    /// In seconds: a backend takes well under 10 ms for an instruction.
    pub(super) fn time_limit(&self, cx: &ModuleContext) -> u32 {
        let size =
            |global: Global| global.as_function().map_or(1, |function| function.instructions().count());
        let instructions = match self {
            Self::Module | Self::ModuleToAssembly => cx.module.globals().map(size).sum(),
            Self::Probes(probes) => 10 * probes.len(),
            Self::Assembly(calls) => 10 * calls.len(),
            Self::Definitions { globals, .. } => globals.iter().copied().map(size).sum(),
            Self::Body(global) => size(*global),
        };
        u32::try_from(30 + instructions / 100).unwrap_or(u32::MAX)
    }

    pub(super) fn copy(&self, child: &Child, cx: &ModuleContext<'m>) -> Option<OwnedModule<'m>> {
        Some(match self {
            Self::Module | Self::ModuleToAssembly
                if cx.module.globals().all(|global| !global.is_emitted() || cx.is_live(global)) =>
            {
                OwnedModule::copy_of(child, cx.module)?
            }
            Self::Module | Self::ModuleToAssembly => {
                let mut module = OwnedModule::copy_of(child, cx.module)?;
                let mut originals = cx.module.globals().filter(|global| !global.is_declaration());
                module.drop_definitions(|_| {
                    originals.next().is_some_and(|global| global.is_emitted() && !cx.is_live(global))
                });
                module
            }
            Self::Probes(probes) => {
                let mut copier = Copier::new(child, cx.module, false, &[]);
                probes.iter().for_each(|probe| probe.add_to(&mut copier));
                copier.finish()
            }
            Self::Assembly(calls) => {
                let mut copier = Copier::new(child, cx.module, false, &[]);
                alike_for_backend(calls).iter().for_each(|alike| copier.probe_operations(alike, false));
                copier.finish()
            }
            Self::Definitions { globals, with_assembly } => {
                Copier::new(child, cx.module, *with_assembly, globals).finish()
            }
            Self::Body(global) => {
                // Inline assembly may use the macros of the module's.
                let mut instructions =
                    global.as_function().into_iter().flat_map(|function| function.instructions());
                let with_assembly = instructions.any(|instruction| instruction.inline_assembly().is_some());
                let mut module = Copier::new(child, cx.module, with_assembly, &[*global]).finish();
                module.detach_definition("irlint_subject");
                module
            }
        })
    }
}
