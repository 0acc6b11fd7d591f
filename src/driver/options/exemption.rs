//! An `[[exempt]]` table of `irlint.toml`: a lint that is allowed in some places only.

use serde::Deserialize;
use wildmatch::WildMatch;

use crate::llvm::demangle;
use crate::model::{Finding, selects};

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Exemption {
    pub lint: String,
    symbol: Option<String>,
    function: Option<String>,
    path: Option<String>,
}

impl Exemption {
    pub(super) fn covers(&self, finding: &Finding) -> bool {
        let names = |pattern: &Option<String>, name: &Option<String>| {
            pattern.as_deref().map(WildMatch::new).is_none_or(|pattern| {
                name.as_deref().is_some_and(|name| pattern.matches(name) || pattern.matches(&demangle(name)))
            })
        };
        let source = finding.site.position.as_ref().map(|at| at.path().display().to_string());
        let paths = [Some(finding.input.clone()), finding.member.clone(), source];
        selects(&self.lint, &finding.lint)
            && names(&self.symbol, &finding.symbol)
            && names(&self.function, &finding.site.function)
            && self
                .path
                .as_deref()
                .is_none_or(|pattern| paths.iter().flatten().any(|path| ends_like(path, pattern)))
    }
}

/// Whether the pattern matches the path, or the path without some of its leading folders.
fn ends_like(path: &str, pattern: &str) -> bool {
    WildMatch::new(pattern).matches(path) || WildMatch::new(&format!("*/{pattern}")).matches(path)
}
