//! Takes the inputs as one LTO link: finds out what a linker would give to LTO, and prepares that.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::merge::{Merge, Merged, MergedUnit};
use super::run;
use super::survey::{self, Surveyed};
use super::worker::{CheckedModule, Job, Worker};
use crate::driver::{ModuleResult, Options};
use crate::facts::{Facts, LtoMode, LtoRole, LtoUnit, Need, Source, Symbols};
use crate::link::offload::is_reserved;
use crate::link::{LinkerFile, LinkerRules, Program, Resolution};
use crate::llvm::{Triple, is_runtime_name, isolate, quoted};
use crate::model::{Finding, Gap, Report, list_some};
use crate::object::Input;
use crate::sys::{Task, is_in_c_library, log};

/// Where a program starts. Without one of these, the inputs are only a part of a link.
const ENTRIES: [&str; 4] = ["main", "_start", "__start", "Reset_Handler"];

/// Runs the lints on a real link's LTO. `inputs` are the files that the linker took, in its order,
/// with each extracted member by itself. `visible` are the symbols that it had LTO keep.
pub(super) fn explain(inputs: &[Input], visible: &FxHashSet<String>, options: &Options) -> Report {
    let mut options = options.clone();
    options.pipeline.get_or_insert_with(|| "lto<O2>".to_owned());
    options.each = false;
    run::lint_link(inputs, &options, visible).report
}

/// What takes the place of the inputs' own modules. It is empty unless the pipeline is LTO's.
#[derive(Default)]
pub(super) struct LtoPlan {
    /// The modules for the pipeline. They are numbered after the inputs.
    pub outputs: Vec<LtoOutput>,
    /// By input and part. A module that has none is linted by itself.
    units: FxHashMap<(usize, usize), (Surveyed, LtoUnit)>,
    pub gaps: Vec<(Source, Gap)>,
}

pub(super) struct LtoOutput {
    pub input: Input,
    /// The runtime functions that only an archive has, or that LTO may drop. Every call of one must be known.
    pub watched_calls: FxHashSet<String>,
    is_certain: bool,
    members: Vec<(Source, String)>,
    /// For a name, the member that defines it.
    owners: FxHashMap<String, usize>,
}

impl LtoPlan {
    pub fn new(worker: &Worker, visible: Option<&FxHashSet<String>>) -> Self {
        let (options, mut plan) = (&worker.options, Self::default());
        let pipeline = options.pipeline.as_deref().unwrap_or_default();
        let is_thin = pipeline.starts_with("thinlto<");
        if options.each || !(is_thin || pipeline.starts_with("lto<")) {
            return plan;
        }
        let mut start = 0;
        for inputs in worker.inputs.chunk_by(|left, right| left.program == right.program) {
            let range = start..start + inputs.len();
            start = range.end;
            if inputs.iter().all(|input| input.pipeline.is_none()) {
                plan.add_program(worker, range, is_thin, visible);
            }
        }
        plan
    }

    fn add_program(
        &mut self,
        worker: &Worker,
        inputs: Range<usize>,
        is_thin: bool,
        visible: Option<&FxHashSet<String>>,
    ) {
        // What is wrong with an input shows when it is linted by itself.
        let Some(surveyed) = survey::run(worker, inputs, is_thin) else { return };
        let mut roles = Vec::new();
        let program =
            Program::new(surveyed.iter().map(|unit| &unit.facts).collect(), &worker.options.build, None);
        for link in program.links.iter().filter(|link| !link.platform.is_device) {
            let units: Vec<_> = link.units.iter().map(|&(unit, _)| &surveyed[unit]).collect();
            let link_roles = self.add_link(worker, &units, &Triple::new(&link.platform.triple), visible);
            roles.extend(link_roles.into_iter().map(|(place, lto)| (link.units[place].0, lto)));
        }
        let mut roles: FxHashMap<_, _> = roles.into_iter().collect();
        for (index, unit) in surveyed.into_iter().enumerate() {
            self.units.extend(
                roles.remove(&index).map(|lto| ((unit.job.input, unit.job.part.unwrap_or(0)), (unit, lto))),
            );
        }
    }

