//! One module under examination, with what is known about it. What costs anything is worked out
//! when a lint first asks.

use std::cell::{OnceCell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};

use crate::backend::{Backend, Erasure, Forecast, Outcome, Piece};
use crate::facts::libcalls::{self, Demand};
use crate::llvm::{
    AssemblySymbols, Global, Instruction, Library, Linkage, MachineView, Module, Printer, Triple, isolate,
};
use crate::options::Options;
use crate::report::Site;
use crate::watch::Watch;

/// Where the module is on its way to the backend.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// A link will optimise it again, and may remove or supply anything.
    BeforeLink,
    /// Meant for LTO, but judged as it is: what only the backend would mind is a warning.
    Provisional,
    /// A pipeline's last clean-up passes come next, then the backend.
    NearlyFinal,
    Final,
}

impl Stage {
    /// For a module that no link has optimised: its flags say whether it is meant for one.
    pub fn of(module: Module) -> Self {
        match Self::is_for_lto(module) {
            _ if Self::is_offload_bitcode(module) => Self::BeforeLink,
            true if Triple::new(&module.triple()).is_gpu() => Self::BeforeLink,
            true => Self::Provisional,
            false => Self::Final,
        }
    }

    /// The flags stay on a module that has been through LTO.
    pub fn is_for_lto(module: Module) -> bool {
        ["ThinLTO", "EnableSplitLTOUnit"].iter().any(|flag| module.flag(flag).is_some())
    }

    /// OpenMP's device code meets its runtime and its libraries in a link, whatever the pipeline.
    pub fn is_offload_bitcode(module: Module) -> bool {
        module.flag("openmp-device").is_some()
    }
}

/// What the front door knows beyond the module.
#[derive(Clone, Copy)]
pub struct Setting<'m> {
    pub options: &'m Options,
    pub stage: Stage,
    /// The backend's optimisation level, from 0 to 3.
    pub level: u32,
    pub host_machine: Option<MachineView<'m>>,
    pub history: Option<&'m Watch>,
    pub demand: &'m Demand,
    /// Whether the handles on globals are those that the backend will meet.
    pub handles_are_final: bool,
    /// Whether the check stands in a pipeline, so that other passes may come before any backend.
    pub passes_may_follow: bool,
    /// The one function whose findings are wanted. A lint may use this to save work.
    pub focus: Option<&'m str>,
}

impl<'m> Setting<'m> {
    /// IR that names no target is not on its way to this machine's backend, so it gets none.
    fn triple(&self, module: Module) -> Triple {
        let own = Some(module.triple()).filter(|triple| !triple.is_empty());
        let named = own.or_else(|| Some(self.host_machine?.triple()));
        Triple::new(self.options.triple.as_deref().or(named.as_deref()).unwrap_or("unknown"))
    }

    /// For IR that the backend gets as it is, with nothing known of its past.
    pub fn new(options: &'m Options, demand: &'m Demand) -> Self {
        Self {
            options,
            stage: Stage::Final,
            level: 2,
            host_machine: None,
            history: None,
            demand,
            handles_are_final: false,
            passes_may_follow: false,
            focus: None,
        }
    }
}

pub struct Subject<'m> {
    pub module: Module<'m>,
    pub setting: Setting<'m>,
    pub backend: Backend<'m>,
    pub library: Library,
    forecast: OnceCell<Forecast<'m>>,
    confirmation: OnceCell<Outcome>,
    erasures: OnceCell<Vec<Erasure>>,
    assembly_symbols: OnceCell<AssemblySymbols>,
    inline_assembly: OnceCell<Vec<Instruction<'m>>>,
    printer: OnceCell<Printer<'m>>,
    liveness: RefCell<FxHashMap<Global<'m>, bool>>,
}

impl<'m> Subject<'m> {
    pub fn new(module: Module<'m>, setting: Setting<'m>) -> Self {
        let triple = setting.triple(module);
        Self {
            module,
            setting,
            library: Library::new(&triple),
            backend: Backend::new(
                module,
                triple,
                setting.options.processor(),
                setting.level,
                setting.host_machine,
            )
            .after_passes(setting.passes_may_follow),
            forecast: OnceCell::new(),
            confirmation: OnceCell::new(),
            erasures: OnceCell::new(),
            assembly_symbols: OnceCell::new(),
            inline_assembly: OnceCell::new(),
            printer: OnceCell::new(),
            liveness: RefCell::default(),
        }
    }

    pub fn triple(&self) -> &Triple {
        &self.backend.triple
    }

    /// Whether to judge the module as a backend's input.
    pub fn is_final(&self) -> bool {
        self.setting.stage != Stage::BeforeLink
    }

