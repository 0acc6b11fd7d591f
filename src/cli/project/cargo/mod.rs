//! `cargo irlint`: builds a workspace, and lints the bitcode of what it was asked to build.

mod build;
mod compilers;
mod crates;
mod libraries;
mod native;
mod note;
mod programs;
mod record;
mod user_line;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::{ProjectReport, near_sources, paths, with_provides};
use crate::cli;
use crate::cli::answer::Answer;
use crate::driver::Options;
use crate::model::Gap;
use build::CargoBuild;
use crates::{CrateGraph, compiler_builtins};
use programs::CargoPrograms;

pub(super) fn lint(words: &[OsString]) -> Result<Answer, String> {
    let (for_cargo, own) = split(words);
    let parser = Options::declare(clap::Command::new("cargo irlint")).no_binary_name(true);
    let options = cli::options(&parser.get_matches_from(own))?;
    if options.watch_only && options.pipeline.is_none() {
        return Err("--watch-only: there is nothing to watch, since rustc runs the passes".to_owned());
    }
    build::check_rustc()?;
    let workspace = build::workspace(&for_cargo)?;
    let manifest = workspace.workspace_root.join("Cargo.toml");
    let packages = workspace.root_package().map(|package| package.manifest_path.as_std_path());
    let options =
        near_sources(options, &Vec::from_iter(packages.into_iter().chain([manifest.as_std_path()])))?;

    let build = build::run(for_cargo, &workspace)?;
    let graph = CrateGraph::of(&build, workspace.workspace_root.as_ref());
    let mut found = ProjectReport { problems: graph.problems.clone(), ..ProjectReport::default() };
    // What the link supplies is an option of a whole run, and it differs between targets.
    let mut runs: BTreeMap<_, Vec<&Path>> = BTreeMap::new();
    for root in roots_of_programs(&graph) {
        let built = &graph.crates[root];
        let is_proven = options.build.freestanding && graph.is_self_contained(root);
        runs.entry((built.gets_runtime().then(|| built.libdir_query()), is_proven)).or_default().push(root);
    }
    for ((query, is_proven), roots) in runs {
        let mut supplies = Vec::from_iter(query.as_deref().and_then(compiler_builtins));
        supplies.extend(native_libraries(&build).into_iter().filter(|_| options.build.freestanding));
        let mut options = with_provides(&options, &supplies)?;
        options.build.freestanding &= !is_proven;
        let workspace = workspace.workspace_root.as_ref();
        CargoPrograms { build: &build, graph: &graph, workspace, roots: &roots }.lint(&options, &mut found);
    }

    let name = paths::shown(manifest.as_ref());
    if !build.has_succeeded && found.report.has_error() {
        found.add_gap(&name, &Gap::input("the rest of the build", "`cargo build` failed"), &options);
    } else if !build.has_succeeded {
        found.problems.push(format!("{name}: `cargo build` failed, so not all crates were linted"));
    } else if graph.roots.is_empty() && found.problems.is_empty() {
        found.problems.push(format!("{name}: nothing to lint: it builds only code that runs during a build"));
    }
    found.into_answer(&options)
}

/// Cargo's words, and irlint's. A flag that both have is Cargo's, unless it follows `--`.
fn split(words: &[OsString]) -> (Vec<OsString>, Vec<OsString>) {
    let mut own_flags = Options::declare(clap::Command::new("irlint")).disable_help_flag(true);
    own_flags.build();
    let (mut for_cargo, mut own, mut words) = (Vec::new(), Vec::new(), words.iter().cloned());
    while let Some(word) = words.next().filter(|word| word != "--") {
        let text = word.to_string_lossy().into_owned();
        let (name, has_value) = match text.strip_prefix("--") {
            Some(long) => long.split_once('=').map_or((long, false), |(name, _)| (name, true)),
            None => {
                (text.strip_prefix('-').and_then(|short| short.get(..1)).unwrap_or_default(), text.len() > 2)
            }
        };
        let is_named = |flag: &&clap::Arg| {
            flag.get_long() == Some(name) || flag.get_short().is_some_and(|short| short.to_string() == name)
        };
        let Some(flag) = own_flags.get_arguments().find(is_named).filter(|_| name != "config") else {
            for_cargo.push(word);
            continue;
        };
        let takes_next = !has_value && flag.get_action().takes_values() && !flag.is_require_equals_set();
        let whole = Vec::from_iter([word].into_iter().chain(takes_next.then(|| words.next()).flatten()));
        if name == "color" {
            for_cargo.extend_from_slice(&whole);
        }
        own.extend(whole);
    }
    own.extend(words);
    (for_cargo, own)
}

/// A library that goes into another root is linted as a part of that.
fn roots_of_programs(graph: &CrateGraph) -> Vec<&Path> {
    let parts: BTreeSet<_> =
        graph.roots.iter().flat_map(|root| graph.closure(root).into_iter().skip(1)).collect();
    let roots = graph.roots.iter().map(PathBuf::as_path);
    roots.filter(|root| graph.crates[*root].is_linked() || !parts.contains(root)).collect()
}

/// The libraries that build scripts have added to the link, such as the C code of a `-sys` crate.
fn native_libraries(build: &CargoBuild) -> BTreeSet<PathBuf> {
    let without_kind = |value: &str| value.split_once('=').map_or(value, |(_, rest)| rest).to_owned();
    let mut files = BTreeSet::new();
    for script in &build.scripts {
        for folder in script.linked_paths.iter().map(|path| PathBuf::from(without_kind(path.as_str()))) {
            for name in script.linked_libs.iter().map(|name| without_kind(name.as_str())) {
                files.extend(
                    [format!("lib{name}.a"), format!("lib{name}.so"), name].map(|file| folder.join(file)),
                );
            }
        }
    }
    files.retain(|file| file.is_file());
    files
}
