//! Takes the inputs as one LTO link: finds out what a linker would give to LTO, and prepares that.

mod link;
mod merge;
mod survey;

use std::ops::Range;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::run;
use super::worker::{CheckedModule, Job, Worker};
use crate::driver::{ModuleResult, Options};
use crate::facts::{Facts, Interface, LtoMode, LtoRole, LtoUnit, Need, Source, Symbols};
use crate::link::{LinkerRules, Program};
use crate::llvm::{Diagnostic, Triple, isolate};
use crate::model::{Finding, Gap, Report};
use crate::object::Input;
use crate::sys::Task;
use link::{BitcodeLink, ENTRIES};
use survey::Surveyed;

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
    /// What its module assembly defines for other files.
    assembly_names: Vec<String>,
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
                Err(failure) => Err(match failure.error::<Diagnostic>() {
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
        } else {
            facts.set(unit.facts.get::<Interface>().clone());
        }
        facts.set(lto.clone());
        let result = ModuleResult { facts: vec![facts], findings: Vec::new(), gaps };
        Some(CheckedModule { result, steps: 0, unknown_words: Some(unit.unknown_words.clone()) })
    }

    /// Adds what only the plan knows of a module that has been linted.
    pub fn annotate(&self, job: Job, output: Option<&LtoOutput>, facts: &mut Facts) {
        if let Some(output) = output {
            facts.set(LtoUnit::with_role(LtoRole::Output, output.is_certain));
            facts.set(Interface::default());
            facts.add_definitions(&output.assembly_names);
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
                .position(|(_, file)| *file == position.file || position.path() == Path::new(file))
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
