//! The places that options come from, and which of them wins.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use clap::ArgMatches;

use super::config::Config;
use super::search::find_config;
use super::{OptionError, Options};

/// All sources of some options, kept so that a configuration that is found later can go below the rest.
#[derive(Clone, Default)]
pub(super) struct OptionSources {
    pub config: Option<Rc<Config>>,
    /// Each wins over those before it, and over the configuration.
    flags: Vec<Rc<ArgMatches>>,
}

impl OptionSources {
    fn last<T: Clone + Send + Sync + 'static>(&self, flag: &str) -> Option<&T> {
        self.flags.iter().rev().find_map(|matches| matches.get_one(flag))
    }

    /// `--wrap` has done the search already, and names the file if there is one.
    fn is_wrapped(&self) -> bool {
        self.last::<String>("wrapped").is_some()
    }

    fn load_config(&mut self, sources: &[&Path]) -> Result<(), OptionError> {
        let config = match self.last::<PathBuf>("config") {
            Some(path) => Some(Config::read(path, self.text_of_config())?),
            None if self.is_wrapped() => None,
            None => {
                let found = find_config(&std::env::current_dir().unwrap_or_default(), sources);
                found.map(|path| Config::read(&path, None)).transpose()?
            }
        };
        self.config = config.map(Rc::new);
        Ok(())
    }

    /// A text does not stand for a file that a later source names.
    fn text_of_config(&self) -> Option<&str> {
        let names_file = |matches: &Rc<ArgMatches>| matches.contains_id("config");
        let since_named = &self.flags[self.flags.iter().rposition(names_file)?..];
        since_named
            .iter()
            .rev()
            .find_map(|matches| matches.get_one::<String>("config_text"))
            .map(|text| &**text)
    }

    fn add_environment(&mut self) -> Result<(), OptionError> {
        if let Some(line) = std::env::var_os("IRLINT_OPTS").filter(|line| !line.is_empty()) {
            self.flags.insert(0, Rc::new(parse_line("IRLINT_OPTS", line.as_encoded_bytes())?));
        }
        Ok(())
    }

    fn into_options(self) -> Options {
        let mut options = Options::default();
        if let Some(config) = &self.config {
            options.apply(&config.settings);
            options.build.bans = config.bans.clone();
            options.levels.mark_as_configured();
        }
        self.flags.iter().for_each(|matches| options.apply(matches));
        Options { sources: self, ..options }
    }
}

impl Options {
    /// From `irlint.toml`, then `IRLINT_OPTS`, then these values of a host's `-irlint=`.
    pub fn of_host(lines: &[Vec<u8>]) -> Result<Self, OptionError> {
        let flags = lines.iter().map(|line| parse_line("-irlint", line).map(Rc::new));
        let mut sources = OptionSources { config: None, flags: flags.collect::<Result<_, _>>()? };
        // Caches do not see the environment, so `--wrap` passes it on in the flag.
        if !sources.is_wrapped() {
            sources.add_environment()?;
        }
        sources.load_config(&[])?;
        Ok(sources.into_options())
    }

    /// From `irlint.toml`, then `IRLINT_OPTS`, then the command line.
    pub fn of_command(matches: &ArgMatches) -> Result<Self, OptionError> {
        let mut sources = OptionSources { config: None, flags: vec![Rc::new(matches.clone())] };
        sources.add_environment()?;
        sources.load_config(&[])?;
        Ok(sources.into_options())
    }

    /// With the `irlint.toml` above these source files, if there is no other. Of what was set in
    /// these options by hand, only what tells of the host is kept, and `--provides` is unread.
    pub fn near_sources(&self, files: &[&Path]) -> Result<Option<Self>, OptionError> {
        if self.sources.config.is_some() {
            return Ok(None);
        }
        let mut sources = self.sources.clone();
        sources.load_config(files)?;
        Ok(sources.config.is_some().then(|| self.rebuilt(sources)))
    }

    /// With the parameters of a pass, as in `freestanding;warn=libcall-idiom`.
    pub fn with_parameters(&self, parameters: &str) -> Result<Self, OptionError> {
        let words =
            parameters.split(';').filter(|word| !word.is_empty()).map(|word| format!("--{word}").into());
        let matches = Rc::new(parse_words(&format!("irlint<{parameters}>"), words)?);
        let mut sources = self.sources.clone();
        sources.flags.push(matches.clone());
        if matches.contains_id("config") {
            sources.load_config(&[])?;
        }
        Ok(self.rebuilt(sources))
    }

    fn rebuilt(&self, sources: OptionSources) -> Self {
        let mut options = sources.into_options();
        options.build.is_one_module = self.build.is_one_module;
        options.build.is_in_lld = self.build.is_in_lld;
        options.build.is_wrapped |= self.build.is_wrapped;
        options
    }
}

fn parse_line(place: &str, line: &[u8]) -> Result<ArgMatches, OptionError> {
    let words = shlex::bytes::split(line).ok_or_else(|| OptionError::new(place, "a quote is not closed"))?;
    parse_words(place, words.into_iter().map(OsString::from_vec))
}

pub(super) fn parse_words(
    place: &str,
    words: impl IntoIterator<Item = OsString>,
) -> Result<ArgMatches, OptionError> {
    let parser = Options::declare(clap::Command::new("irlint")).no_binary_name(true).disable_help_flag(true);
    parser.try_get_matches_from(words).map_err(|error| {
        let text = error.to_string();
        let lines = text.lines().map(str::trim).take_while(|line| !line.starts_with("Usage:"));
        let problem = lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("; ");
        OptionError::new(place, problem.trim_start_matches("error: "))
    })
}
