//! `--list` and `--explain`.

use crate::lints;

pub fn list() -> String {
    let width = lints::all().map(|lint| lint.info.name.len()).max().unwrap_or_default();
    lints::all()
        .map(|lint| lint.info)
        .map(|lint| format!("{:width$}  {:5}  {}\n", lint.name, lint.level.name(), lint.summary()))
        .collect()
}

pub fn page(name: &str) -> Result<String, String> {
    lints::all()
        .find(|lint| lint.info.name == name)
        .map(|lint| lint.info.page())
        .ok_or_else(|| lints::unknown(name))
}
