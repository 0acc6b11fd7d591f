//! `--reproducer`: shrinks the inputs around each finding, and writes what is left as a lit test.

mod extract;
mod lit_test;
mod reduce;
mod shrink;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::run::LintRun;
use crate::driver::Options;
use crate::facts::Symbols;
use crate::llvm::isolate;
use crate::model::{Finding, escape};
use crate::sys::{Child, Task};
use extract::{Reach, extracts};
use lit_test::TestFolder;
use shrink::Shrinker;

/// How many findings of one program may be looked for in whole modules. Each such search reads the
/// program again, so without a limit the time would grow with the square of its size.
const WHOLE_SEARCHES: usize = 25;

/// In a program of no more bytes than this, every finding may.
const SMALL_PROGRAM: usize = 64 << 10;

/// All that it takes to write the reproducers, which happens after the findings are printed.
#[derive(Default)]
pub(super) struct Reproducers {
    folder: PathBuf,
    programs: Vec<FaultyProgram>,
}

struct FaultyProgram {
    /// The IR of each module. Machine code has none.
    modules: Vec<Option<Vec<u8>>>,
    faults: Vec<Subject>,
}

/// A finding, whose `module` is an index into its program's.
struct Subject {
    finding: Finding,
    /// With no other lint on.
    options: Rc<Options>,
    /// Another module that defines the finding's symbol.
    definer: Option<usize>,
}

impl Reproducers {
    /// Does nothing unless the run's options ask for reproducers.
    pub fn add(&mut self, run: &LintRun) {
        if run.worker.options.reproducer.is_none() {
            return;
        }
        let programs = run.programs();
        let mut by_program: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for finding in run.report.findings.iter().filter(|finding| finding.gap.is_none()) {
            let program = programs.partition_point(|program| program.end <= finding.module);
            by_program.entry(program).or_default().push(finding);
        }
        for (program, findings) in by_program {
            self.programs.push(FaultyProgram::new(run, programs[program].clone(), &findings));
        }
    }

    /// It comes before the report, which can then tell of a failure.
    pub fn make_folder(&mut self, options: &Options) -> Result<(), String> {
        let Some(folder) = &options.reproducer else { return Ok(()) };
        self.folder.clone_from(folder);
        fs::create_dir_all(folder)
            .map_err(|error| failure(folder, error))
            .inspect_err(|_| self.programs.clear())
    }

    /// Drops those of the findings that were not printed, such as the baseline's.
    pub fn keep_only(&mut self, printed: &[Finding]) {
        if self.programs.is_empty() {
            return;
        }
        let key = |it: &Finding| (it.lint.clone(), it.site.function.clone(), it.message.clone());
        let printed: FxHashSet<_> = printed.iter().map(key).collect();
        for program in &mut self.programs {
            program.faults.retain(|subject| printed.contains(&key(&subject.finding)));
        }
    }

    pub fn write(&self) -> Result<(), String> {
        if self.programs.is_empty() {
            return Ok(());
        }
        let mut folder = TestFolder::new(&self.folder);
        let written = self.programs.iter().try_for_each(|program| program.write(&mut folder));
        written.map_err(|error| failure(&self.folder, error))
    }
}

fn failure(folder: &Path, error: std::io::Error) -> String {
    format!("--reproducer: {}: {error}", folder.display())
}

impl FaultyProgram {
    fn new(run: &LintRun, units: std::ops::Range<usize>, findings: &[&Finding]) -> Self {
        let (own, mut definers) = (&run.modules[units.clone()], FxHashMap::default());
        for (module, (_, checked)) in own.iter().enumerate().rev() {
            let symbols = checked.result.facts[0].find::<Symbols>();
            definers.extend(symbols.iter().flat_map(|it| &it.defined).map(|name| (name, module)));
        }
        let mut shared = FxHashMap::default();
        let subject = |&finding: &&Finding| {
            let module = finding.module - units.start;
            let pipeline = run.worker.input(own[module].0.input).pipeline.clone();
            let options = shared.entry((finding.lint.clone(), pipeline.clone())).or_insert_with(|| {
                let mut options = run.worker.options.only(&[&finding.lint]);
                (options.each, options.build.tracked_symbols) = Default::default();
                options.pipeline = pipeline.or(options.pipeline);
                Rc::new(options)
            });
            let definer = finding.symbol.as_ref().and_then(|symbol| definers.get(symbol)).copied();
            Subject {
                finding: Finding { module, ..finding.clone() },
                options: options.clone(),
                definer: definer.filter(|&definer| definer != module),
            }
        };
        let faults = findings.iter().map(subject).collect();
        let read = |child: &Child, (job, _): &(super::worker::Job, _)| {
            Some(run.worker.parts(child, job.input).get(job.part.unwrap_or(0))?.payload.ir()?.to_vec())
        };
        let modules = isolate::map(Task::new("read modules for reproducers", 600), own, read, |_| ());
        Self { modules: modules.into_iter().map(|module| module.ok().flatten()).collect(), faults }
    }

    /// Most findings show again in a few definitions, and those cost the same in a module of any size.
    fn write(&self, folder: &mut TestFolder) -> std::io::Result<()> {
        let mut left: Vec<_> = self.faults.iter().collect();
        for reach in [Reach::Named, Reach::Nearby] {
            let own = extracts(&self.modules, &left, reach, |subject| Some(subject.finding.module));
            let others =
                extracts(&self.modules, &left, reach, |it| it.definer.filter(|_| reach == Reach::Nearby));
            for (subject, (own, other)) in
                std::mem::take(&mut left).into_iter().zip(own.into_iter().zip(others))
            {
                match own.and_then(|own| Shrinker::new(subject).shrink(Some(own), || Vec::from_iter(other))) {
                    Some(modules) => folder.add(subject, modules)?,
                    None => left.push(subject),
                }
            }
        }
        let is_small = self.modules.iter().flatten().map(Vec::len).sum::<usize>() <= SMALL_PROGRAM;
        let skipped = left.split_off(if is_small { left.len() } else { left.len().min(WHOLE_SEARCHES) });
        for subject in left {
            let own = subject.finding.module;
            let others = self.modules.iter().enumerate().filter(|&(module, _)| module != own);
            let others = || others.filter_map(|(_, content)| content.clone()).collect();
            match Shrinker::new(subject).shrink(self.modules[own].clone(), others) {
                Some(modules) => folder.add(subject, modules)?,
                None => note(&subject.finding.message, "the IR alone did not show it again"),
            }
        }
        if !skipped.is_empty() {
            let reason = format!("they need whole modules, which are searched for {WHOLE_SEARCHES} at most");
            note(&format!("{} more findings", skipped.len()), &reason);
        }
        Ok(())
    }
}

fn note(what: &str, reason: &str) {
    eprintln!("irlint: note: no reproducer for {}: {reason}", escape(what));
}
