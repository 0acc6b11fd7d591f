//! `irlint.toml`, whose keys are the long option names.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::{Table, Value};

use super::{Exemption, OptionError};
use crate::lints;

const PATH_KEYS: [&str; 3] = ["provides", "reproducer", "load-pass-plugin"];
const LEVEL_KEYS: [&str; 3] = ["allow", "warn", "deny"];

pub struct Config {
    pub path: PathBuf,
    pub words: Vec<OsString>,
    pub(super) exemptions: Vec<Exemption>,
}

/// The nearest one, upward from the working folder.
pub fn find() -> Result<Option<Config>, OptionError> {
    let start = env::current_dir().unwrap_or_default();
    let Some(path) = start.ancestors().map(|folder| folder.join("irlint.toml")).find(|path| path.is_file())
    else {
        return Ok(None);
    };
    let text = fs::read_to_string(&path).map_err(|error| OptionError::new(path.display(), error))?;
    parse(&path, &text).map(Some).map_err(|problem| OptionError::new(path.display(), problem))
}

fn parse(path: &Path, text: &str) -> Result<Config, String> {
    let mut table: Table = toml::from_str(text).map_err(|error| {
        let line = error
            .span()
            .map_or(0, |span| text.bytes().take(span.start).filter(|&byte| byte == b'\n').count());
        format!("line {}: {}", line + 1, error.message())
    })?;
    let exemptions: Vec<Exemption> = match table.remove("exempt") {
        Some(list) => list.try_into().map_err(|error| format!("[[exempt]]: {}", error.message()))?,
        None => Vec::new(),
    };
    if let Some(unknown) =
        exemptions.iter().find(|exemption| !lints::selectors().contains(&exemption.lint.as_str()))
    {
        return Err(format!("[[exempt]]: {}", lints::unknown(&unknown.lint)));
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
        if !settings.iter().any(|(known, _)| *known == key) && !is_list_key(&key) {
            return Err(format!("`{key}` is unknown, or cannot be a list"));
        }
    }
    // A table has no order, so the narrower selector comes later and wins.
    settings.sort_by_key(|(key, value)| {
        LEVEL_KEYS.contains(&key.as_str()).then(|| (value != "all", value.contains('-')))
    });
    let words = settings.into_iter().map(|(key, value)| {
        let mut word = OsString::from(format!("--{key}="));
        word.push(if PATH_KEYS.contains(&key.as_str()) {
            path.with_file_name("").join(value)
        } else {
            value.into()
        });
        word
    });
    Ok(Config { path: path.to_owned(), words: words.collect(), exemptions })
}

fn is_list_key(key: &str) -> bool {
    let command = super::Options::declare(clap::Command::new("irlint"));
    let mut flags = command.get_arguments();
    flags.any(|flag| flag.get_long() == Some(key) && matches!(flag.get_action(), clap::ArgAction::Append))
}
