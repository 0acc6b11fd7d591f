//! Asks the real backend, about small pieces of a module and always in a child process.
//!
//! Cheap rules pick what is worth asking about; only the backend's answer becomes a finding.

mod cause;
mod culprits;
mod erasure;
mod flow;
mod forecast;
mod lowering;
mod needs;
mod probe;
mod references;
mod survey;
mod verify;

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::hash::BuildHasher;

use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::input::native;
use crate::llvm::isolate::{self, Child, Death, Limits};
use crate::llvm::{
    Copier, Function, Global, Id, Machine, MachineView, Module, OwnedModule, Processor, Triple, Type,
};
pub use cause::{Cause, Symptom};
pub use culprits::Suspect;
pub use erasure::Erasure;
pub use flow::{is_unavoidable, selected_blocks};
pub use forecast::{EmittedCall, Forecast, Interest, Rejection};
use needs::Needs;
pub use probe::{Probe, Prober};
pub use survey::{Depth, Survey};

/// What became of a piece. The symbols have their C names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Outcome {
    Emitted {
        undefined: Vec<String>,
        defines_probe: bool,
        digest: u64,
        /// Empty unless several probes were compiled together.
        needs: Needs,
    },
    Rejected(String),
    /// The backend was still at work when its time ran out.
    Endless,
    /// The question could not be put.
    Unknown,
}

impl Outcome {
    pub fn rejection(&self) -> Option<&str> {
        if let Self::Rejected(reason) = self { Some(reason) } else { None }
    }

    pub fn undefined(&self) -> &[String] {
        if let Self::Emitted { undefined, .. } = self { undefined } else { &[] }
    }
}

