//! The flags on the command's own command line, where clap gives help and completion.

use clap::builder::ValueParser;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::Options;
use super::flags::{FLAGS, Flag, FlagValue, PIPELINE_FLAGS, Setting};

impl Options {
    /// Adds the options' flags to a command.
    pub fn declare(command: Command) -> Command {
        declare(FLAGS, command)
    }
}

pub(super) fn declare(flags: &[Flag], command: Command) -> Command {
    command.args(flags.iter().map(argument)).args_override_self(true)
}

fn argument(flag: &Flag) -> Arg {
    let mut arg = Arg::new(flag.long).long(flag.long).short(flag.short).hide(flag.help.is_none());
    arg = arg.help(flag.help.unwrap_or_default());
    arg = arg.action(if flag.is_list { ArgAction::Append } else { ArgAction::Set });
    if let Some(choices) = flag.takes.choices() {
        arg = arg.value_parser(choices).hide_possible_values(!matches!(flag.takes, FlagValue::OneOf(..)));
    }
    if flag.long == PIPELINE_FLAGS[0] {
        arg = arg.conflicts_with(PIPELINE_FLAGS[1]);
    }
    match flag.takes {
        FlagValue::Nothing => arg.action(ArgAction::SetTrue),
        FlagValue::Switch => {
            arg.value_name("BOOL").num_args(0..=1).require_equals(true).default_missing_value("true")
        }
        FlagValue::Path(name) => arg.value_name(name).value_parser(ValueParser::path_buf()),
        FlagValue::Text(name) | FlagValue::OneOf(name, _) => arg.value_name(name),
        FlagValue::AnyText(name) => arg.value_name(name).allow_hyphen_values(true),
        FlagValue::SomeOf(name, _) => arg.value_name(name).value_delimiter(','),
    }
}

/// In the order in which they were given.
pub(super) fn settings(flags: &'static [Flag], matches: &ArgMatches) -> Vec<Setting> {
    let mut given = Vec::new();
    for flag in flags.iter().filter(|flag| matches.value_source(flag.long) == Some(ValueSource::CommandLine))
    {
        let values = matches.get_raw(flag.long).into_iter().flatten();
        let indices = matches.indices_of(flag.long).into_iter().flatten();
        given.extend(indices.zip(values.map(|value| Setting { flag, value: value.into() })));
    }
    given.sort_by_key(|&(index, _)| index);
    given.into_iter().map(|(_, setting)| setting).collect()
}
