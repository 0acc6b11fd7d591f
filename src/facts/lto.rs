//! What matters of a module when LTO joins it with others.

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Allowances, Fact, Facts, Need, SourceFile, Symbols};
use crate::analysis::{InlineAssemblyCalls, MergeRecord, ModuleContext, Stage, globals_in, words};
use crate::llvm::{Global, Linkage, Metadata, Module};
use crate::model::Site;

/// Empty for a module that no link will optimise.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LtoUnit {
    pub mode: LtoMode,
    pub flags: Vec<ModuleFlag>,
    /// The statics that are marked `used` and that its assembly names, each with one such place.
    pub assembly_statics: Vec<(String, Site)>,
    /// Sorted hashes of the names of its globals, each with whether it is local. ThinLTO needs none.
    names: Vec<(u64, bool)>,
    pub role: LtoRole,
    /// Whether a real linker has told which symbols stay visible.
    pub is_certain: bool,
}

/// What becomes of a module when the command takes its inputs as one LTO link.
#[derive(Clone, Default, Serialize, Deserialize)]
pub enum LtoRole {
    /// It is linted by itself.
    #[default]
    Alone,
    /// Its code has gone into an output. These were its symbols.
    Input(Symbols),
    /// It is an archive's member that nothing needs when LTO begins.
    Unextracted,
    /// It is what LTO has made of some inputs.
    Output,
}

#[derive(Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub enum LtoMode {
    /// The module does not say.
    #[default]
    Unknown,
    Thin,
    Full,
    /// `--passes` makes it a part of the one module of a full LTO.
    Merged,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ModuleFlag {
    pub key: String,
    pub behavior: u8,
    pub value: String,
}

impl ModuleFlag {
    // The numbers are those of LLVM's language reference.
    pub const ERROR: u8 = 1;
    pub const WARNING: u8 = 2;
    pub const REQUIRE: u8 = 3;
    pub const OVERRIDE: u8 = 4;
    pub const MAX: u8 = 7;
    pub const MIN: u8 = 8;

    fn read(node: Metadata) -> Option<Self> {
        let behavior = u8::try_from(node.operand(0)?.value()?.as_integer()?).ok()?;
        // Only with these can a value conflict, and others may be long lists.
        let matters = matches!(behavior, Self::ERROR | Self::OVERRIDE);
        let value = if matters { shown(node.operand(2)?, 0) } else { String::new() };
        (behavior != Self::REQUIRE).then_some(Self {
            key: node.operand(1)?.string().into_owned(),
            behavior,
            value,
        })
    }
}

fn shown(value: Metadata, depth: usize) -> String {
    const DEEPEST: usize = 3;
    match value.value() {
        Some(constant) => {
            constant.as_integer().map_or_else(|| constant.name().into_owned(), |it| it.to_string())
        }
        None if value.operand(0).is_some() && depth < DEEPEST => {
            let parts = (0..).map_while(|index| value.operand(index)).map(|part| shown(part, depth + 1));
            format!("{{{}}}", Vec::from_iter(parts).join(", "))
        }
        None => format!("\"{}\"", value.string()),
    }
}

impl Fact for LtoUnit {
    fn gather(cx: &ModuleContext) -> Self {
        let module = cx.module;
        // Only its host side tells whether a GPU's code awaits a link.
        let is_final =
            matches!(cx.compilation.stage, Stage::Final | Stage::NearlyFinal) && !cx.triple().is_gpu();
        if is_final || cx.get::<MergeRecord>().is_merged {
            return Self::default();
        }
        let mode = match (module.flag("ThinLTO"), module.flag("EnableSplitLTOUnit")) {
            (Some(0), _) => LtoMode::Full,
            (None, None) => LtoMode::Unknown,
            _ => LtoMode::Thin,
        };
        let flags = module.named_metadata("llvm.module.flags").filter_map(ModuleFlag::read).collect();
        if mode == LtoMode::Thin {
            return Self { mode, flags, ..Self::default() };
        }
        let is_linked = |global: &Global| {
            global.linkage() != Linkage::Private && (global.is_emitted() || global.users().next().is_some())
        };
        let mut names: Vec<_> = module
            .globals()
            .filter(is_linked)
            .map(|global| (hash(&global.name()), global.is_local()))
            .collect();
        names.sort_unstable();
        Self { mode, flags, assembly_statics: assembly_statics(cx), names, ..Self::default() }
    }
}

fn hash(name: &str) -> u64 {
    xxh3_64(name.as_bytes())
}

/// The statics that are marked `used`, as those must be that only assembly names.
pub fn used_statics(module: Module<'_>) -> impl Iterator<Item = Global<'_>> {
    let lists = ["llvm.used", "llvm.compiler.used"].map(|name| module.global(name)?.initializer());
    globals_in(lists.into_iter().flatten()).filter(|global| global.linkage() == Linkage::Internal)
}

fn assembly_statics(cx: &ModuleContext) -> Vec<(String, Site)> {
    let mut unseen: FxHashSet<_> = used_statics(cx.module).collect();
    if unseen.is_empty() {
        return Vec::new();
    }
    let inline = cx
        .get::<InlineAssemblyCalls>()
        .iter()
        .filter_map(|&call| Some((call.inline_assembly()?.template, Some(call))));
    let mut named = Vec::new();
    for (text, call) in inline.chain([(cx.module.assembly(), None)]) {
        let globals = words(&text).filter_map(|word| cx.module.global(cx.triple().unmangled(word)));
        for global in globals.filter(|global| unseen.remove(global)) {
            named.push((global.name().into_owned(), cx.site_in(global, call)));
        }
    }
    named
}

impl LtoUnit {
    pub fn with_role(role: LtoRole, is_certain: bool) -> Self {
        Self { role, is_certain, ..Self::default() }
    }

    /// Whether the module defines or uses a global of this name.
    pub fn has_name(&self, name: &str) -> bool {
        self.names.binary_search_by_key(&hash(name), |(hash, _)| *hash).is_ok()
    }

    pub fn has_external_name(&self, name: &str) -> bool {
        self.names.binary_search(&(hash(name), false)).is_ok()
    }
}

impl Facts {
    /// For the same file, with nothing of its code.
    pub fn stand_in(&self, needs: &[Need]) -> Self {
        let (platform, language) = (self.platform.clone(), self.language);
        let mut facts = Self { platform, language, ..Self::empty(self.source.clone(), needs) };
        facts.set(self.get::<Allowances>().clone());
        facts.set(SourceFile(self.get::<SourceFile>().0.clone()));
        facts
    }

    pub fn set<F: Fact>(&mut self, fact: F) {
        self.store.insert(fact);
    }
}
