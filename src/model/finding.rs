//! What a lint reports.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{GapKind, Level};

/// A place in the source, from debug information. An unknown column is 0.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Default, Debug, Serialize, Deserialize)]
pub struct Position {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub directory: String,
}

impl Position {
    pub fn path(&self) -> PathBuf {
        Path::new(&self.directory).join(&self.file)
    }
}

/// Where a fault is, as far as that is known.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Default, Debug, Serialize, Deserialize)]
pub struct Site {
    pub position: Option<Position>,
    pub function: Option<String>,
    pub instruction: Option<String>,
    /// The calls through which the code came into its function, innermost first.
    pub inlined_at: Vec<Position>,
}

/// Another place that helps to understand a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Related {
    pub position: Position,
    pub message: String,
}

/// What the backend does with one operation, in a form that a replay can look for again.
#[derive(Clone, PartialEq, Eq, Hash, Debug, Serialize, Deserialize)]
pub enum Symptom {
    Calls(String),
    Rejected { lint: String, symbol: Option<String> },
}

/// How a replay of the pipeline finds the pass to blame.
#[derive(Clone, PartialEq, Eq, Default, Debug, Serialize, Deserialize)]
pub enum BlameMethod {
    /// Unless a pass is named already, run the lint again after each pass.
    #[default]
    Relint,
    /// Follow the code that has this symptom back through the functions that it was inlined from.
    FollowCode(Symptom),
    /// Compile the definition at fault after each pass.
    Recompile,
    /// There is nothing more to find.
    Known,
}

#[derive(Clone, Default, Debug, Serialize, Deserialize)]
pub struct Finding {
    pub lint: String,
    /// A lint may lower this to a warning; the lint's own level then caps it.
    pub level: Level,
    /// The index of the module among those that were linted together.
    pub module: usize,
    pub input: String,
    /// The part of the input that holds the module, such as an archive's member.
    pub member: Option<String>,
    /// The source file of its module, or empty.
    pub source_file: String,
    pub symbol: Option<String>,
    pub site: Site,
    pub pass: Option<String>,
    pub message: String,
    pub notes: Vec<String>,
    pub help: Option<String>,
    pub related: Vec<Related>,
    /// Empty until the report is complete.
    pub fingerprint: String,
    /// Those of a lint's findings that have the same group and the same line become one.
    pub line_group: Option<usize>,
    /// The definitions on which the backend will fail. If it compiles the whole module, the finding is dropped.
    pub fails_in: Vec<String>,
    /// Whether it holds only if the backend gets this very code, which LTO may yet change.
    pub depends_on_backend: bool,
    /// Whether passes had already had the code, and so may have brought it in from another file.
    pub is_in_optimised_code: bool,
    /// Whether the real backend bore it out, on the whole module.
    pub confirmed: bool,
    pub blame_method: BlameMethod,
    /// Set if it tells of something that was not checked, and not of a fault.
    pub gap: Option<GapKind>,
}

type Key<'a> = (
    &'a str,
    &'a Option<String>,
    &'a Option<Position>,
    &'a Option<String>,
    &'a str,
    &'a Option<String>,
    &'a str,
);

impl Finding {
    /// Being cold moves the code that words a finding out of the way of a clean compile.
    #[cold]
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn symbol(mut self, symbol: impl Into<String>) -> Self {
        self.symbol = Some(symbol.into());
        self
    }

    pub fn at(mut self, site: Site) -> Self {
        self.site = site;
        self
    }

    pub fn blame(mut self, pass: Option<String>) -> Self {
        self.pass = pass;
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Self {
        self.notes.push(note.into());
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Points at another place, such as the other declaration, if its position is known.
    pub fn related(mut self, position: Option<Position>, message: impl Into<String>) -> Self {
        self.related.extend(position.map(|position| Related { position, message: message.into() }));
        self
    }

    /// The calls that the code was inlined at, then the places that the lint gave.
    pub fn all_related(&self) -> impl Iterator<Item = Related> {
        let inlined = |at: &Position| Related { position: at.clone(), message: "inlined here".to_owned() };
        self.site.inlined_at.iter().map(inlined).chain(self.related.iter().cloned())
    }

    pub fn merged_by_line(mut self, group: usize) -> Self {
        self.line_group = Some(group);
        self
    }

    pub fn blame_by(mut self, method: BlameMethod) -> Self {
        self.blame_method = method;
        self
    }

    pub fn fails_in(mut self, definitions: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.fails_in.extend(definitions.into_iter().map(Into::into));
        self.depends_on_backend = true;
        self
    }

    /// For a fault that the inputs make likely, but that files not given could undo.
    pub fn uncertain(mut self) -> Self {
        self.level = Level::Warning;
        self
    }

    /// Findings sort by this, and two with the same key are one.
    pub fn key(&self) -> Key<'_> {
        let Site { position, function, .. } = &self.site;
        (&self.input, &self.member, position, function, &self.lint, &self.symbol, &self.message)
    }

    /// Whether it is the same fault as one found at another point of the pipeline.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.lint, &self.symbol, &self.site.function) == (&other.lint, &other.symbol, &other.site.function)
    }

    /// Whether a replay of the pipeline may find the pass to blame, or a better one.
    pub fn is_unblamed(&self) -> bool {
        match self.blame_method {
            BlameMethod::FollowCode(_) => true,
            BlameMethod::Relint | BlameMethod::Recompile => self.pass.is_none(),
            BlameMethod::Known => false,
        }
    }

    /// Whether it is an error for a reference that was forecast, and that no object file has shown.
    pub fn has_unproven_reference(&self) -> bool {
        self.level == Level::Error && self.depends_on_backend && self.fails_in.is_empty() && !self.confirmed
    }

    pub fn origin(&self) -> String {
        origin(&self.input, self.member.as_deref())
    }
}

/// An input, with its member in the way that linkers print it.
pub fn origin(input: &str, member: Option<&str>) -> String {
    member.map_or_else(|| input.to_owned(), |member| format!("{input}({member})"))
}
