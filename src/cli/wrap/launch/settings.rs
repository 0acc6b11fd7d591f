//! Puts all of irlint's options into one line. A cache sees a compiler's flags, but neither its
//! environment nor the files that a plugin reads, and another machine has none of them.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::Xxh3Default;

use super::joined;
use crate::driver::find_config;

/// Linux takes no single argument above 128 KiB. A longer configuration is read by the plugin.
const LONGEST_TEXT: usize = 32 << 10;
/// The options whose files decide what a compile reports.
const FILE_OPTIONS: [&str; 2] = ["baseline", "provides"];

pub struct WrapSettings {
    /// irlint's own, from before `--wrap`.
    pub flags: Vec<OsString>,
    /// The value of `IRLINT_OPTS` for a tool that takes no flag.
    pub variable: Option<OsString>,
    /// For when no option names a configuration, and none is found.
    pub fallback_config: Option<PathBuf>,
}

impl WrapSettings {
    pub fn new(flags: Vec<OsString>) -> Self {
        Self { flags, variable: None, fallback_config: None }
    }

    /// For `-irlint=` or `IRLINT_OPTS`. It starts with a stamp that changes with each file involved.
    pub fn line(&self, sources: &[PathBuf]) -> Result<OsString, String> {
        let variable = std::env::var_os("IRLINT_OPTS").unwrap_or_default();
        let inherited =
            shlex::bytes::split(variable.as_bytes()).ok_or("IRLINT_OPTS: a quote is not closed")?;
        let mut words: Vec<_> =
            inherited.into_iter().map(OsString::from_vec).chain(self.flags.iter().cloned()).collect();
        let mut files: Vec<_> = FILE_OPTIONS.iter().flat_map(|option| values(&words, option)).collect();
        let mut stamp = Xxh3Default::new();
        let folder = std::env::current_dir().unwrap_or_default();
        let found = || find_config(&folder, sources).or_else(|| self.fallback_config.clone());
        if let Some(path) = values(&words, "config").pop().or_else(found) {
            let text =
                std::fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?;
            // The plugin says what is wrong with one that does not parse.
            let table = text.parse::<toml::Table>().unwrap_or_default();
            files.extend(named_files(&table).into_iter().map(|file| path.with_file_name("").join(file)));
            stamp.update(text.as_bytes());
            words.push(joined("--config=", folder.join(path)));
            words.extend(
                (text.len() <= LONGEST_TEXT && !text.contains('\0')).then(|| joined("--config-text=", text)),
            );
        }
        for file in files.into_iter().chain([super::super::plugin_path()?]) {
            let identity = file.metadata().and_then(|file| Ok((file.len(), file.modified()?)));
            stamp.update(format!("{:?}", identity.ok()).as_bytes());
        }
        words.insert(0, format!("--wrapped={:016x}", stamp.digest()).into());
        let line = shlex::bytes::try_join(words.iter().map(|word| word.as_bytes()));
        Ok(OsString::from_vec(line.map_err(|error| error.to_string())?))
    }
}

/// Of `--option=VALUE` and `--option VALUE`.
fn values(words: &[OsString], option: &str) -> Vec<PathBuf> {
    let value = |(place, word): (usize, &OsString)| match word
        .as_bytes()
        .strip_prefix(b"--")?
        .strip_prefix(option.as_bytes())?
    {
        [] => words.get(place + 1).map(PathBuf::from),
        [b'=', value @ ..] => Some(Path::new(OsStr::from_bytes(value)).to_owned()),
        _ => None,
    };
    words.iter().enumerate().filter_map(value).collect()
}

/// In the configuration itself, and in its overrides.
fn named_files(table: &toml::Table) -> Vec<&str> {
    let overrides = table.get("override").and_then(toml::Value::as_array).into_iter().flatten();
    let tables = std::iter::once(table).chain(overrides.filter_map(toml::Value::as_table));
    let values = tables.flat_map(|table| FILE_OPTIONS.iter().filter_map(|key| table.get(*key)));
    let single = values.flat_map(|value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice));
    single.filter_map(toml::Value::as_str).collect()
}