    /// Gives the facts of each unit that is not simply linted by itself, with its place in `units`.
    fn add_link(
        &mut self,
        worker: &Worker,
        units: &[&Surveyed],
        triple: &Triple,
        visible: Option<&FxHashSet<String>>,
    ) -> Vec<(usize, LtoUnit)> {
        let roots = visible
            .map_or_else(|| ENTRIES.map(str::to_owned).into(), |names| names.iter().cloned().collect());
        let rules = LinkerRules { roots, ..LinkerRules::default() };
        let link = BitcodeLink::new(worker, units, triple, &rules, visible);
        let partitions = link.partitions();
        let is_whole = visible.is_some() || link.why_not_whole().is_none();
        if partitions.is_empty() {
            return Vec::new();
        }
        let source = &units[partitions[0][0]].facts.source;
        if visible.is_none() && (is_whole || partitions.iter().flatten().nth(1).is_some()) {
            self.gaps.push((source.clone(), link.why_not_whole().unwrap_or_else(guessed_roots)));
        }
        let kept = is_whole.then(|| link.kept(&partitions));
        let partitions: Vec<_> =
            partitions.into_iter().filter(|members| is_whole || members.len() > 1).collect();
        let merges: Vec<_> = partitions.iter().map(|members| link.merge(members, kept.as_ref())).collect();
        let task =
            Task { parallelism: worker.parallelism(), ..Task::new("join the modules as LTO does", 600) };
        let results = isolate::map(task, &merges, |child, merge| merge.run(child, worker), |_| ());

        let (mut roles, mut has_failed) = (Vec::new(), false);
        for (members, result) in partitions.iter().zip(results) {
            let source = units[members[0]].facts.source.clone();
            let merged = match result {
                Ok(Ok(merged)) => Ok(merged),
                Ok(Err(problem)) => Err(Gap::failure(ONE_LINK, problem)),
                Err(failure) => Err(match failure.error::<crate::llvm::Diagnostic>() {
                    Some(error) => Gap::input(
                        ONE_LINK,
                        format!("LLVM cannot join them, so each is linted by itself: {error}"),
                    ),
                    None => failure.gap(ONE_LINK),
                }),
            };
            // Files that define one symbol twice are not one link, and so their flags need not agree.
            let is_one_link = merged.is_ok() || link.resolution.duplicates().is_empty();
            for &place in members.iter().filter(|_| is_one_link) {
                let facts = &units[place].facts;
                let mut lto = facts.get::<LtoUnit>().clone();
                lto.mode = if units[place].is_apart { LtoMode::Thin } else { LtoMode::Merged };
                lto.role = if merged.is_ok() {
                    LtoRole::Input(facts.get::<Symbols>().clone())
                } else {
                    LtoRole::Alone
                };
                roles.push((place, lto));
            }
            match merged {
                Ok(merged) => self.outputs.push(link.output(members, merged)),
                Err(gap) => {
                    has_failed = true;
                    self.gaps.push((source, gap));
                }
            }
        }
        let unextracted =
            (0..units.len()).filter(|&place| units[place].is_bitcode && !link.resolution.is_loaded(place));
        let lto = LtoUnit::with_role(LtoRole::Unextracted, false);
        roles.extend(unextracted.filter(|_| is_whole && !has_failed).map(|place| (place, lto.clone())));
        roles
    }

    pub fn is_link(&self) -> bool {
        !self.units.is_empty()
    }

    fn unit(&self, job: Job) -> Option<&(Surveyed, LtoUnit)> {
        self.units.get(&(job.input, job.part.unwrap_or(0)))
    }

    /// The result for a module whose code is linted as part of an output, or is not linked at all.
    pub fn stand_in(&self, job: Job, needs: &[Need]) -> Option<CheckedModule> {
        let (unit, lto) = self.unit(job).filter(|(_, lto)| !matches!(lto.role, LtoRole::Alone))?;
        let (mut facts, mut gaps) = (unit.facts.stand_in(needs), Vec::new());
        if matches!(lto.role, LtoRole::Unextracted) {
            facts.set(unit.facts.get::<Symbols>().clone());
            gaps.push(
                Gap::input("a member of an archive", "the link does not extract it")
                    .cure("lint the archive by itself"),
            );
        }
        facts.set(lto.clone());
        let result = ModuleResult { facts: vec![facts], findings: Vec::new(), gaps };
        Some(CheckedModule { result, steps: 0, unknown_words: Some(unit.unknown_words.clone()) })
    }

    /// Adds what only the plan knows of a module that has been linted.
    pub fn annotate(&self, job: Job, output: Option<&LtoOutput>, facts: &mut Facts) {
        if let Some(output) = output {
            facts.set(LtoUnit::with_role(LtoRole::Output, output.is_certain));
        } else if let Some((_, lto)) = self.unit(job) {
            facts.set(lto.clone());
        }
    }
}

const ONE_LINK: &str = "the inputs as one LTO link";

fn guessed_roots() -> Gap {
    Gap::input("the code that LTO drops", "irlint takes the program to export nothing but its entry point")
        .cure("run the real link under `--wrap`")
}

impl LtoOutput {
    /// Puts a finding down to the file that its code came from.
    pub fn attribute(&self, finding: &mut Finding) {
        let site = &finding.site;
        let of_position = site.position.iter().chain(&site.inlined_at).find_map(|position| {
            self.members
                .iter()
                .position(|(_, file)| *file == position.file || position.path() == std::path::Path::new(file))
        });
        let of_name = || {
            [&site.function, &finding.symbol]
                .into_iter()
                .flatten()
                .find_map(|name| self.owners.get(name))
                .copied()
        };
        let (source, _) = &self.members[of_position.or_else(of_name).unwrap_or(0)];
        (finding.input, finding.member) = (source.input.clone(), source.member.clone());
    }
}

/// The units of one platform, as the linker has resolved them when LTO begins.
struct BitcodeLink<'a> {
    worker: &'a Worker<'a>,
    units: &'a [&'a Surveyed],
    triple: &'a Triple,
    visible: Option<&'a FxHashSet<String>>,
    resolution: Resolution<'a>,
}

impl<'a> BitcodeLink<'a> {
    fn new(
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
    fn partitions(&self) -> Vec<Vec<usize>> {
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
    fn why_not_whole(&self) -> Option<Gap> {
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
    fn kept(&self, partitions: &[Vec<usize>]) -> FxHashSet<&'a str> {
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

    fn merge<'m>(&'m self, members: &[usize], kept: Option<&'m FxHashSet<&'a str>>) -> Merge<'m> {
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

    fn output(&self, members: &[usize], merged: Merged) -> LtoOutput {
        let first = self.units[members[0]];
        log!("LTO joins {} modules, from {} on", members.len(), first.facts.source.origin());
        let name = if members.len() > 1 { "ld-temp.o".to_owned() } else { first.facts.source.origin() };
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
            members: sources.zip(merged.source_files).collect(),
            owners: merged.owners,
        }
    }
}
