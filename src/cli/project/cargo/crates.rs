//! Finds the crates that a build was asked for, and the crates that go into each.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use cargo_metadata::Artifact;

use super::build::CargoBuild;
use super::record::{RustcRecord, VERSION, bitcode_beside, record_beside};
use crate::cli::project::paths;
use crate::object::{native, read_file};

pub(super) struct BuiltCrate {
    pub record: RustcRecord,
    /// Its root source file, as the user would name it.
    pub name: String,
    pub bitcode: PathBuf,
    /// The records of the libraries that it names. Procedural macros have none.
    pub dependencies: Vec<PathBuf>,
}

/// Each crate is known by the path of its record.
#[derive(Default)]
pub(super) struct CrateGraph {
    pub crates: BTreeMap<PathBuf, BuiltCrate>,
    pub roots: Vec<PathBuf>,
    /// For each root that was linked into one.
    executables: BTreeMap<PathBuf, PathBuf>,
    pub problems: Vec<String>,
}

impl CrateGraph {
    pub fn of(build: &CargoBuild, workspace: &Path) -> Self {
        let (mut graph, mut sources) = (Self::default(), BTreeMap::new());
        let runs_in_build =
            |artifact: &&Artifact| artifact.target.is_custom_build() || artifact.target.is_proc_macro();
        for artifact in build.artifacts.iter().filter(|artifact| !runs_in_build(artifact)) {
            let files = || artifact.filenames.iter().map(|file| file.as_std_path());
            let record = files().find_map(record_beside).or_else(|| files().find_map(record_of_copy));
            // Cargo copies what it was asked for out of `deps`, except for tests.
            let is_root = artifact.executable.is_some()
                || files().any(|file| !file.with_file_name("").ends_with("deps"));
            match record {
                Some(record) => {
                    graph.roots.extend(is_root.then(|| record.clone()));
                    graph
                        .executables
                        .extend(artifact.executable.clone().map(|file| (record.clone(), file.into())));
                    sources.insert(record, artifact.target.src_path.as_std_path());
                }
                None => graph.problems.push(damaged(&paths::shown(artifact.target.src_path.as_ref()))),
            }
        }
        // rustc writes the bitcode before its backend or its linker can fail.
        graph.roots.extend(build.failures.iter().filter(|record| bitcode_beside(record).is_file()).cloned());
        graph.roots.sort();
        graph.roots.dedup();

        let mut waiting = graph.roots.clone();
        while let Some(path) = waiting.pop() {
            if graph.crates.contains_key(&path) {
                continue;
            }
            let Some(record) = fs::read(&path).ok().and_then(|bytes| RustcRecord::from_bytes(&bytes)) else {
                graph.problems.push(damaged(&paths::shown(&path)));
                continue;
            };
            let in_command =
                || record.0.iter().find(|word| word.ends_with(".rs")).map(|file| workspace.join(file));
            let source = sources.get(&path).map(|source| source.to_path_buf()).or_else(in_command);
            let libraries = record.values("--extern").filter_map(|value| value.split_once('='));
            let dependencies: Vec<_> =
                libraries.filter_map(|(_, file)| record_beside(file.as_ref())).collect();
            waiting.extend_from_slice(&dependencies);
            let name = paths::shown(source.as_ref().unwrap_or(&path));
            graph.crates.insert(
                path.clone(),
                BuiltCrate { record, name, bitcode: bitcode_beside(&path), dependencies },
            );
        }
        graph.roots.retain(|root| graph.crates.contains_key(root));
        graph
    }

    /// Whether the real linker has made an executable of it that imports nothing. Then no symbol is
    /// missing, whatever a linker script supplied or `--gc-sections` dropped.
    pub fn is_self_contained(&self, root: &Path) -> bool {
        let symbols = || native::symbols(&read_file(self.executables.get(root)?).ok()?).ok();
        symbols().is_some_and(|symbols| symbols.undefined.is_empty())
    }

    /// The root and all that it depends on.
    pub fn closure<'g>(&'g self, root: &'g Path) -> Vec<&'g Path> {
        let (mut found, mut next) = (vec![root], 0);
        while let Some(&path) = found.get(next) {
            next += 1;
            for dependency in &self.crates[path].dependencies {
                if self.crates.contains_key(dependency) && !found.contains(&dependency.as_path()) {
                    found.push(dependency);
                }
            }
        }
        found
    }
}

