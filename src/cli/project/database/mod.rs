//! `irlint -p`: lints the files of a compilation database.

mod command;
mod compile;
mod entries;
mod programs;
mod toolchain;

use std::fs;
use std::num::NonZero;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;

use super::{ProjectReport, cast_doubt, llvm_major, near_sources, paths, rests_on_program, with_provides};
use crate::cli::answer::Answer;
use crate::cli::run;
use crate::driver::Options;
use crate::model::{Finding, Gap, GapKind};
use crate::object::{Input, display_name};
use compile::{CompiledEntry, Product, Recompiler};
pub(super) use entries::DatabaseEntry;
use programs::EntrySymbols;

pub(super) fn lint(
    path: &Path,
    selection: &[PathBuf],
    jobs: Option<NonZero<usize>>,
    options: Options,
) -> Result<Answer, String> {
    let entries = entries::read(path)?;
    let (selected, others, mut problems) = select(&entries, selection);
    if selected.is_empty() {
        return Answer::of_report(Default::default(), problems, &options);
    }
    let options = near_sources(options, &Vec::from_iter(selected.iter().map(|entry| entry.file.as_path())))?;
    let scratch = tempfile::Builder::new().prefix("irlint-").tempdir();
    let scratch = scratch.map_err(|error| format!("cannot make a scratch folder: {error}"))?;
    let folder = paths::resolved(scratch.path());
    let compiler = Recompiler {
        has_link_pipeline: options.pipeline.as_ref().is_some_and(|pipeline| pipeline.contains("lto<")),
        ..Recompiler::new(&folder, jobs)
    };
    let mut compiled = compiler.compile_all(&selected);
    for CompiledEntry { entry, product, .. } in &compiled {
        if let Product::Failed(problem) = product {
            problems.push(format!("{}: {problem}", paths::shown(&entry.file)));
        }
    }
    if problems.is_empty() && !compiled.iter().any(|compiled| matches!(compiled.product, Product::Ir { .. }))
    {
        problems.push(format!("{}: nothing to lint: no entry gave LLVM IR", display_name(path)));
    }

    let mut found = lint_compiled(&compiled, &compiler, &options)?;
    let names: FxHashSet<_> = selected.iter().map(|entry| paths::shown(&entry.file)).collect();
    if !others.is_empty() && found.report.findings.iter().any(rests_on_program) {
        // The other files may define what seems to be missing. Only now are they worth compiling.
        compiled.extend(compiler.compile_all(&others));
        found = lint_compiled(&compiled, &compiler, &options)?;
        for list in [&mut found.report.findings, &mut found.report.gaps] {
            list.retain(|finding| names.contains(&finding.input));
        }
    } else if !others.is_empty() {
        let gap = Gap::input("for faults that involve other files", "they were not selected");
        names.iter().for_each(|name| found.add_gap(name, &gap, &options));
    }
    found.problems.extend(problems);
    found.into_answer(&options)
}

/// For entries that are built already: the bitcode of each, with its types and without passes, or why there is none.
pub(super) fn compile_for_types(entries: &[DatabaseEntry], scratch: &Path) -> Vec<Result<PathBuf, Box<Gap>>> {
    let compiler = Recompiler { is_for_types: true, ..Recompiler::new(scratch, None) };
    let failed =
        |problem: &str| Gap::input("a file", format!("{problem}, so its object only supplies symbols"));
    let bitcode = |compiled: CompiledEntry| match compiled.product {
        Product::Ir { file, .. } => Ok(file),
        Product::Symbols(_, gap) | Product::PassedOver(gap) => Err(gap.into()),
        Product::Failed(problem) => Err(failed(&problem).into()),
        Product::NoCode => Err(failed("its command makes no code").into()),
    };
    compiler.compile_all(&Vec::from_iter(entries)).into_iter().map(bitcode).collect()
}

/// The entries that the arguments select, the others, and a complaint for each argument that selects none.
fn select<'e>(
    entries: &'e [DatabaseEntry],
    selection: &[PathBuf],
) -> (Vec<&'e DatabaseEntry>, Vec<&'e DatabaseEntry>, Vec<String>) {
    let places: Vec<_> = selection.iter().map(|path| paths::resolved(path)).collect();
    let is_selected = |entry: &&DatabaseEntry| {
        places.is_empty() || places.iter().any(|place| entry.file.starts_with(place))
    };
    let (selected, others): (Vec<_>, _) = entries.iter().partition(is_selected);
    let unmatched = selection
        .iter()
        .zip(&places)
        .filter(|(_, place)| !selected.iter().any(|entry| entry.file.starts_with(place)));
    let problems = unmatched
        .map(|(path, _)| format!("{}: the compilation database has no entry for it", display_name(path)));
    let problems = problems.collect();
    (selected, others, problems)
}

