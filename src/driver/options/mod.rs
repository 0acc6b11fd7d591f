//! The options, which mean the same to the plugin and the command.
//!
//! Every source is turned into command-line words, so that one parser checks them all.

mod config;
mod exemption;
mod levels;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgMatches, Args, ColorChoice, FromArgMatches};

use crate::analysis::BuildOptions;
use crate::lints::Lint;
use crate::llvm::Triple;
use crate::model::render::Format;
use crate::model::{Finding, Level};
use crate::object::Provided;
use exemption::Exemption;
use levels::Levels;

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

/// What one source of options says.
#[derive(Args)]
struct OptionSource {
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
    pub format: Format,
    color: ColorChoice,
    levels: Levels,
    exemptions: Vec<Exemption>,
}

impl Options {
    /// Adds the options' flags to a command.
    pub fn declare(command: clap::Command) -> clap::Command {
        Levels::declare(OptionSource::augment_args(command)).args_override_self(true)
    }

    /// From the nearest `irlint.toml`, then `IRLINT_OPTS`.
    pub fn from_environment() -> Result<Self, OptionError> {
        let mut options = Self::default();
        if let Some(config) = config::find()? {
            options.apply_words(&config.path.display().to_string(), config.words)?;
            options.exemptions = config.exemptions;
        }
        if let Some(line) = std::env::var_os("IRLINT_OPTS").filter(|line| !line.is_empty()) {
            use std::os::unix::ffi::OsStringExt;
            let words = shlex::bytes::split(line.as_encoded_bytes())
                .ok_or_else(|| OptionError::new("IRLINT_OPTS", "a quote is not closed"))?;
            options.apply_words("IRLINT_OPTS", words.into_iter().map(OsString::from_vec))?;
        }
        Ok(options)
    }

    /// As [`Self::from_environment`], then from the command line.
    pub fn of_command(matches: &ArgMatches) -> Result<Self, OptionError> {
        let mut options = Self::from_environment()?;
        options.apply(matches);
        Ok(options)
    }

    /// Those that hold for one file, which has these names.
    pub fn for_file(&self, _names: &[&str]) -> Self {
        self.clone()
    }

    /// Applies the parameters of a pass, as in `freestanding;warn=libcall-idiom`.
    pub fn apply_parameters(&mut self, parameters: &str) -> Result<(), OptionError> {
        let words =
            parameters.split(';').filter(|word| !word.is_empty()).map(|word| format!("--{word}").into());
        self.apply_words(&format!("irlint<{parameters}>"), words)
    }

    fn apply_words(
        &mut self,
        place: &str,
        words: impl IntoIterator<Item = OsString>,
    ) -> Result<(), OptionError> {
        let parser = Self::declare(clap::Command::new("irlint")).no_binary_name(true).disable_help_flag(true);
        let matches = parser.try_get_matches_from(words).map_err(|error| {
            let text = error.to_string();
            let lines = text.lines().map(str::trim).take_while(|line| !line.starts_with("Usage:"));
            let problem = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("; ");
            OptionError::new(place, problem.trim_start_matches("error: "))
        })?;
        self.apply(&matches);
        Ok(())
    }

    /// Lists grow; anything else that `matches` gives replaces the earlier value.
    pub fn apply(&mut self, matches: &ArgMatches) {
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
        self.format = given.format.unwrap_or(self.format);
        self.color = given.color.unwrap_or(self.color);
        self.build.is_wrapped |= given.wrapped.is_some();
        self.levels.apply(matches);
    }

    pub fn level(&self, lint: &Lint) -> Level {
        self.levels.of(lint)
    }

    /// Turns off every other lint that `all` selects.
    pub fn only(&self, lints: &[&str]) -> Self {
        Self { levels: self.levels.only(lints), ..self.clone() }
    }

    pub(super) fn with_warnings<'l>(&self, lints: impl Iterator<Item = &'l Lint>) -> Self {
        let levels =
            lints.fold(self.levels.clone(), |levels, lint| levels.with(lint.info.name, Level::Warning));
        Self { levels, ..self.clone() }
    }

    pub(super) fn exempts(&self, finding: &Finding) -> bool {
        self.exemptions.iter().any(|exemption| exemption.covers(finding))
    }

    /// Reads the `--provides` files, once all sources of options are in.
    pub fn read_provides(&mut self) -> Result<(), String> {
        self.build.provided = Provided::read(&self.provides)?;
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
