//! The options, which mean the same to the plugin and the command.
//!
//! Every source is turned into command-line words, so that one parser checks them all.

mod ban;
mod config;
mod exemption;
mod levels;
mod overrides;
mod search;
mod sources;

use std::path::{Path, PathBuf};

use clap::{ArgMatches, Args, ColorChoice, FromArgMatches};

use crate::analysis::BuildOptions;
use crate::lints::Lint;
use crate::llvm::Triple;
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

// What one source of options says. Clap would take a doc comment for the command's description.
#[derive(Args)]
struct OptionSource {
    /// This irlint.toml, instead of the nearest
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The text of the file that --config names, which then need not exist
    #[arg(long, hide = true, allow_hyphen_values = true)]
    config_text: Option<String>,
    /// The files are unrelated, not one program
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    each: Option<bool>,
    /// Run this default pipeline first, and blame the pass at fault
    #[arg(short = 'O', long, value_name = "LEVEL", value_parser = ["0", "1", "2", "3", "s", "z"], conflicts_with = "passes")]
    opt_level: Option<String>,
    /// Run this pipeline first, and blame the pass at fault
    #[arg(long, value_name = "PIPELINE")]
    passes: Option<String>,
    /// A pass plugin for the pipeline, as for opt
    #[arg(long, value_name = "FILE")]
    load_pass_plugin: Vec<PathBuf>,
    /// The target triple, in place of the module's own
    #[arg(long, value_name = "TRIPLE")]
    mtriple: Option<String>,
    /// The processor for functions that name none
    #[arg(long, value_name = "CPU")]
    mcpu: Option<String>,
    /// Target features to add or remove, as in +avx2,-sse4a
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,
    /// Only the inputs and --provides supply library symbols
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    freestanding: Option<bool>,
    /// What the link will supply: objects, libraries, linker scripts, lists of names, folders or globs
    #[arg(long, value_name = "FILE")]
    provides: Vec<PathBuf>,
    /// Also run the real backend, in a child process
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    confirm: Option<bool>,
    /// Report only what passes are seen to do, in any pipeline, and forecast nothing
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", hide_possible_values = true)]
    watch_only: Option<bool>,
    /// Write a small lit test for each finding into this folder
    #[arg(long, value_name = "DIR")]
    reproducer: Option<PathBuf>,
    /// Report only the findings that this file lacks
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// Write the findings to the baseline, and do not report them
    #[arg(long)]
    update_baseline: bool,
    /// How to print findings [default: text]
    #[arg(long)]
    format: Option<Format>,
    /// When to use colour [default: auto]
    #[arg(long, value_name = "WHEN")]
    color: Option<ColorChoice>,
    /// From `--wrap`. The value only makes caches tell one set of options from another
    #[arg(long, hide = true)]
    wrapped: Option<String>,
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
    pub(super) update_baseline: bool,
    pub format: Format,
    color: ColorChoice,
    levels: Levels,
    sources: OptionSources,
}

impl Options {
    /// Adds the options' flags to a command.
    pub fn declare(command: clap::Command) -> clap::Command {
        Levels::declare(OptionSource::augment_args(command)).args_override_self(true)
    }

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

    /// Lists grow; anything else that `matches` gives replaces the earlier value.
    fn apply(&mut self, matches: &ArgMatches) {
        let given = OptionSource::from_arg_matches(matches).expect("the command has the flags of `declare`");
        let pipeline = given.passes.or(given.opt_level.map(|level| format!("default<O{level}>")));
        self.each = given.each.unwrap_or(self.each);
        self.pipeline = pipeline.or(self.pipeline.take());
        self.pass_plugins.extend(given.load_pass_plugin);
        self.build.triple = given.mtriple.as_deref().map(Triple::normalise).or(self.build.triple.take());
        self.build.cpu = given.mcpu.unwrap_or(std::mem::take(&mut self.build.cpu));
        for features in given.mattr {
            self.build.features =
                [self.build.features.as_str(), &features].join(",").trim_start_matches(',').to_owned();
        }
        self.build.freestanding = given.freestanding.unwrap_or(self.build.freestanding);
        self.provides.extend(given.provides);

        self.build.confirm = given.confirm.unwrap_or(self.build.confirm);
        self.watch_only = given.watch_only.unwrap_or(self.watch_only);
        self.reproducer = given.reproducer.or(self.reproducer.take());
        self.baseline = given.baseline.or(self.baseline.take());
        self.update_baseline |= given.update_baseline;
        self.format = given.format.unwrap_or(self.format);
        self.color = given.color.unwrap_or(self.color);
        self.build.is_wrapped |= given.wrapped.is_some();
        self.levels.apply(matches);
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

    pub fn color_choice(&self) -> anstream::ColorChoice {
        match self.color {
            ColorChoice::Auto => anstream::ColorChoice::Auto,
            ColorChoice::Always => anstream::ColorChoice::Always,
            ColorChoice::Never => anstream::ColorChoice::Never,
        }
    }
}

impl Options {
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
