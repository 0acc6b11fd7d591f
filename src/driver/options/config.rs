//! `irlint.toml`, whose keys are the long option names.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::ban::BanTable;
use super::flags::{Flag, FlagValue, Setting};
use super::levels::{check_selector, narrowness};
use super::overrides::Override;
use super::words::parse_words;
use super::{Exemption, OptionError};
use crate::analysis::Ban;

/// Options that say how to read a configuration, or that are for one run.
const FLAGS_ONLY: [&str; 4] = ["config", "config-text", "wrapped", "update-baseline"];

pub(super) struct Config {
    pub path: PathBuf,
    pub settings: Vec<Setting>,
    pub exemptions: Vec<Exemption>,
    pub overrides: Vec<Override>,
    pub bans: Rc<[Ban]>,
}

impl Config {
    /// If the text is given, the file need not exist.
    pub fn read(path: &Path, text: Option<&str>) -> Result<Self, OptionError> {
        let place = path.display().to_string();
        let fail = |problem: String| OptionError::new(&place, problem);
        let path = std::path::absolute(path).map_err(|error| fail(error.to_string()))?;
        let text = match text {
            Some(text) => text.to_owned(),
            None => read_text(&path).map_err(|error| fail(error.to_string()))?,
        };
        let folder = path.with_file_name("");
        let mut table = parse(&text).map_err(fail)?;
        let exemptions = take_tables(&mut table, "exempt", |exemption: Exemption| {
            check_selector(&exemption.lint).map(|()| exemption)
        });
        let overrides = take_tables(&mut table, "override", |table| Override::new(table, &folder));
        let bans = take_tables(&mut table, "ban", |table: BanTable| table.into_ban(&folder));
        Ok(Self {
            bans: bans.map_err(fail)?.into(),
            exemptions: exemptions.map_err(fail)?,
            overrides: overrides.map_err(fail)?,
            settings: parse_words(&place, words(table, &folder).map_err(fail)?)?,
            path,
        })
    }
}

fn read_text(path: &Path) -> io::Result<String> {
    const LARGEST: u64 = 16 << 20;
    let text = io::read_to_string(File::open(path)?.take(LARGEST))?;
    if text.len() as u64 == LARGEST {
        Err(io::Error::other("this is too large for a configuration"))
    } else {
        Ok(text)
    }
}

fn parse(text: &str) -> Result<Table, String> {
    toml::from_str(text).map_err(|error| {
        let line = error
            .span()
            .map_or(0, |span| text.bytes().take(span.start).filter(|&byte| byte == b'\n').count());
        format!("line {}: {}", line + 1, error.message())
    })
}

/// Takes an array of tables out, such as `[[exempt]]`.
fn take_tables<T: DeserializeOwned, R>(
    table: &mut Table,
    key: &str,
    check: impl Fn(T) -> Result<R, String>,
) -> Result<Vec<R>, String> {
    let read = |list: Value| {
        let tables: Vec<T> = list.try_into().map_err(|error| error.message().to_owned())?;
        tables.into_iter().map(check).collect::<Result<_, _>>()
    };
    table.remove(key).map_or(Ok(Vec::new()), read).map_err(|problem| format!("[[{key}]]: {problem}"))
}

/// The plain keys, as they would be written on a command line.
fn words(table: Table, folder: &Path) -> Result<Vec<OsString>, String> {
    if let Some(key) = FLAGS_ONLY.iter().find(|&&key| table.contains_key(key)) {
        return Err(format!("`{key}` cannot be set in this file"));
    }
    let mut settings = Vec::new();
    for (key, value) in table {
        let values = if let Value::Array(values) = value { values } else { vec![value] };
        for value in values {
            let value = match value {
                Value::String(text) => text,
                Value::Boolean(_) | Value::Integer(_) => value.to_string(),
                other => return Err(format!("`{key}` is unknown, or cannot be a {}", other.type_str())),
            };
            settings.push((key.clone(), value));
        }
        // An empty list gives no word, and so would hide a mistyped key.
        if !settings.iter().any(|(known, _)| *known == key)
            && !Flag::named(&key).is_some_and(|flag| flag.is_list)
        {
            return Err(format!("`{key}` is unknown, or cannot be a list"));
        }
    }
    let takes = |key: &str| Some(Flag::named(key)?.takes);
    // A table has no order, so the narrower selector comes later and wins.
    settings.sort_by_key(|(key, value)| {
        matches!(takes(key), Some(FlagValue::SomeOf(..))).then(|| narrowness(value))
    });
    let words = settings.into_iter().map(|(key, value)| {
        let mut word = OsString::from(format!("--{key}="));
        word.push(if matches!(takes(&key), Some(FlagValue::Path(_))) {
            folder.join(value)
        } else {
            value.into()
        });
        word
    });
    Ok(words.collect())
}
