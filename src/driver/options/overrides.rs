//! An `[[override]]` table of `irlint.toml`: settings for a part of the tree.

use std::cell::{Cell, OnceCell};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::levels::Levels;
use crate::model::{FileNames, Level, PathPattern};
use crate::object::Provided;

/// A list, which may be written as its only element.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub(super) enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl OneOrMore {
    pub fn into_list(self) -> Vec<String> {
        match self {
            Self::One(text) => vec![text],
            Self::More(list) => list,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OverrideTable {
    path: OneOrMore,
    freestanding: Option<bool>,
    provides: Option<OneOrMore>,
    confirm: Option<bool>,
    allow: Option<OneOrMore>,
    warn: Option<OneOrMore>,
    deny: Option<OneOrMore>,
}

pub(super) struct Override {
    pub paths: Vec<PathPattern>,
    pub freestanding: Option<bool>,
    pub provides: Option<Vec<PathBuf>>,
    /// What `provides` supplies, once the command has read it.
    pub provided: OnceCell<Provided>,
    pub confirm: Option<bool>,
    levels: Vec<(Level, Vec<String>)>,
    pub has_matched: Cell<bool>,
}

impl Override {
    pub fn new(table: OverrideTable, folder: &Path) -> Result<Self, String> {
        let lists = [(Level::Allow, table.allow), (Level::Warning, table.warn), (Level::Error, table.deny)];
        let levels: Vec<_> =
            lists.into_iter().filter_map(|(level, list)| Some((level, list?.into_list()))).collect();
        levels.iter().flat_map(|(_, list)| list).try_for_each(|name| super::levels::check_selector(name))?;
        let in_folder = |list: OneOrMore| list.into_list().iter().map(|name| folder.join(name)).collect();
        Ok(Self {
            paths: table.path.into_list().iter().map(|text| PathPattern::new(folder, text)).collect(),
            freestanding: table.freestanding,
            provides: table.provides.map(in_folder),
            provided: OnceCell::new(),
            confirm: table.confirm,
            levels,
            has_matched: Cell::new(false),
        })
    }

    pub fn matches(&self, file: &FileNames) -> bool {
        let matches = self.paths.iter().any(|pattern| pattern.matches(file));
        self.has_matched.set(self.has_matched.get() || matches);
        matches
    }

    pub fn apply_levels(&self, levels: &mut Levels) {
        levels.replace_lists(&self.levels);
    }
}
