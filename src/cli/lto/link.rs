//! What a linker decides before LTO: which modules it compiles together, and which symbols it keeps.

use rustc_hash::{FxHashMap, FxHashSet};

use super::LtoOutput;
use super::merge::{Merge, Merged, MergedUnit};
use super::survey::Surveyed;
use crate::cli::worker::Worker;
use crate::facts::Symbols;
use crate::link::offload::is_reserved;
use crate::link::{LinkerFile, LinkerRules, Resolution};
use crate::llvm::{FULL_LTO_MODULE, Triple, is_runtime_name, quoted};
use crate::model::{Gap, list_some};
use crate::object::Input;
use crate::sys::{is_in_c_library, log};

/// Where a program starts. Without one of these, the inputs are only a part of a link.
pub(super) const ENTRIES: [&str; 4] = ["main", "_start", "__start", "Reset_Handler"];

/// The units of one platform, as the linker has resolved them when LTO begins.
pub(super) struct BitcodeLink<'a> {
    worker: &'a Worker<'a>,
    units: &'a [&'a Surveyed],
    triple: &'a Triple,
    visible: Option<&'a FxHashSet<String>>,
    pub resolution: Resolution<'a>,
}

impl<'a> BitcodeLink<'a> {
    pub fn new(
        worker: &'a Worker<'a>,
        units: &'a [&'a Surveyed],
        triple: &'a Triple,
        rules: &'a LinkerRules,
        visible: Option<&'a FxHashSet<String>>,
    ) -> Self {
        let file = |unit: &&'a Surveyed| LinkerFile {
            symbols: unit.facts.get(),
            archive: unit.facts.source.packing.archive_slot.map(|_| unit.job.input),
            is_bitcode: unit.is_bitcode,
        };
        let mut resolution = Resolution::new(units.iter().map(file).collect(), rules);
        let roots: FxHashSet<_> = units.iter().flat_map(|unit| &unit.roots).map(String::as_str).collect();
        resolution.extract_bitcode(|name| roots.contains(name) && is_runtime_name(name));
        Self { worker, units, triple, visible, resolution }
    }

    fn loaded(&self) -> impl Iterator<Item = (usize, &'a Surveyed)> {
        self.units.iter().copied().enumerate().filter(|(place, _)| self.resolution.is_loaded(*place))
    }

    /// The modules that are compiled together: all of full LTO's, and each of ThinLTO's by itself.
    pub fn partitions(&self) -> Vec<Vec<usize>> {
        let bitcode = self.loaded().filter(|(_, unit)| unit.is_bitcode).map(|(place, _)| place);
        let (apart, joined): (Vec<_>, Vec<_>) = bitcode.partition(|&place| self.units[place].is_apart);
        let all = [joined].into_iter().chain(apart.into_iter().map(|place| vec![place]));
        all.filter(|members| !members.is_empty()).collect()
    }

    /// Whether something other than the inputs defines it.
    fn is_supplied(&self, name: &str) -> bool {
        let build = &self.worker.options.build;
        build.provided.has(name, self.triple) || (!build.freestanding && is_in_c_library(name))
    }

    /// Files that were not given may use any symbol, so then LTO must keep them all.
    pub fn why_not_whole(&self) -> Option<Gap> {
        let is_object = |place: usize| !self.units[place].facts.get::<Symbols>().is_shared;
        let needed = self.loaded().filter(|(place, _)| is_object(*place));
        let is_missing = |name: &&String| {
            self.resolution.definer(name).is_none()
                && !is_reserved(name)
                && !is_in_c_library(name)
                && !self.is_supplied(name)
        };
        let mut missing: Vec<_> = needed.flat_map(|(_, unit)| &unit.calls_out).filter(is_missing).collect();
        missing.sort_unstable();
        missing.dedup();
        let cause = if !ENTRIES.iter().any(|entry| self.resolution.definer(entry).is_some_and(is_object)) {
            "no input defines `main` or `_start`".to_owned()
        } else if let Some((name, _)) = self.resolution.duplicates().first() {
            format!("two inputs define {}", quoted(name))
        } else if !missing.is_empty() {
            format!("no input defines {}", list_some(missing.into_iter().map(|name| quoted(name))))
        } else {
            return None;
        };
        let gap = Gap::input("which symbols LTO drops", format!("that takes one whole program, and {cause}"));
        Some(
            gap.cure(
                "give irlint all of the program's files together, and name its libraries in `--provides`",
            ),
        )
    }

    /// The definitions in bitcode that stay visible to the linker.
    pub fn kept(&self, partitions: &[Vec<usize>]) -> FxHashSet<&'a str> {
        let partition_of: FxHashMap<_, _> = partitions
            .iter()
            .enumerate()
            .flat_map(|(index, members)| members.iter().map(move |&place| (place, index)))
            .collect();
        let mut kept: FxHashSet<&str> = match self.visible {
            Some(visible) => visible.iter().map(String::as_str).collect(),
            None => ENTRIES.into_iter().collect(),
        };
        let all_needed: FxHashSet<_> =
            self.loaded().flat_map(|(_, unit)| &unit.facts.get::<Symbols>().undefined).collect();
        for (place, unit) in self.loaded() {
            let symbols = unit.facts.get::<Symbols>();
            let is_elsewhere = |name: &&String| {
                self.resolution
                    .definer(name)
                    .is_some_and(|definer| partition_of.get(&definer) != partition_of.get(&place))
            };
            let names = symbols.undefined.iter().chain(&symbols.defined).chain(&unit.weak_references);
            // A shared library's own uses of a symbol get the program's definition.
            let is_interposed = |name: &&String| self.visible.is_none() && self.is_supplied(name);
            let is_enumerated = |(_, section): &&(String, String)| {
                ["__start_", "__stop_"]
                    .iter()
                    .any(|prefix| all_needed.contains(&format!("{prefix}{section}")))
            };
            let enumerated = unit.section_members.iter().filter(is_enumerated).map(|(name, _)| name);
            let own = symbols.defined.iter().filter(is_interposed).chain(&unit.roots).chain(enumerated);
            kept.extend(names.filter(is_elsewhere).chain(own).map(String::as_str));
        }
        kept
    }

    pub fn merge<'m>(&'m self, members: &[usize], kept: Option<&'m FxHashSet<&'a str>>) -> Merge<'m> {
        let inside: FxHashSet<_> = members.iter().copied().collect();
        let member = |&place: &usize| {
            let unit = self.units[place];
            let is_outdone =
                |name: &&String| self.resolution.definer(name).is_some_and(|definer| definer != place);
            let symbols = unit.facts.get::<Symbols>();
            let outdone = symbols.bindings.keys().filter(is_outdone).map(|name| {
                (
                    name.as_str(),
                    self.resolution.definer(name).is_some_and(|definer| inside.contains(&definer)),
                )
            });
            MergedUnit { job: unit.job, source: &unit.facts.source, outdone: outdone.collect() }
        };
        let fate = move |name: &str| {
            let kept = kept?;
            let definer = self.resolution.definer(name).or_else(|| self.resolution.offerer(name))?;
            let unit = self.units[definer];
            (unit.is_bitcode && !unit.assembly_names.iter().any(|own| own == name))
                .then(|| (unit.facts.source.origin(), self.resolution.is_loaded(definer)))
                .filter(|(_, is_loaded)| !is_loaded || !kept.contains(name))
        };
        Merge {
            members: members.iter().map(member).collect(),
            kept,
            fate: Box::new(fate),
            is_certain: self.visible.is_some(),
        }
    }

    pub fn output(&self, members: &[usize], merged: Merged) -> LtoOutput {
        let first = self.units[members[0]];
        log!("LTO joins {} modules, from {} on", members.len(), first.facts.source.origin());
        let name = if members.len() > 1 { FULL_LTO_MODULE.to_owned() } else { first.facts.source.origin() };
        let model = &self.worker.inputs[first.job.input];
        let mut input = Input::from_bytes(name, model.argument, merged.bitcode);
        input.program = model.program;
        let offered = self.units.iter().enumerate().flat_map(|(place, unit)| {
            let is_loaded = self.resolution.is_loaded(place);
            let may_be_absent =
                move |name: &&String| !is_loaded || (unit.is_bitcode && !unit.roots.contains(name));
            unit.facts
                .get::<Symbols>()
                .defined
                .iter()
                .filter(|name| is_runtime_name(name))
                .filter(may_be_absent)
        });
        let sources = members.iter().map(|&place| self.units[place].facts.source.clone());
        LtoOutput {
            input,
            watched_calls: offered.cloned().collect(),
            is_certain: self.visible.is_some(),
            assembly_names: members
                .iter()
                .flat_map(|&place| self.units[place].assembly_names.clone())
                .collect(),
            members: sources.zip(merged.source_files).collect(),
            owners: merged.owners,
        }
    }
}