    pub fn forecast(&self) -> &Forecast<'m> {
        self.forecast.get_or_init(|| libcalls::forecast(self))
    }

    /// Every inline assembly call in a function that is emitted.
    pub fn inline_assembly(&self) -> &[Instruction<'m>] {
        self.forecast().inline_assembly.as_deref().unwrap_or_else(|| {
            let instructions = self
                .module
                .functions()
                .filter(|function| function.is_emitted())
                .flat_map(|function| function.instructions());
            self.inline_assembly
                .get_or_init(|| instructions.filter(|call| call.inline_assembly().is_some()).collect())
        })
    }

    /// What the backend makes of the whole module, under `--confirm`.
    pub fn confirmation(&self) -> Option<&Outcome> {
        let is_wanted = self.setting.options.confirm && self.is_final();
        is_wanted.then(|| self.confirmation.get_or_init(|| self.backend.compile_one(Piece::Module)))
    }

    /// The globals that the backend will erase. Finding them takes a whole run of it.
    pub fn erasures(&self) -> impl Iterator<Item = (Global<'m>, &Erasure)> {
        let globals: Vec<_> = self.module.globals().collect();
        self.erasures
            .get_or_init(|| self.backend.erasures())
            .iter()
            .map(move |erasure| (globals[erasure.index], erasure))
    }

    /// The symbols in module-level assembly, under their C names.
    pub fn assembly_symbols(&self) -> &AssemblySymbols {
        self.assembly_symbols.get_or_init(|| {
            let is_readable = !self.module.assembly().is_empty() && self.triple().has_backend();
            let parse = |child: &isolate::Child| {
                child.abort_on_errors(self.module);
                let mut copy = crate::llvm::Copier::new(self.module, true, &[]).finish();
                copy.set_triple(&self.triple().text);
                AssemblySymbols::parse(copy.view())
            };
            let mut symbols = is_readable.then(|| isolate::run(60, parse).ok()).flatten().unwrap_or_default();
            for name in
                [&mut symbols.exported, &mut symbols.local, &mut symbols.undefined].into_iter().flatten()
            {
                *name = self.triple().unmangled(name).to_owned();
            }
            symbols
        })
    }

    /// The pass that erased or renamed the global of this name.
    pub fn remover_of(&self, name: &str) -> Option<String> {
        let history = self.setting.history?;
        Some(history.name(history.loss(name)?.pass))
    }

    /// Whether the backend will emit this definition: a last clean-up drops what nothing uses.
    pub fn is_live(&self, global: Global<'m>) -> bool {
        if !global.is_emitted() || !matches!(self.setting.stage, Stage::NearlyFinal | Stage::Provisional) {
            return global.is_emitted();
        }
        let mut known = self.liveness.borrow_mut();
        let (mut pending, mut seen) = (vec![(*global, None)], FxHashSet::default());
        let mut used_by = FxHashMap::default();
        while let Some((value, held)) = pending.pop() {
            let value =
                value.as_instruction().and_then(Instruction::function).map_or(value, |function| **function);
            if !seen.insert(value) {
                continue;
            }
            let holder = value.as_global();
            used_by.extend(holder.zip(held));
            let is_kept = |holder: Global| {
                !matches!(
                    holder.linkage(),
                    Linkage::Internal | Linkage::Private | Linkage::LinkOnce | Linkage::AvailableExternally
                )
            };
            match holder.and_then(|holder| known.get(&holder).copied().or(is_kept(holder).then_some(true))) {
                Some(true) => {
                    // Everything on the way here is live too, which keeps long chains linear.
                    known.extend(
                        std::iter::successors(holder, |user| used_by.get(user).copied())
                            .map(|live| (live, true)),
                    );
                    return true;
                }
                Some(false) => {}
                None => pending.extend(value.users().map(|user| (user, holder.or(held)))),
            }
        }
        known.extend(seen.into_iter().filter_map(|value| Some((value.as_global()?, false))));
        false
    }

    pub fn site(&self, instruction: Instruction<'m>) -> Site {
        let function = instruction.function();
        Site {
            position: instruction.position().or_else(|| function?.position()),
            function: function.map(|function| function.name().into_owned()),
            instruction: Some(self.printer.get_or_init(|| Printer::new(self.module)).print(instruction)),
        }
    }

    /// The site of a function or a variable as a whole.
    pub fn site_of(&self, global: Global<'m>) -> Site {
        let function = global.as_function().filter(|function| !function.is_declaration());
        Site {
            position: global.position(),
            function: function.map(|function| function.name().into_owned()),
            instruction: None,
        }
    }

    pub fn site_in(&self, function: Global<'m>, instruction: Option<Instruction<'m>>) -> Site {
        instruction.map_or_else(|| self.site_of(function), |instruction| self.site(instruction))
    }
}
