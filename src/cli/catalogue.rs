//! `--list` and `--explain`.

use crate::lints;

pub fn list() -> String {
    let width = lints::all().map(|lint| lint.name.len()).max().unwrap_or_default();
    lints::all()
        .map(|lint| format!("{:width$}  {:5}  {}\n", lint.name, lint.level.name(), lint.summary()))
        .collect()
}

pub fn page(name: &str) -> Result<String, String> {
    lints::all().find(|lint| lint.name == name).map(lints::Lint::page).ok_or_else(|| lints::unknown(name))
}