fn damaged(name: &str) -> String {
    format!(
        "{name}: the record of its compile is missing or damaged; delete `{VERSION}` in Cargo's target folder"
    )
}

/// Cargo reports a binary only under its plain name, which is a hard link or a copy of what rustc wrote.
fn record_of_copy(file: &Path) -> Option<PathBuf> {
    let own = fs::metadata(file).ok()?;
    // Examples stay in one folder with their copies.
    let folders = [file.with_file_name("deps"), file.with_file_name("")];
    let files = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    let mut candidates: Vec<_> = files
        .filter_map(|entry| {
            Some((entry.metadata().ok().filter(|other| other.len() == own.len())?, entry.path()))
        })
        .filter(|(_, path)| path != file)
        .map(|(other, path)| (other.ino() != own.ino(), path))
        .collect();
    candidates.sort();
    let is_same = |(is_other_file, path): &&(bool, PathBuf)| {
        !is_other_file || fs::read(path).ok() == fs::read(file).ok()
    };
    candidates.iter().filter(is_same).find_map(|(_, path)| record_beside(path))
}

impl BuiltCrate {
    /// Whether rustc links it. A library's link is somebody else's.
    pub fn is_linked(&self) -> bool {
        self.record.0.iter().any(|word| word == "--test")
            || self.record.values("--crate-type").any(|kind| !["lib", "rlib"].contains(&kind))
    }

    /// Whether `compiler_builtins` is sure to join it. On bare metal no library can do without.
    pub fn gets_runtime(&self) -> bool {
        self.is_linked() || self.record.value("--target").is_some_and(|target| target.contains("-none"))
    }

    /// Whether its bitcode holds that of its dependencies too, after LTO.
    pub fn is_whole_program(&self) -> bool {
        self.is_linked() && self.record.codegen_option("lto").is_some_and(|mode| !is_off(mode))
    }

    /// Whether its bitcode is only an input of LTO, which no backend gets as it is.
    pub fn is_for_lto(&self) -> bool {
        self.record.codegen_option("linker-plugin-lto").is_some_and(|mode| !is_off(mode))
    }

    /// The command that prints the folder of its target's standard library.
    pub fn libdir_query(&self) -> Vec<String> {
        let flags = ["--target", "--sysroot"]
            .into_iter()
            .filter_map(|flag| Some(format!("{flag}={}", self.record.value(flag)?)));
        // All before the first flag: RUSTC_WORKSPACE_WRAPPER stands in front of rustc.
        let rustc = self.record.0.iter().take_while(|word| !word.starts_with('-')).cloned();
        rustc.chain(flags).chain(["--print=target-libdir".to_owned()]).collect()
    }
}

fn is_off(value: &str) -> bool {
    ["off", "no", "n", "false"].contains(&value)
}

/// Rust's own library of the functions that a backend calls.
pub(super) fn compiler_builtins(libdir_query: &[String]) -> Option<PathBuf> {
    let output = Command::new(libdir_query.first()?).args(&libdir_query[1..]).output().ok()?;
    let mut files = fs::read_dir(String::from_utf8_lossy(&output.stdout).trim_end())
        .ok()?
        .flatten()
        .map(|entry| entry.path());
    files.find(|path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("libcompiler_builtins-") && name.ends_with(".rlib")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_bytes_of_version_2_are_read() {
        let bytes =
            b"irlint-v2\0rustc\0--crate-name\0a\0-C\0extra-filename=-1f\0-Clto\0--out-dir=/t\0--externs\0";
        let record = RustcRecord::from_bytes(bytes).unwrap();
        assert_eq!(record.path(), Some("/t/a-1f.irlint".into()));
        assert_eq!((record.codegen_option("lto"), record.value("--extern")), (Some(""), None));
        assert_eq!(record.to_bytes(), bytes);
        assert_eq!(RustcRecord::from_bytes(&bytes[..bytes.len() - 1]), None);
        assert_eq!(RustcRecord::from_bytes(b"irlint-v20\0rustc\0"), None);
    }
}
