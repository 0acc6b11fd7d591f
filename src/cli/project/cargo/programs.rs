//! Lints each root together with its dependencies, and with the native code that they link.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::build::CargoBuild;
use super::crates::{BuiltCrate, CrateGraph};
use super::native::{self, NativeUnit};
use super::{libraries, user_line};
use crate::cli::project::{ProjectReport, cast_doubt};
use crate::cli::run;
use crate::driver::{Driver, Options, Scope};
use crate::facts::{Interface, Need};
use crate::lints;
use crate::model::{Finding, Gap, GapKind};
use crate::object::Input;
use crate::sys::log;

pub(super) struct CargoPrograms<'a> {
    pub build: &'a CargoBuild,
    pub graph: &'a CrateGraph,
    pub workspace: &'a Path,
    pub roots: &'a [&'a Path],
}

impl CargoPrograms<'_> {
    pub fn lint(&self, options: &Options, found: &mut ProjectReport) {
        let across = Driver::new(options, Scope::All).lints_needing(Need::of::<Interface>());
        let is_wanted = !across.is_empty() && !options.each;
        let libraries = |root| if is_wanted { self.libraries(root) } else { Vec::new() };
        let libraries = Vec::from_iter(self.roots.iter().copied().map(libraries));
        if libraries.iter().all(Vec::is_empty) {
            return self.lint_with(&[], options, found);
        }
        // Native code is compiled only for its types, so no other lint may judge it.
        let others = lints::all().map(|lint| lint.info.name).filter(|name| !across.contains(name));
        self.lint_with(&[], &options.only(&Vec::from_iter(others)), found);

        let scratch = match tempfile::tempdir_in(&self.build.folder) {
            Ok(scratch) => scratch,
            Err(error) => return found.problems.push(format!("cannot make a scratch folder: {error}")),
        };
        let units_of = |library| (library, native::units_of(library, &self.build.scripts, scratch.path()));
        let distinct = BTreeSet::from_iter(libraries.iter().flatten().map(PathBuf::as_path));
        let units = BTreeMap::from_iter(distinct.into_iter().map(units_of));
        let natives: Vec<Vec<_>> =
            libraries.iter().map(|own| own.iter().flat_map(|library| &units[&**library]).collect()).collect();
        let mut options = options.only(&across);
        options.pipeline = None;
        let mut joint = ProjectReport::default();
        self.lint_with(&natives, &options, &mut joint);
        admit_gaps(&mut joint, units.values().flatten(), &options);
        found.problems.extend(joint.problems);
        found.report.findings.extend(joint.report.findings);
        found.report.gaps.extend(joint.report.gaps);
        review(&options, &mut found.report.findings);
    }

    fn libraries(&self, root: &Path) -> Vec<PathBuf> {
        let records = self.graph.closure(root).into_iter().map(|path| &self.graph.crates[path].record);
        let files = libraries::linked_by(&Vec::from_iter(records), &self.build.scripts, self.workspace);
        files.iter().for_each(|file| log!("{} links {}", self.graph.crates[root].name, file.display()));
        files
    }

    /// `natives` has the units of each root, or is empty.
    fn lint_with(&self, natives: &[Vec<&NativeUnit>], options: &Options, found: &mut ProjectReport) {
        let (graph, mut inputs, mut crates, mut first) =
            (self.graph, Vec::new(), Vec::new(), BTreeMap::new());
        for (program, &root) in self.roots.iter().enumerate() {
            let paths = if graph.crates[root].is_whole_program() { vec![root] } else { graph.closure(root) };
            let rust = paths.into_iter().map(|path| &graph.crates[path]);
            let rust = rust.map(|built| (&built.name, &built.bitcode, Some(built)));
            let native =
                natives.get(program).into_iter().flatten().map(|unit| (&unit.name, &unit.file, None));
            for (name, file, built) in rust.chain(native) {
                let mut input = Input::from_compiler(name.clone(), file.clone());
                (input.program, input.repeats) = (program, first.get(file).copied());
                first.entry(file).or_insert(inputs.len());
                inputs.push(input);
                crates.push(built);
            }
        }
        let run = run::lint_with_jobs(&inputs, options, None);
        let input_of_module: Vec<_> = run.modules.iter().map(|(job, _)| job.input).collect();
        let earlier = found.report.findings.len();
        found.add_run(run);

        let mut by_bitcode: BTreeMap<&Path, Vec<&mut Finding>> = BTreeMap::new();
        for finding in found.report.findings[earlier..].iter_mut().filter(|finding| finding.gap.is_none()) {
            // Native code is no crate, and nor is what a pipeline of LTO has made.
            let built: Option<&BuiltCrate> =
                input_of_module.get(finding.module).and_then(|&input| *crates.get(input)?);
            let Some(built) = built else { continue };
            if built.is_for_lto() && finding.depends_on_backend {
                cast_doubt(finding, "LTO may yet remove this code");
            }
            by_bitcode.entry(&built.bitcode).or_default().push(finding);
        }
        for (bitcode, findings) in by_bitcode {
            user_line::move_out_of_library(findings, bitcode);
        }
    }
}

/// Lets the lints that are on give way to the findings of the other run, as they would within one run.
fn review(options: &Options, findings: &mut Vec<Finding>) {
    // Each run has numbered the modules in its own way.
    let mut modules = BTreeMap::new();
    for finding in findings.iter_mut() {
        let count = modules.len();
        finding.module = *modules.entry(finding.origin()).or_insert(count);
    }
    Driver::new(options, Scope::All).review(findings);
}

/// Says which native code gave no types. The linker has accepted it, so none of it fails the run.
fn admit_gaps<'u>(found: &mut ProjectReport, units: impl Iterator<Item = &'u NativeUnit>, options: &Options) {
    for NativeUnit { name, gap, .. } in units {
        let is_own = |problem: &mut String| {
            problem.strip_prefix(name).is_some_and(|rest| rest.starts_with([':', '(']))
        };
        let unreadable = found.problems.extract_if(.., is_own).last().map(|problem| {
            log!("{problem}");
            Gap::input("native code", "it is a linker script, or another file that irlint cannot read")
        });
        let Some(gap) = unreadable.as_ref().or(gap.as_ref()) else { continue };
        // The usual word on machine code advises flags, which would not help here.
        for list in [&mut found.report.findings, &mut found.report.gaps] {
            list.retain(|finding| finding.gap != Some(GapKind::Input) || finding.input != *name);
        }
        found.add_gap(name, gap, options);
    }
}
