//! The flags, and what each of them sets.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anstream::ColorChoice;

use super::Options;
use crate::lints;
use crate::llvm::Triple;
use crate::model::Level;
use crate::model::render::Format;

pub(super) struct Flag {
    pub long: &'static str,
    pub short: Option<char>,
    pub takes: FlagValue,
    /// Whether each use adds to those before it. Otherwise the last one wins.
    pub is_list: bool,
    /// None for a flag that only irlint itself gives.
    pub help: Option<&'static str>,
    apply: fn(&mut Options, &Setting),
}

/// What follows a flag. The first field is its name in the help.
#[derive(Clone, Copy)]
pub(super) enum FlagValue {
    Nothing,
    /// Nothing, `=true` or `=false`.
    Switch,
    Path(&'static str),
    Text(&'static str),
    /// Text that may start with a hyphen.
    AnyText(&'static str),
    OneOf(&'static str, &'static [&'static str]),
    /// Some of these names, between commas.
    SomeOf(&'static str, fn() -> Vec<&'static str>),
}

impl FlagValue {
    /// None if the value is free.
    pub fn choices(self) -> Option<Vec<&'static str>> {
        match self {
            Self::Switch => Some(vec!["true", "false"]),
            Self::OneOf(_, choices) => Some(choices.into()),
            Self::SomeOf(_, choices) => Some(choices()),
            _ => None,
        }
    }
}

/// One use of a flag, with a value that fits it.
#[derive(Clone)]
pub(super) struct Setting {
    pub flag: &'static Flag,
    pub value: OsString,
}

impl Setting {
    pub fn apply(&self, options: &mut Options) {
        (self.flag.apply)(options, self);
    }

    pub fn is(&self, long: &str) -> bool {
        self.flag.long == long
    }

    pub fn text(&self) -> &str {
        OsStr::to_str(&self.value).expect("only a path may be other than UTF-8")
    }

    pub fn path(&self) -> PathBuf {
        self.value.clone().into()
    }

    fn is_on(&self) -> bool {
        self.value != "false"
    }
}

pub(super) const fn flag(long: &'static str, takes: FlagValue, apply: fn(&mut Options, &Setting)) -> Flag {
    Flag { long, short: None, takes, is_list: false, help: None, apply }
}

impl Flag {
    pub const fn short(self, short: char) -> Self {
        Self { short: Some(short), ..self }
    }

    pub const fn list(self) -> Self {
        Self { is_list: true, ..self }
    }

    const fn help(self, help: &'static str) -> Self {
        Self { help: Some(help), ..self }
    }

    pub fn named(long: &str) -> Option<&'static Self> {
        FLAGS.iter().find(|flag| flag.long == long)
    }
}

/// One source of options may give only one of these.
pub(super) const PIPELINE_FLAGS: [&str; 2] = ["opt-level", "passes"];

pub(super) static FLAGS: &[Flag] = {
    use FlagValue::*;
    const LINTS: FlagValue = SomeOf("LINT", lints::selectors);
    &[
        // These two choose the configuration, which is applied before any flag.
        flag("config", Path("FILE"), |_, _| ()).help("This irlint.toml, instead of the nearest"),
        // The text of the file that --config names, which then need not exist.
        flag("config-text", AnyText("TEXT"), |_, _| ()),
        flag("each", Switch, |options, given| options.each = given.is_on())
            .help("The files are unrelated, not one program"),
        flag("opt-level", OneOf("LEVEL", &["0", "1", "2", "3", "s", "z"]), |options, given| {
            options.pipeline = Some(format!("default<O{}>", given.text()));
        })
        .short('O')
        .help("Run this default pipeline first, and blame the pass at fault"),
        flag("passes", Text("PIPELINE"), |options, given| options.pipeline = Some(given.text().into()))
            .help("Run this pipeline first, and blame the pass at fault"),
        flag("load-pass-plugin", Path("FILE"), |options, given| options.pass_plugins.push(given.path()))
            .list()
            .help("A pass plugin for the pipeline, as for opt"),
        flag("mtriple", Text("TRIPLE"), |options, given| {
            options.build.triple = Some(Triple::normalise(given.text()));
        })
        .help("The target triple, in place of the module's own"),
        flag("mcpu", Text("CPU"), |options, given| options.build.cpu = given.text().into())
            .help("The processor for functions that name none"),
        flag("mattr", AnyText("FEATURES"), |options, given| {
            let all = format!("{},{}", options.build.features, given.text());
            options.build.features = all.trim_start_matches(',').into();
        })
        .list()
        .help("Target features to add or remove, as in +avx2,-sse4a"),
        flag("freestanding", Switch, |options, given| options.build.freestanding = given.is_on())
            .help("Only the inputs and --provides supply library symbols"),
        flag("provides", Path("FILE"), |options, given| options.provides.push(given.path())).list().help(
            "What the link will supply: objects, libraries, linker scripts, lists of names, folders or globs",
        ),
        flag("confirm", Switch, |options, given| options.build.confirm = given.is_on())
            .help("Also run the real backend, in a child process"),
        flag("watch-only", Switch, |options, given| options.watch_only = given.is_on())
            .help("Report only what passes are seen to do, in any pipeline, and forecast nothing"),
        flag("reproducer", Path("DIR"), |options, given| options.reproducer = Some(given.path()))
            .help("Write a small lit test for each finding into this folder"),
        flag("baseline", Path("FILE"), |options, given| options.baseline = Some(given.path()))
            .help("Report only the findings that this file lacks"),
        flag("update-baseline", Nothing, |options, _| options.update_baseline = true)
            .help("Write the findings to the baseline, and do not report them"),
        flag("format", OneOf("FORMAT", &["text", "json", "sarif", "github"]), |options, given| {
            options.format = match given.text() {
                "json" => Format::Json,
                "sarif" => Format::Sarif,
                "github" => Format::Github,
                _ => Format::Text,
            };
        })
        .help("How to print findings [default: text]"),
        flag("color", OneOf("WHEN", &["auto", "always", "never"]), |options, given| {
            options.color = match given.text() {
                "always" => ColorChoice::Always,
                "never" => ColorChoice::Never,
                _ => ColorChoice::Auto,
            };
        })
        .help("When to use colour [default: auto]"),
        // From `--wrap`. The value only makes caches tell one set of options from another.
        flag("wrapped", Text("HASH"), |options, _| options.build.is_wrapped = true),
        flag("allow", LINTS, |options, given| options.levels.set(given.text(), Level::Allow))
            .short('A')
            .list()
            .help("Turn off a lint, a family, or `all`"),
        flag("warn", LINTS, |options, given| options.levels.set(given.text(), Level::Warning))
            .short('W')
            .list()
            .help("Report a lint, a family, or `all` as a warning"),
        flag("deny", LINTS, |options, given| options.levels.set(given.text(), Level::Error))
            .short('D')
            .list()
            .help("Report a lint, a family, or `all` as an error"),
    ]
};
