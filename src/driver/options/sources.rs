//! The places that options come from, and which of them wins.

use std::path::Path;
use std::rc::Rc;

use super::config::Config;
use super::flags::{FLAGS, Setting};
use super::search::{find_config, find_config_of_sources};
use super::words::{parse_line, parse_words};
use super::{OptionError, Options, command_line};

/// All sources of some options, kept so that a configuration that is found later can go below the rest.
#[derive(Clone, Default)]
pub(super) struct OptionSources {
    pub config: Option<Rc<Config>>,
    /// Each wins over those before it, and over the configuration.
    flags: Rc<Vec<Setting>>,
}

impl OptionSources {
    fn last(&self, flag: &str) -> Option<&Setting> {
        self.flags.iter().rfind(|setting| setting.is(flag))
    }

    /// `--wrap` has done the search already, and names the file if there is one.
    fn is_wrapped(&self) -> bool {
        self.last("wrapped").is_some()
    }

    fn load_config(&mut self) -> Result<(), OptionError> {
        let config = match self.last("config") {
            Some(named) => Some(Config::read(&named.path(), self.text_of_config())?),
            None if self.is_wrapped() => None,
            None => {
                let found = find_config::<&Path>(&std::env::current_dir().unwrap_or_default(), &[]);
                found.map(|path| Config::read(&path, None)).transpose()?
            }
        };
        self.config = config.map(Rc::new);
        Ok(())
    }

    /// A text stands for the file that was named before it, and not for one that is named later.
    fn text_of_config(&self) -> Option<&str> {
        let mut since_named = self.flags.iter().rev().take_while(|setting| !setting.is("config"));
        since_named.find(|setting| setting.is("config-text")).map(Setting::text)
    }

    fn add_environment(&mut self) -> Result<(), OptionError> {
        if let Some(line) = std::env::var_os("IRLINT_OPTS").filter(|line| !line.is_empty()) {
            Rc::make_mut(&mut self.flags).splice(..0, parse_line("IRLINT_OPTS", line.as_encoded_bytes())?);
        }
        Ok(())
    }

    fn into_options(self) -> Options {
        let mut options = Options::default();
        if let Some(config) = &self.config {
            config.settings.iter().for_each(|setting| setting.apply(&mut options));
            options.build.bans = config.bans.clone();
            options.levels.mark_as_configured();
        }
        self.flags.iter().for_each(|setting| setting.apply(&mut options));
        Options { sources: self, ..options }
    }
}

impl Options {
    /// From `irlint.toml`, then `IRLINT_OPTS`, then these values of a host's `-irlint=`.
    pub fn of_host(lines: &[Vec<u8>]) -> Result<Self, OptionError> {
        let flags: Vec<_> = lines.iter().map(|line| parse_line("-irlint", line)).collect::<Result<_, _>>()?;
        let mut sources = OptionSources { config: None, flags: flags.concat().into() };
        // Caches do not see the environment, so `--wrap` passes it on in the flag.
        if !sources.is_wrapped() {
            sources.add_environment()?;
        }
        sources.load_config()?;
        Ok(sources.into_options())
    }

    /// From `irlint.toml`, then `IRLINT_OPTS`, then the command line.
    pub fn of_command(matches: &clap::ArgMatches) -> Result<Self, OptionError> {
        let mut sources =
            OptionSources { config: None, flags: command_line::settings(FLAGS, matches).into() };
        sources.add_environment()?;
        sources.load_config()?;
        Ok(sources.into_options())
    }

    /// With the `irlint.toml` above these source files, if there is no other. Of what was set in
    /// these options by hand, only what tells of the host is kept, and `--provides` is unread.
    pub fn near_sources(&self, files: &[&Path]) -> Result<Option<Self>, OptionError> {
        if self.sources.config.is_some() || self.sources.is_wrapped() {
            return Ok(None);
        }
        let Some(path) = find_config_of_sources(&std::env::current_dir().unwrap_or_default(), files) else {
            return Ok(None);
        };
        let config = Some(Rc::new(Config::read(&path, None)?));
        Ok(Some(self.rebuilt(OptionSources { config, ..self.sources.clone() })))
    }

    /// With the parameters of a pass, as in `freestanding;warn=libcall-idiom`.
    pub fn with_parameters(&self, parameters: &str) -> Result<Self, OptionError> {
        let words =
            parameters.split(';').filter(|word| !word.is_empty()).map(|word| format!("--{word}").into());
        let given = parse_words(&format!("irlint<{parameters}>"), words)?;
        let mut sources = self.sources.clone();
        Rc::make_mut(&mut sources.flags).extend_from_slice(&given);
        if given.iter().any(|setting| setting.is("config")) {
            sources.load_config()?;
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
