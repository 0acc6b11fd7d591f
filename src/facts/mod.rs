//! Plain data drawn from one module or one piece of machine code, so that modules can be loaded in
//! parallel and dropped at once. It knows no other module, and no wording of a finding.

mod allowances;
mod dropped;
mod host_code;
mod interface;
pub mod libcalls;
mod lto;
pub mod offload;
pub mod record;
mod returns;
mod sections;
mod source_file;
mod store;
mod symbols;

use serde::{Deserialize, Serialize};

pub use crate::analysis::abi::Interface;
pub use crate::analysis::host_code::HostCode;
use crate::analysis::{ModuleContext, SourceLanguage, Stage};
use crate::llvm::Triple;
use crate::model::{Gap, origin};
use crate::object::{Packing, native, ptx};
use crate::sys::{Child, log, panics};
pub use allowances::Allowances;
pub use dropped::DroppedFunctions;
pub use libcalls::Libcalls;
pub use lto::{LtoMode, LtoRole, LtoUnit, ModuleFlag, used_statics};
pub use native::{Strength, Symbols};
pub use offload::Side;
pub use returns::Returns;
pub use sections::NamedSections;
pub use source_file::SourceFile;
use store::FactStore;
pub use store::{Fact, Need};
pub use symbols::ConfirmedSymbols;

/// Where a module came from.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Source {
    pub input: String,
    pub member: Option<String>,
    pub packing: Packing,
}

impl Source {
    /// The innermost name.
    pub fn file(&self) -> &str {
        self.member.as_ref().unwrap_or(&self.input)
    }

    pub fn origin(&self) -> String {
        origin(&self.input, self.member.as_deref())
    }
}

/// Modules of one platform are linked with each other.
#[derive(Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct Platform {
    pub triple: String,
    architecture: String,
    /// None for bare metal.
    pub system: Option<String>,
    format: String,
    pub is_device: bool,
    pub lacks_runtime: bool,
}

impl Platform {
    pub fn new(triple: &Triple, is_device: bool) -> Self {
        Self {
            triple: triple.text.clone(),
            // Thumb and Arm code are linked with each other, and macOS has two names.
            architecture: triple.architecture.replace("thumb", "arm"),
            system: (triple.system != "unknown").then(|| triple.system.replace("macosx", "darwin")),
            format: triple.format.to_owned(),
            is_device,
            lacks_runtime: triple.lacks_runtime(),
        }
    }

    pub fn links_with(&self, other: &Self) -> bool {
        let systems = self.system.as_ref().zip(other.system.as_ref());
        (&self.architecture, &self.format, self.is_device)
            == (&other.architecture, &other.format, other.is_device)
            && systems.is_none_or(|(own, theirs)| own == theirs)
    }
}

/// All that is kept of one module, device image or piece of machine code.
#[derive(Serialize, Deserialize)]
pub struct Facts {
    pub source: Source,
    /// None for machine code of no known target, which only supplies symbols.
    pub platform: Option<Platform>,
    pub language: SourceLanguage,
    /// See [`Stage::Provisional`].
    pub is_provisional: bool,
    /// Set if some facts are missing because a check failed.
    pub is_incomplete: bool,
    store: FactStore,
}

impl Facts {
    /// With each fact at its default.
    pub fn empty(source: Source, needs: &[Need]) -> Self {
        Self {
            source,
            platform: None,
            language: SourceLanguage::Unknown,
            is_provisional: false,
            is_incomplete: false,
            store: FactStore::with_defaults(needs),
        }
    }

    /// The module's facts, then those of any images embedded in it.
    pub fn gather(cx: &ModuleContext, source: Source, needs: &[Need]) -> Vec<Self> {
        let mut own = Self {
            platform: Some(Platform::new(cx.triple(), offload::is_device(cx))),
            language: cx.language(),
            is_provisional: cx.compilation.stage == Stage::Provisional,
            ..Self::empty(source, &[])
        };
        let mut embedded = Vec::new();
        for need in needs {
            let gather = || {
                panics::inject("facts");
                need.gather(cx, &mut own.store);
                // One file's images can tell nothing of a device link, only of what its host registers.
                let wants_images =
                    || !cx.build.is_one_module || needs.contains(&Need::of::<offload::HostDetail>());
                if *need == Need::of::<Side>() && wants_images() {
                    embedded = offload::embedded_images(cx, &own.source, needs);
                }
            };
            if let Err(panic) = panics::catch(gather) {
                cx.gap(panic.gap("this module together with the others"));
                own.is_incomplete = true;
                own.add_defaults(&[*need]);
            }
        }
        std::iter::once(own).chain(embedded).collect()
    }

    /// Machine code has only symbols and an offload side. Both are always read, as they tell whether
    /// it is damaged, and whether it is anything to lint.
    pub fn of_machine_code(
        child: Option<&Child>,
        content: &[u8],
        source: Source,
        needs: &[Need],
    ) -> Result<(Self, Vec<Gap>), String> {
        panics::inject("object");
        let (target, mut gaps) = (source.packing.target.clone(), Vec::new());
        let symbols = match native::symbols(content) {
            Ok(symbols) => symbols,
            // A device image need not be an object file.
            Err(_) if target.is_some() || ptx::is_ptx(content) => Symbols::default(),
            Err(problem) => return Err(problem),
        };
        let platform = target.as_ref().map(|target| Platform::new(&Triple::new(&target.triple), true));
        let mut facts = Self { platform, ..Self::empty(source, needs) };
        facts.store.insert(symbols);
        let offload::NativeSide { side, calls, regions } =
            offload::of_machine_code(child, content, target.as_ref(), &mut gaps);
        if let Side::Device(device) = &side {
            log!("{} has {}", facts.source.origin(), device.contents());
        }
        facts.store.insert(side);
        facts.store.insert(calls);
        facts.store.insert(regions);
        let is_device = matches!(facts.get::<Side>(), Side::Device(_));
        if !needs.contains(&if is_device { Need::of::<Side>() } else { Need::of::<offload::HostDetail>() }) {
            gaps.clear();
        }
        Ok((facts, gaps))
    }

    /// For facts that were gathered for fewer lints than will read them.
    pub fn add_defaults(&mut self, needs: &[Need]) {
        self.store.add_defaults(needs);
    }

    /// Adds what machine code beside the module defines.
    pub fn add_definitions(&mut self, names: &[String]) {
        if let Some(mut symbols) = self.store.get::<Symbols>().filter(|_| !names.is_empty()).cloned() {
            symbols.defined.extend_from_slice(names);
            self.store.insert(symbols);
        }
    }

    /// # Panics
    /// If no lint that is on has declared that it needs `F`.
    pub fn get<F: Fact>(&self) -> &F {
        self.store
            .get()
            .unwrap_or_else(|| panic!("no lint declares that it needs {}", std::any::type_name::<F>()))
    }

    /// For a fact that refines an answer, and that the lints which are on may not have asked for.
    pub fn find<F: Fact>(&self) -> Option<&F> {
        self.store.get()
    }

    /// Whether it is known to be device code, or to register any.
    pub fn offloads(&self) -> bool {
        self.store.get().is_some_and(Side::is_present)
    }
}
