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
    /// The lines of its doc comment: a summary, then Markdown.
    pub documentation: &'static [&'static str],
}

impl LintInfo {
    fn lines(&self) -> impl Iterator<Item = &'static str> {
        self.documentation.iter().map(|line| line.strip_prefix(' ').unwrap_or(line))
    }

    pub fn summary(&self) -> String {
        self.lines().take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
    }

    pub fn page(&self) -> String {
        let body = self.lines().collect::<Vec<_>>().join("\n");
        format!("# {}\n\nDefault level: {}.\n\n{body}\n", self.name, self.level.name())
    }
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
