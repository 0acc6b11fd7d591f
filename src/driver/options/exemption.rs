//! An `[[exempt]]` table of `irlint.toml`: a lint that is allowed in some places only.

use std::cell::Cell;

use serde::Deserialize;
use wildmatch::WildMatch;

use crate::llvm::demangle;
use crate::model::{Finding, matches_name, selects};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Exemption {
    pub lint: String,
    symbol: Option<String>,
    function: Option<String>,
    path: Option<String>,
    #[serde(skip)]
    pub has_matched: Cell<bool>,
}

impl Exemption {
    pub(super) fn covers(&self, finding: &Finding) -> bool {
        let names = |pattern: &Option<String>, name: &Option<String>| {
            pattern.as_deref().is_none_or(|pattern| {
                name.as_deref().is_some_and(|name| matches_name(pattern, name, demangle))
            })
        };
        let source = finding.site.position.as_ref().map(|at| at.path().display().to_string());
        let paths = [Some(finding.input.clone()), finding.member.clone(), source];
        let covers = selects(&self.lint, &finding.lint)
            && names(&self.symbol, &finding.symbol)
            && names(&self.function, &finding.site.function)
            && self
                .path
                .as_deref()
                .is_none_or(|pattern| paths.iter().flatten().any(|path| ends_like(path, pattern)));
        self.has_matched.set(self.has_matched.get() || covers);
        covers
    }

    /// Enough to find it in the file.
    pub(super) fn describe(&self) -> String {
        let keys = [("symbol", &self.symbol), ("function", &self.function), ("path", &self.path)];
        let given = keys.iter().filter_map(|(key, pattern)| Some(format!(" {key}={}", pattern.as_ref()?)));
        format!("`{}{}`", self.lint, given.collect::<String>())
    }
}

/// Whether the pattern matches the path, or the path without some of its leading folders.
fn ends_like(path: &str, pattern: &str) -> bool {
    WildMatch::new(pattern).matches(path) || WildMatch::new(&format!("*/{pattern}")).matches(path)
}
