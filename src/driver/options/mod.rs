//! The options, which mean the same to the plugin and the command.
//!
//! Every source is turned into command-line words, so that one table of flags serves them all.

mod ban;
mod command_line;
mod config;
mod exemption;
mod flags;
mod levels;
mod overrides;
mod search;
mod sources;
mod words;

use std::path::{Path, PathBuf};

use anstream::ColorChoice;

use crate::analysis::BuildOptions;
use crate::lints::Lint;
use crate::model::render::Format;
use crate::model::{FileNames, Finding, Level, list_some};
use crate::object::Provided;
use exemption::Exemption;
use levels::Levels;
use overrides::Override;
pub use search::find_config;
use sources::OptionSources;

#[derive(Debug, thiserror::Error)]
#[error("{place}: {problem}")]
pub struct OptionError {
    place: String,
    problem: String,
}

impl OptionError {
    fn new(place: impl std::fmt::Display, problem: impl std::fmt::Display) -> Self {
        Self { place: place.to_string(), problem: problem.to_string() }
    }
}

#[derive(Clone, Default)]
pub struct Options {
    pub each: bool,
    pub pipeline: Option<String>,
    pub pass_plugins: Vec<PathBuf>,
    pub build: BuildOptions,
    provides: Vec<PathBuf>,
    pub watch_only: bool,
    pub reproducer: Option<PathBuf>,
    pub(super) baseline: Option<PathBuf>,
    pub update_baseline: bool,
    pub format: Format,
    pub color: ColorChoice,
    levels: Levels,
    sources: OptionSources,
}

impl Options {
    /// Those that hold for one file. The first name is the input's, and the others come from inside it.
    pub fn for_file(&self, names: &[&str]) -> Self {
        let mut options = self.clone();
        let file = if self.has_overrides() { FileNames::of_input(names) } else { FileNames::default() };
        let mut has_own_provides = false;
        for settings in self.overrides_of(&file) {
            options.build.freestanding = settings.freestanding.unwrap_or(options.build.freestanding);
            options.build.confirm = settings.confirm.unwrap_or(options.build.confirm);
            if let Some(provides) = &settings.provides {
                has_own_provides = true;
                options.provides.clone_from(provides);
                options.build.provided = settings.provided.get().cloned().unwrap_or_default();
            }
        }
        // The real link will tell what is missing.
        if options.build.is_wrapped && options.build.is_one_module && !has_own_provides {
            options.build.freestanding = false;
            options.provides.clear();
        }
        options
    }

    /// For the checks of a whole program. Each module's facts say whether it may lack a symbol.
    pub(super) fn of_program(&self) -> BuildOptions {
        let has_freestanding_part = !self.build.is_one_module
            && self.overrides().iter().any(|settings| settings.freestanding == Some(true));
        BuildOptions { freestanding: self.build.freestanding || has_freestanding_part, ..self.build.clone() }
    }

    /// The configuration's file, if it says something that no flag can.
    pub fn needed_config(&self) -> Option<&Path> {
        let config = self.sources.config.as_ref()?;
        (!config.bans.is_empty() || !config.overrides.is_empty()).then_some(&config.path)
    }

    fn overrides(&self) -> &[Override] {
        self.sources.config.as_ref().map_or(&[], |config| &config.overrides)
    }

    pub(super) fn has_overrides(&self) -> bool {
        !self.overrides().is_empty()
    }

    fn overrides_of(&self, file: &FileNames) -> impl Iterator<Item = &Override> {
        self.overrides().iter().filter(|settings| settings.matches(file))
    }

    /// Lets the overrides note that there is such a file.
    pub(super) fn see_file(&self, file: &FileNames) {
        self.overrides_of(file).for_each(drop);
    }

    /// The highest that it has in any part of the tree.
    pub fn level(&self, lint: &Lint) -> Level {
        if !self.has_overrides() {
            return self.levels.of(lint);
        }
        let mut levels = self.levels.clone();
        let mut highest = levels.of(lint);
        // Each override alone, and on top of those before it.
        for settings in self.overrides() {
            let mut alone = self.levels.clone();
            [&mut alone, &mut levels].into_iter().for_each(|levels| settings.apply_levels(levels));
            highest = highest.max(alone.of(lint)).max(levels.of(lint));
        }
        highest
    }

    pub(super) fn level_in(&self, file: &FileNames, lint: &Lint) -> Level {
        let mut levels = self.levels.clone();
        self.overrides_of(file).for_each(|settings| settings.apply_levels(&mut levels));
        levels.of(lint)
    }

    /// Turns off every other lint that `all` selects.
    pub fn only(&self, lints: &[&str]) -> Self {
        Self { levels: self.levels.only(lints), ..self.clone() }
    }

    pub(super) fn with_warnings<'l>(&self, lints: impl Iterator<Item = &'l Lint>) -> Self {
        let mut options = self.clone();
        lints.for_each(|lint| options.levels.set(lint.info.name, Level::Warning));
        options
    }

    pub fn exempts(&self, finding: &Finding) -> bool {
        let exemptions = self.sources.config.iter().flat_map(|config| &config.exemptions);
        // Each one notes that it has matched.
        exemptions.filter(|exemption| exemption.covers(finding)).count() > 0
    }

    /// Reads the `--provides` files, once all sources of options are in.
    pub fn read_provides(&mut self) -> Result<(), String> {
        self.build.provided = Provided::read(&self.provides)?;
        // A host knows its file by now, and needs no other's.
        for settings in self.overrides().iter().filter(|_| !self.build.is_one_module) {
            let provided = Provided::read(settings.provides.as_deref().unwrap_or_default())?;
            settings.provided.get_or_init(|| provided);
        }
        Ok(())
    }

    /// A line for each kind of table in the configuration that has matched nothing so far.
    pub fn unmatched(&self) -> Vec<String> {
        let Some(config) = &self.sources.config else { return Vec::new() };
        let exemptions = config.exemptions.iter().filter(|exemption| !exemption.has_matched.get());
        let overrides = config.overrides.iter().filter(|settings| !settings.has_matched.get());
        let paths = overrides.flat_map(|settings| &settings.paths);
        let lists = [
            ("no finding matches [[exempt]]", list_some(exemptions.map(Exemption::describe))),
            ("no input matches [[override]]", list_some(paths.map(|path| format!("`{}`", path.text)))),
        ];
        let lists = lists.into_iter().filter(|(_, list)| !list.is_empty());
        lists.map(|(what, list)| format!("{}: {what} {list}", config.path.display())).collect()
    }
}
