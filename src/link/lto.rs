//! Which modules LTO joins, and what the link lacks once LTO has run.

use std::collections::BTreeSet;

use super::offload::LinkExtent;
use super::{AbsenceCause, Link, LinkerFile, LinkerRules, Program, Resolution};
use crate::facts::{Facts, Libcalls, LtoMode, LtoRole, LtoUnit, Symbols};

/// Modules that LLVM's IR linker makes into one.
pub struct JoinedModules {
    /// Indices in [`Program::units`], in the order of the link.
    pub units: Vec<usize>,
    /// False if irlint only guesses that they are one link.
    pub is_certain: bool,
}

/// A reference that comes too late for the bitcode that defines its symbol.
pub struct LateReference {
    pub symbol: String,
    /// The units that refer to it and that define it, as indices in [`Program::units`].
    pub user: usize,
    pub definer: usize,
    /// Whether the definition took part in LTO. If not, it is in a member that was not extracted.
    pub was_dropped: bool,
    /// For a user that is a member: a unit that LTO compiled, with the symbol by which it extracts the member.
    pub extracted_by: Option<(usize, String)>,
}

impl Program<'_> {
    /// Whether a real link has gone through, and so has disproved every forecast that it fails.
    pub fn has_linked(&self) -> bool {
        self.links.iter().any(|link| link.real.is_some_and(|real| !real.has_failed))
    }

    /// It needs [`LtoUnit`] and [`super::offload::NEEDS`].
    pub fn joined_modules(&self) -> Vec<JoinedModules> {
        let mut groups = Vec::new();
        for link in self.links.iter().filter(|link| !link.platform.is_device) {
            for mode in [LtoMode::Merged, LtoMode::Full] {
                let is_joined = |&place: &usize| {
                    let lto = link.units[place].1.get::<LtoUnit>();
                    lto.mode == mode
                        && (mode == LtoMode::Merged
                            || link.units[place].1.source.packing.archive_slot.is_none()
                            || link.resolution().is_loaded(place))
                };
                let units: Vec<_> =
                    (0..link.units.len()).filter(is_joined).map(|place| link.units[place].0).collect();
                // Files that define one symbol twice are not one link.
                if units.len() > 1 && (mode == LtoMode::Merged || link.resolution().duplicates().is_empty()) {
                    groups.push(JoinedModules { units, is_certain: mode == LtoMode::Merged });
                }
            }
        }
        for link in self.offload().device_links().iter().filter(|link| link.extent == LinkExtent::AllFiles) {
            let objects =
                link.image.units.iter().filter(|unit| unit.facts.source.packing.archive_slot.is_none());
            groups.push(JoinedModules { units: objects.map(|unit| unit.index).collect(), is_certain: false });
        }
        groups
    }
}

/// The unit as the linker met it before LTO.
fn linker_file(facts: &Facts) -> LinkerFile<'_> {
    let archive = facts.source.packing.archive_slot.map(|_| 0);
    match &facts.get::<LtoUnit>().role {
        LtoRole::Input(symbols) => LinkerFile { symbols, archive: None, is_bitcode: true },
        role => {
            LinkerFile { symbols: facts.get(), archive, is_bitcode: matches!(role, LtoRole::Unextracted) }
        }
    }
}

impl Link<'_> {
    /// Each ThinLTO module with each other that it takes a symbol from, and so may import code from.
    /// They are indices in [`Program::units`]. It needs [`LtoUnit`].
    pub fn thin_imports(&self) -> BTreeSet<(usize, usize)> {
        let thin: Vec<_> =
            self.units.iter().filter(|(_, facts)| facts.get::<LtoUnit>().mode == LtoMode::Thin).collect();
        let files: Vec<_> = thin.iter().map(|(_, facts)| linker_file(facts)).collect();
        let rules = LinkerRules::default();
        let resolution = Resolution::new(files.clone(), &rules);
        let mut pairs = BTreeSet::new();
        for (file, it) in files.iter().enumerate().filter(|(file, _)| resolution.is_loaded(*file)) {
            let definers = it.symbols.undefined.iter().filter_map(|name| resolution.definer(name));
            pairs.extend(definers.map(|definer| (thin[file].0, thin[definer].0)));
        }
        pairs
    }

    /// For a link whose bitcode the command has put through LTO. It needs [`LtoUnit`] and [`Libcalls`].
    pub fn late_references(&self) -> Vec<LateReference> {
        let role = |place: usize| &self.units[place].1.get::<LtoUnit>().role;
        let (outputs, inputs): (Vec<_>, Vec<_>) =
            (0..self.units.len()).partition(|&place| matches!(role(place), LtoRole::Output));
        if outputs.is_empty() { Vec::new() } else { self.late_references_of(&inputs, &outputs) }
    }

    /// Both are places in [`Self::units`].
    #[inline(never)]
    fn late_references_of(&self, inputs: &[usize], outputs: &[usize]) -> Vec<LateReference> {
        let as_input = |&place: &usize| linker_file(self.units[place].1);
        let as_object = |&place: &usize| {
            let facts = self.units[place].1;
            let mut symbols = facts.get::<Symbols>().clone();
            let Libcalls { calls, local_names, definitions, .. } = facts.get();
            let is_own =
                |name: &String| local_names.contains(name) || definitions.iter().any(|it| it.name == *name);
            let made = calls.iter().filter(|call| call.is_present && !is_own(&call.symbol));
            symbols.undefined.extend(made.map(|call| call.symbol.clone()));
            symbols.undefined.sort_unstable();
            symbols.undefined.dedup();
            symbols
        };
        let (files, objects): (Vec<_>, Vec<_>) =
            (inputs.iter().map(as_input).collect(), outputs.iter().map(as_object).collect());
        let rules = LinkerRules::default();
        let mut resolution = Resolution::new(files.clone(), &rules);
        resolution.finish_lto(&objects);

        let unit_of =
            |file: usize| self.units[*inputs.get(file).unwrap_or_else(|| &outputs[file - inputs.len()])].0;
        let extractor = |file: usize| {
            objects.iter().zip(inputs.len()..).find_map(|(object, index)| {
                let symbol = object.undefined.iter().find(|name| resolution.definer(name) == Some(file))?;
                Some((unit_of(index), symbol.clone()))
            })
        };
        let natives =
            files.iter().enumerate().filter(|(file, it)| !it.is_bitcode && resolution.is_loaded(*file));
        let mut late = Vec::new();
        for (file, symbols) in
            natives.map(|(file, it)| (file, it.symbols)).chain((inputs.len()..).zip(&objects))
        {
            for name in &symbols.undefined {
                let absence = resolution.absence(name, file);
                let Some(AbsenceCause::Dropped(definer) | AbsenceCause::Late(definer)) = absence else {
                    continue;
                };
                late.push(LateReference {
                    symbol: name.clone(),
                    user: unit_of(file),
                    definer: unit_of(definer),
                    was_dropped: absence == Some(AbsenceCause::Dropped(definer)),
                    extracted_by: (file < inputs.len()).then(|| extractor(file)).flatten(),
                });
            }
        }
        late
    }
}
