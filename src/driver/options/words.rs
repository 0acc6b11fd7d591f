//! Reads flags from any place but the command line. Each compile does this, and for a small file clap
//! would take a sixth of all that the plugin costs.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use lexopt::{Arg, Parser};

use super::OptionError;
use super::flags::{FLAGS, Flag, FlagValue, PIPELINE_FLAGS, Setting};
use crate::model::nearest;

/// The line is split as a shell would split it.
pub(super) fn parse_line(place: &str, line: &[u8]) -> Result<Vec<Setting>, OptionError> {
    let words = shlex::bytes::split(line).ok_or_else(|| OptionError::new(place, "a quote is not closed"))?;
    parse_words(place, words.into_iter().map(OsString::from_vec))
}

pub(super) fn parse_words(
    place: &str,
    words: impl IntoIterator<Item = OsString>,
) -> Result<Vec<Setting>, OptionError> {
    parse(FLAGS, Parser::from_args(words)).map_err(|problem| OptionError::new(place, problem))
}

fn parse(flags: &'static [Flag], mut parser: Parser) -> Result<Vec<Setting>, String> {
    let mut settings = Vec::new();
    while let Some(word) = parser.next().map_err(|error| error.to_string())? {
        let flag = flag_of(flags, word)?;
        let value = take_value(flag, &mut parser)?;
        let values = match value.to_str() {
            Some(list) if matches!(flag.takes, FlagValue::SomeOf(..)) => {
                list.split(',').map(OsString::from).collect()
            }
            _ => vec![value],
        };
        for value in values {
            check(flag, &value).map_err(|problem| {
                format!("invalid value '{}' for '--{}': {problem}", value.display(), flag.long)
            })?;
            settings.push(Setting { flag, value });
        }
    }
    if PIPELINE_FLAGS.iter().all(|long| settings.iter().any(|setting| setting.is(long))) {
        return Err(format!("'--{}' cannot be used with '--{}'", PIPELINE_FLAGS[0], PIPELINE_FLAGS[1]));
    }
    Ok(settings)
}

fn flag_of(flags: &'static [Flag], word: Arg) -> Result<&'static Flag, String> {
    match word {
        Arg::Long(long) => flags.iter().find(|flag| flag.long == long).ok_or_else(|| {
            let documented = flags.iter().filter(|flag| flag.help.is_some()).map(|flag| flag.long);
            format!("unexpected argument '--{long}'; the nearest is '--{}'", nearest(documented, long))
        }),
        Arg::Short(short) => {
            let flag = flags.iter().find(|flag| flag.short == Some(short));
            flag.ok_or_else(|| format!("unexpected argument '-{short}'"))
        }
        Arg::Value(value) => Err(format!("unexpected argument '{}'", value.display())),
    }
}

fn take_value(flag: &Flag, parser: &mut Parser) -> Result<OsString, String> {
    let value = match flag.takes {
        // If one is attached, the parser objects next.
        FlagValue::Nothing => Some("true".into()),
        FlagValue::Switch => parser.optional_value().or_else(|| Some("true".into())),
        FlagValue::AnyText(_) => parser.value().ok(),
        // Unlike `value`, this takes no flag for a value.
        _ => parser.values().ok().and_then(|mut values| values.next()),
    };
    value.ok_or_else(|| format!("a value is required for '--{}'", flag.long))
}

fn check(flag: &Flag, value: &OsString) -> Result<(), String> {
    match (flag.takes, value.to_str()) {
        (FlagValue::Path(_), Some("")) => Err("a path is required".to_owned()),
        (FlagValue::Path(_), _) => Ok(()),
        (_, None) => Err("it is not UTF-8".to_owned()),
        (takes, Some(text)) => match takes.choices().filter(|choices| !choices.contains(&text)) {
            None => Ok(()),
            Some(choices) if matches!(takes, FlagValue::SomeOf(..)) => {
                Err(format!("the nearest is '{}'", nearest(choices, text)))
            }
            Some(choices) => Err(format!("it must be one of {}", choices.join(", "))),
        },
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::super::command_line;
    use super::super::flags::flag;
    use super::*;

    /// One of each kind. The real ones lead to LLVM, which the unit tests lack.
    static FLAGS: &[Flag] = &[
        flag("nothing", FlagValue::Nothing, |_, _| ()),
        flag("switch", FlagValue::Switch, |_, _| ()),
        flag("path", FlagValue::Path(""), |_, _| ()).list(),
        flag("any", FlagValue::AnyText(""), |_, _| ()).list(),
        flag("opt-level", FlagValue::OneOf("", &["2", "json"]), |_, _| ()).short('O'),
        flag("passes", FlagValue::Text(""), |_, _| ()),
        flag("allow", FlagValue::SomeOf("", || vec!["ub", "all"]), |_, _| ()).short('A').list(),
    ];

    const VALUES: [&[u8]; 14] = [
        b"", b"-", b"--", b"-x", b"=", b"a=b", b"\xff", b"2", b"true", b"false", b"json", b"ub", b"ub,all",
        b"ub,",
    ];

    /// A flag in any spelling, with a value that may not fit it.
    fn use_of_flag() -> impl Strategy<Value = Vec<OsString>> {
        (0..FLAGS.len(), any::<bool>(), select(&VALUES), 0..5).prop_map(|(index, is_short, value, form)| {
            let flag = &FLAGS[index];
            let short = flag.short.filter(|_| is_short);
            let name = short.map_or(format!("--{}", flag.long), |short| format!("-{short}")).into_bytes();
            let words = match form {
                0 => vec![name],
                1 => vec![name, value.into()],
                2 => vec![[&name, value].concat()],
                3 => vec![[&name, &b"="[..], value].concat()],
                _ => vec![value.into()],
            };
            words.into_iter().map(OsString::from_vec).collect()
        })
    }

    /// Without those that a later one replaces, which clap does not keep.
    fn in_force(settings: &[Setting]) -> Vec<(&'static str, OsString)> {
        let holds = |&(index, setting): &(usize, &Setting)| {
            setting.flag.is_list || !settings[index + 1..].iter().any(|later| later.is(setting.flag.long))
        };
        settings.iter().enumerate().filter(holds).map(|(_, it)| (it.flag.long, it.value.clone())).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20_000, ..crate::model::seeded() })]

        #[test]
        fn words_mean_the_same_as_on_the_command_line(uses in vec(use_of_flag(), 0..4)) {
            let command = command_line::declare(FLAGS, clap::Command::new("irlint")).no_binary_name(true);
            let of_command = command.try_get_matches_from(uses.concat()).map(|it| command_line::settings(FLAGS, &it));
            let of_host = parse(FLAGS, Parser::from_args(uses.concat()));
            prop_assert_eq!(of_host.ok().map(|it| in_force(&it)), of_command.ok().map(|it| in_force(&it)));
        }
    }
}