fn input_of(compiled: &CompiledEntry) -> Option<Input> {
    let (file, pipeline) = match &compiled.product {
        Product::Ir { file, pipeline, .. } => (file, pipeline.clone()),
        Product::Symbols(file, _) => (file, None),
        _ => return None,
    };
    let mut input = Input::from_compiler(paths::shown(&compiled.entry.file), file.clone());
    input.pipeline = pipeline;
    Some(input)
}

fn lint_compiled(
    compiled: &[CompiledEntry],
    compiler: &Recompiler,
    options: &Options,
) -> Result<ProjectReport, String> {
    let target = |compiled: &CompiledEntry| {
        programs::target_folder(&compiled.entry.directory, compiled.output.as_ref()?)
    };
    let (mut inputs, targets): (Vec<_>, Vec<_>) =
        compiled.iter().filter_map(|compiled| Some((input_of(compiled)?, target(compiled)))).unzip();
    let symbols = EntrySymbols::of_all(&inputs, compiler.jobs);
    let groups = programs::group(&symbols, &targets);
    let mut found = ProjectReport::default();
    for (program, group) in groups.iter().enumerate() {
        for &member in &group.members {
            inputs[member].program = program;
            if let Some(gap) = group.gap.as_ref().filter(|_| !options.each) {
                found.add_gap(&inputs[member].name, gap, options);
            }
        }
    }
    inputs.sort_by_key(|input| input.program);

    let mut options = options.clone();
    if groups.len() > 1 {
        // Any group may be a library that another is linked with, so what one defines is missing in none.
        let list = compiler.scratch.join("symbols.txt");
        let names = symbols.iter().flat_map(|symbols| symbols.strong.iter().chain(&symbols.others));
        let plain = names.filter(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "_.$".contains(c)));
        fs::write(&list, String::from_iter(plain.flat_map(|name| [name, "\n"])))
            .map_err(|error| format!("{}: {error}", list.display()))?;
        options = with_provides(&options, &[list])?;
    }
    found.add_run(run::lint_with_jobs(&inputs, &options, NonZero::new(compiler.jobs)));
    admit_gaps(&mut found, compiled, &options);
    Ok(found)
}

/// Says which entries were not linted as the build compiles them, and lowers the findings that this puts in doubt.
fn admit_gaps(found: &mut ProjectReport, compiled: &[CompiledEntry], options: &Options) {
    let stand_in = Gap::input(
        "the code that gcc makes",
        format!("clang {} took its place, so errors are only warnings", llvm_major()),
    );
    let (mut gaps, mut stand_ins, mut natives, mut is_incomplete) =
        (Vec::new(), FxHashSet::default(), FxHashSet::default(), false);
    for CompiledEntry { entry, product, .. } in compiled {
        let name = || paths::shown(&entry.file);
        match product {
            Product::Ir { is_stand_in: true, .. } => {
                stand_ins.insert(name());
                gaps.push((name(), &stand_in));
            }
            Product::Symbols(_, gap) => {
                natives.insert(name());
                gaps.push((name(), gap));
            }
            Product::PassedOver(gap) => gaps.push((name(), gap)),
            Product::Ir { .. } | Product::NoCode | Product::Failed(_) => {}
        }
        is_incomplete |= matches!(product, Product::PassedOver(_) | Product::Failed(_));
    }
    // The usual word on machine code advises flags, which would not help these files.
    let is_replaced =
        |finding: &Finding| finding.gap == Some(GapKind::Input) && natives.contains(&finding.input);
    for list in [&mut found.report.findings, &mut found.report.gaps] {
        list.retain(|finding| !is_replaced(finding));
    }
    for finding in &mut found.report.findings {
        if stand_ins.contains(&finding.input) {
            cast_doubt(finding, "this is what clang makes of the file; the build uses gcc");
        } else if is_incomplete && rests_on_program(finding) {
            cast_doubt(finding, "an entry that could not be compiled may change this");
        }
    }
    gaps.into_iter().for_each(|(name, gap)| found.add_gap(&name, gap, options));
}
