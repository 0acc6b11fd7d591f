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
pub(super) struct Levels(Vec<(String, Level)>);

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
        self.0.extend(given.into_iter().map(|(_, compilation)| compilation));
    }

    pub fn of(&self, lint: &Lint) -> Level {
        self.0
            .iter()
            .rfind(|(selector, _)| selects(selector, lint.info.name))
            .map_or(lint.info.level, |&(_, level)| level)
    }

    pub fn with(&self, selector: &str, level: Level) -> Self {
        Self(self.0.iter().cloned().chain([(selector.to_owned(), level)]).collect())
    }

    pub fn only(&self, kept: &[&str]) -> Self {
        let kept = lints::all().filter(|lint| kept.contains(&lint.info.name));
        kept.fold(self.with("all", Level::Allow), |levels, lint| levels.with(lint.info.name, self.of(lint)))
    }
}