/// Something to compile.
#[derive(Clone)]
pub enum Piece<'m> {
    Module,
    Probes(Vec<Probe<'m>>),
    Definitions {
        globals: Vec<Global<'m>>,
        with_assembly: bool,
    },
    /// One function under another name, so that a call that it makes to itself shows as undefined.
    Body(Global<'m>),
}

pub struct Backend<'m> {
    pub module: Module<'m>,
    pub triple: Triple,
    processor: Processor<'m>,
    level: u32,
    host: Option<MachineView<'m>>,
    passes_may_follow: bool,
    legal_types: RefCell<FxHashMap<(Id, Type<'m>), bool>>,
    takes_pieces: OnceCell<bool>,
    machine: OnceCell<Option<Machine>>,
}

impl<'m> Backend<'m> {
    pub fn new(
        module: Module<'m>,
        triple: Triple,
        processor: Processor<'m>,
        level: u32,
        host: Option<MachineView<'m>>,
    ) -> Self {
        Self {
            module,
            triple,
            processor,
            level,
            host,
            passes_may_follow: false,
            legal_types: RefCell::default(),
            takes_pieces: OnceCell::new(),
            machine: OnceCell::new(),
        }
    }

    /// Makes it judge the module as it will be once passes have lowered the intrinsics that are theirs.
    pub fn after_passes(self, passes_may_follow: bool) -> Self {
        Self { passes_may_follow, ..self }
    }

    fn never_sees(&self, callee: Function) -> bool {
        self.passes_may_follow && lowering::awaits_lowering(callee)
    }

    /// Those of SPIR-V and DirectX need a whole module's metadata, so a piece would tell nothing.
    fn takes_pieces(&self) -> bool {
        *self
            .takes_pieces
            .get_or_init(|| !matches!(self.triple.family, "spv" | "dx") && self.triple.has_backend())
    }

    /// LLVM may abort on the settings of a machine, so only a child makes one.
    fn machine(&self) -> Option<&Machine> {
        let create = || {
            let Processor { cpu, features } = self.processor;
            let cpu = if cpu.is_empty() || self.triple.knows_cpu(cpu) { cpu } else { "" };
            Machine::new(&self.triple, Processor { cpu, features }, self.level, Some(self.module), self.host)
        };
        self.machine.get_or_init(create).as_ref()
    }

    fn fitting_host(&self) -> Option<MachineView<'m>> {
        self.host.filter(|host| host.fits(&self.triple))
    }

    /// The processor of functions that name none. Empty for the target's default.
    pub fn default_cpu(&self) -> Cow<'m, str> {
        match self.processor.cpu {
            cpu if !cpu.is_empty() && self.triple.knows_cpu(cpu) => cpu.into(),
            _ => self.fitting_host().map(MachineView::cpu).unwrap_or_default(),
        }
    }

    /// Asks about subtargets, away from the host: LLVM aborts on a processor or features that it refuses.
    fn ask_subtargets<T: Serialize + DeserializeOwned>(&self, ask: impl Fn(MachineView) -> T) -> Option<T> {
        let is_overridden = !(self.processor.cpu.is_empty() && self.processor.features.is_empty());
        // The host's machine has its subtargets built already.
        let machine =
            || self.fitting_host().filter(|_| !is_overridden).or_else(|| Some(self.machine()?.view()));
        self.takes_pieces().then(|| isolate::away_from_host(30, || machine().map(&ask)))??
    }

    /// Whether the function's subtarget has registers for the type.
    pub fn has_registers_for(&self, function: Function<'m>, ty: Type<'m>) -> bool {
        *self.legal_types.borrow_mut().entry((function.function_attributes(), ty)).or_insert_with(|| {
            self.ask_subtargets(|machine| machine.has_registers_for(function, ty)).unwrap_or(false)
        })
    }

    pub fn compile_one(&self, piece: Piece<'m>) -> Outcome {
        self.compile(&[piece]).remove(0)
    }

    pub fn compile(&self, pieces: &[Piece<'m>]) -> Vec<Outcome> {
        if pieces.is_empty() || !self.takes_pieces() {
            return vec![Outcome::Unknown; pieces.len()];
        }
        let seconds = pieces.iter().map(|piece| self.patience(piece)).max().unwrap_or_default();
        let outcomes =
            isolate::map(pieces, Limits { jobs: 1, seconds }, |child, piece| self.emit(child, piece), |_| ());
        let judge = |result: Result<Outcome, isolate::Crash>| match result {
            Ok(outcome) => outcome,
            // A crash while the piece was being built is ours.
            Err(crash) if crash.farewell() != Some(true) || crash.death == Death::OutOfResources => {
                Outcome::Unknown
            }
            Err(crash) if crash.death == Death::OutOfTime => Outcome::Endless,
            Err(crash) => Outcome::Rejected(cause::tidy(&crash.reason())),
        };
        outcomes.into_iter().map(judge).collect()
    }

    /// Seconds to wait: a backend takes well under 10 ms for an instruction.
    fn patience(&self, piece: &Piece) -> u32 {
        let size =
            |global: &Global| global.as_function().map_or(1, |function| function.instructions().count());
        let instructions = match piece {
            Piece::Module => self.module.globals().map(|global| size(&global)).sum(),
            Piece::Probes(probes) => 10 * probes.len(),
            Piece::Definitions { globals, .. } => globals.iter().map(size).sum(),
            Piece::Body(global) => size(global),
        };
        u32::try_from(30 + instructions / 100).unwrap_or(u32::MAX)
    }

    fn emit(&self, child: &Child, piece: &Piece<'m>) -> Outcome {
        child.abort_on_errors(self.module);
        child.leave(&true);
        let Some(machine) = self.machine() else { return Outcome::Unknown };
        child.leave(&false);
        let Some(mut module) = self.build(piece) else { return Outcome::Unknown };
        module.strip_debug_info();
        module.erase_calls(|callee| self.never_sees(callee));
        let is_valid = module.verify().is_ok();
        if !is_valid && !matches!(piece, Piece::Module) {
            return Outcome::Unknown;
        }
        child.leave(&true);
        let Some(object) = machine.emit(module, is_valid) else { return Outcome::Unknown };
        let symbols = native::symbols(&object).unwrap_or_default();
        let digest = rustc_hash::FxBuildHasher.hash_one(&object);
        let defines_probe = symbols.defined.iter().any(|symbol| symbol.starts_with("irlint_probe"));
        let needs = match piece {
            Piece::Probes(probes) if probes.len() > 1 => Needs::read(&object, probes.len()),
            _ => Needs::default(),
        };
        Outcome::Emitted { undefined: symbols.undefined, defines_probe, digest, needs }
    }

    fn build(&self, piece: &Piece<'m>) -> Option<OwnedModule<'m>> {
        Some(match piece {
            Piece::Module => OwnedModule::copy_of(self.module)?,
            Piece::Probes(probes) => {
                let mut copier = Copier::new(self.module, false, &[]);
                probes.iter().for_each(|probe| probe.add_to(&mut copier));
                copier.finish()
            }
            Piece::Definitions { globals, with_assembly } => {
                Copier::new(self.module, *with_assembly, globals).finish()
            }
            Piece::Body(global) => {
                // Inline assembly may use the macros of the module's.
                let instructions =
                    global.as_function().into_iter().flat_map(|function| function.instructions());
                let with_assembly =
                    instructions.into_iter().any(|instruction| instruction.inline_assembly().is_some());
                let mut module = Copier::new(self.module, with_assembly, &[*global]).finish();
                module.detach_definition("irlint_subject");
                module
            }
        })
    }
}
