//! A lint's name, level and page.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Debug, Serialize, Deserialize)]
pub enum Level {
    Allow,
    Warning,
    #[default]
    Error,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Allow => "allow",
            Self::Warning => "warning",
            Self::Error => "error",
        }
    }
}

#[derive(Clone, Copy)]
pub struct LintInfo {
    pub name: &'static str,
    pub level: Level,
    /// Its doc comment: a summary, why the fault is bad, and then the sections of its page.
    /// It is one string, since the loader would have to relocate a list of lines.
    pub documentation: &'static [u8],
}

impl LintInfo {
    fn markdown(&self) -> String {
        super::to_text(self.documentation).replace("\n ", "\n").trim().to_owned()
    }

    pub fn summary(&self) -> String {
        paragraphs(&self.markdown(), 1)
    }

    /// The summary, and why the fault is bad.
    pub fn description(&self) -> String {
        paragraphs(&self.markdown(), 2)
    }

    /// What the page says of the fix, without its code.
    pub fn fix(&self) -> String {
        paragraphs(self.markdown().split_once("## Fix\n\n").unwrap_or_default().1, 1)
    }

    pub fn page(&self) -> String {
        format!("# {}\n\nDefault level: {}.\n\n{}\n", self.name, self.level.name(), self.markdown())
    }
}

/// The first few, as one line.
fn paragraphs(markdown: &str, count: usize) -> String {
    markdown.split("\n\n").take(count).flat_map(str::lines).collect::<Vec<_>>().join(" ")
}

pub fn family(lint: &str) -> &str {
    lint.split('-').next().unwrap_or(lint)
}

/// Whether `selector` is the lint's name, its family, or `all`.
///
/// `all` leaves out the family that reports gaps. Otherwise `-A all -D backend` would hide a check
/// that failed, and `-D all` would fail every compile that leaves work to the linker.
pub fn selects(selector: &str, lint: &str) -> bool {
    selector == lint || selector == family(lint) || (selector == "all" && family(lint) != "unchecked")
}
