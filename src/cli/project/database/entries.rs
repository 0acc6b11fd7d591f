//! Reads `compile_commands.json`.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use serde::Deserialize;

use crate::cli::project::paths;
use crate::cli::wrap::WrappedWords;
use crate::object::{display_name, read_file};

#[derive(Deserialize, PartialEq, Eq, Hash, Clone)]
pub struct DatabaseEntry {
    pub directory: PathBuf,
    /// Absolute, once the entry has been read.
    pub file: PathBuf,
    arguments: Option<Vec<String>>,
    command: Option<String>,
}

/// `path` is the file, or its folder. An entry that is repeated counts once.
pub(super) fn read(path: &Path) -> Result<Vec<DatabaseEntry>, String> {
    let path = if path.is_dir() { path.join("compile_commands.json") } else { path.to_owned() };
    let name = display_name(&path);
    let content = read_file(&path).map_err(|error| {
        format!(
            "{name}: {error}; CMake writes a compilation database with -DCMAKE_EXPORT_COMPILE_COMMANDS=ON, \
             and `bear -- make` records one"
        )
    })?;
    let mut entries: Vec<DatabaseEntry> = serde_json::from_str(&encoding_rs::UTF_8.decode(&content).0)
        .map_err(|error| format!("{name}: not a compilation database: {error}"))?;
    let mut seen = FxHashSet::default();
    entries.retain(|entry| seen.insert(entry.clone()));
    for entry in &mut entries {
        entry.directory = paths::resolved(&path).with_file_name("").join(&entry.directory);
        entry.file = paths::resolved(&entry.directory.join(&entry.file));
    }
    if entries.is_empty() { Err(format!("{name}: nothing to lint: it has no entries")) } else { Ok(entries) }
}

impl DatabaseEntry {
    pub fn new(directory: PathBuf, file: PathBuf, arguments: Vec<String>) -> Self {
        Self { directory, file, arguments: Some(arguments), command: None }
    }

    /// The words of its command, with those of its response files in their place.
    pub fn words(&self) -> Result<Vec<String>, String> {
        let words = match (&self.arguments, &self.command) {
            (Some(arguments), _) => arguments.clone(),
            (None, Some(command)) => shlex::split(command).ok_or("a quote in its command is not closed")?,
            (None, None) => return Err("its entry has neither `arguments` nor `command`".to_owned()),
        };
        let expanded =
            WrappedWords::new(&Vec::from_iter(words.into_iter().map(Into::into)), &self.directory)?;
        Ok(expanded.0.iter().map(|word| word.to_string_lossy().into_owned()).collect())
    }
}
