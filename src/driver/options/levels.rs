//! `-A`, `-W` and `-D`: the last one that selects a lint sets its level.

use crate::lints::{self, Lint};
use crate::model::{Level, selects};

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
