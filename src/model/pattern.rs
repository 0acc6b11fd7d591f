//! The patterns of `irlint.toml`, in which `*` matches any text and `?` one character.

use std::path::{Component, Path, PathBuf};

use wildmatch::WildMatch;

use super::rust_path;

/// A pattern for files, which starts at some folder. One that matches a folder matches all below it.
#[derive(Clone)]
pub struct PathPattern {
    /// As the user wrote it.
    pub text: String,
    folder: PathBuf,
    /// From the folder as it was named, and from its real path.
    globs: Vec<WildMatch>,
}

impl PathPattern {
    /// The folder must be absolute.
    pub fn new(folder: &Path, text: &str) -> Self {
        let glob = |folder: &Path| WildMatch::new(&tidy(&folder.join(text)).to_string_lossy());
        let real = folder.canonicalize().ok().filter(|real| real != folder);
        let globs = [glob(folder)].into_iter().chain(real.as_deref().map(glob)).collect();
        Self { text: text.to_owned(), folder: folder.to_owned(), globs }
    }

    pub fn matches(&self, file: &FileNames) -> bool {
        file.0.iter().any(|path| {
            let path = tidy(&self.folder.join(path));
            path.ancestors().any(|path| self.globs.iter().any(|glob| glob.matches(&path.to_string_lossy())))
        })
    }
}

/// The paths by which some code is known. A path is relative only if its file was not found.
#[derive(Clone, Default)]
pub struct FileNames(Vec<PathBuf>);

impl FileNames {
    /// The first name is an input. The others come from inside it, such as the name of its source.
    pub fn of_input(names: &[&str]) -> Self {
        let Some((input, others)) = names.split_first() else { return Self::default() };
        let working_folder = std::env::current_dir().unwrap_or_default();
        let mut all = Self::default();
        all.add(Path::new(input), [working_folder.as_path()]);
        // A module does not say where it was compiled, but that is nearly always a folder above it.
        let path = working_folder.join(input);
        for name in others.iter().filter(|name| !name.is_empty() && *name != input) {
            all.add(Path::new(name), path.ancestors().skip(1).chain([working_folder.as_path()]));
        }
        all
    }

    pub fn with(mut self, path: &Path) -> Self {
        self.add(path, std::env::current_dir().as_deref());
        self
    }

    fn add<'f>(&mut self, name: &Path, folders: impl IntoIterator<Item = &'f Path>) {
        let found = folders.into_iter().map(|folder| folder.join(name)).find(|path| path.exists());
        self.0.extend(found.as_ref().and_then(|path| path.canonicalize().ok()));
        self.0.push(found.unwrap_or_else(|| name.to_owned()));
    }
}

/// Without `.` and `..`. The file need not exist.
fn tidy(path: &Path) -> PathBuf {
    let mut result = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => _ = result.pop(),
            other => result.push(other),
        }
    }
    result
}

/// Whether the pattern matches a symbol's name, mangled or demangled.
pub fn matches_name(pattern: &str, name: &str, demangle: fn(&str) -> String) -> bool {
    let pattern = WildMatch::new(pattern);
    pattern.matches(name)
        || pattern.matches(&demangle(name))
        || rust_path(name).is_some_and(|path| pattern.matches(&path))
}
