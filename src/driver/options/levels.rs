//! `-A`, `-W` and `-D`: the last one that selects a lint sets its level.

use clap::{Arg, ArgAction, ArgMatches};

use crate::lints::{self, Lint};
use crate::model::{Level, selects};

const FLAGS: [(&str, char, Level, &str); 3] = [
    ("allow", 'A', Level::Allow, "Turn off a lint, a family, or `all`"),
    ("warn", 'W', Level::Warning, "Report a lint, a family, or `all` as a warning"),
    ("deny", 'D', Level::Error, "Report a lint, a family, or `all` as an error"),
];

#[derive(Clone, Default)]
pub(super) struct Levels {
    settings: Vec<LevelSetting>,
    /// If set, every other lint that `all` selects is off.
    kept: Option<Vec<String>>,
}

#[derive(Clone)]
struct LevelSetting {
    selector: String,
    level: Level,
    /// Whether it is from `irlint.toml`, and not from a flag.
    is_configured: bool,
}

pub(super) fn check_selector(name: &str) -> Result<(), String> {
    if lints::selectors().contains(&name) { Ok(()) } else { Err(lints::unknown(name)) }
}

/// Sorts `all` before a family, and a family before a lint.
pub(super) fn narrowness(selector: &str) -> (bool, bool) {
    (selector != "all", selector.contains('-'))
}

impl Levels {
    pub fn declare(command: clap::Command) -> clap::Command {
        command.args(FLAGS.map(|(long, short, _, help)| {
            Arg::new(long)
                .long(long)
                .short(short)
                .help(help)
                .value_name("LINT")
                .value_delimiter(',')
                .value_parser(lints::selectors())
                .hide_possible_values(true)
                .action(ArgAction::Append)
        }))
    }

    pub fn apply(&mut self, matches: &ArgMatches) {
        let mut given = Vec::new();
        for (flag, _, level, _) in FLAGS {
            let selectors = matches.get_many::<String>(flag).into_iter().flatten();
            let indices = matches.indices_of(flag).into_iter().flatten();
            given.extend(indices.zip(selectors).map(|(index, selector)| (index, (selector.clone(), level))));
        }
        given.sort();
        given.into_iter().for_each(|(_, (selector, level))| self.set(&selector, level));
    }

    pub fn set(&mut self, selector: &str, level: Level) {
        self.settings.push(LevelSetting { selector: selector.to_owned(), level, is_configured: false });
    }

    /// For when all settings so far are the configuration's.
    pub fn mark_as_configured(&mut self) {
        self.settings.iter_mut().for_each(|setting| setting.is_configured = true);
    }

    /// Each list takes the place of the configuration's list for that level, and wins over all else.
    pub fn replace_lists(&mut self, lists: &[(Level, Vec<String>)]) {
        let is_replaced = |setting: &LevelSetting| lists.iter().any(|(level, _)| *level == setting.level);
        self.settings.retain(|setting| !(setting.is_configured && is_replaced(setting)));
        let start = self.settings.len();
        for &(level, ref selectors) in lists {
            let setting = |name: &String| LevelSetting { selector: name.clone(), level, is_configured: true };
            self.settings.extend(selectors.iter().map(setting));
        }
        self.settings[start..].sort_by_key(|setting| narrowness(&setting.selector));
    }

    pub fn of(&self, lint: &Lint) -> Level {
        let name = lint.info.name;
        if self.kept.as_ref().is_some_and(|kept| kept.iter().all(|own| own != name)) && selects("all", name) {
            return Level::Allow;
        }
        let setting = self.settings.iter().rfind(|setting| selects(&setting.selector, name));
        setting.map_or(lint.info.level, |setting| setting.level)
    }

    pub fn only(&self, kept: &[&str]) -> Self {
        Self { kept: Some(kept.iter().map(|&name| name.to_owned()).collect()), ..self.clone() }
    }
}
