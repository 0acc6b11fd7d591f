//! A `[[ban]]` table of `irlint.toml`.

use std::path::Path;

use serde::Deserialize;

use super::overrides::OneOrMore;
use crate::analysis::{Ban, BanPreset, BannedSymbols};
use crate::model::PathPattern;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BanTable {
    symbol: Option<OneOrMore>,
    preset: Option<BanPreset>,
    path: Option<OneOrMore>,
    function: Option<OneOrMore>,
    section: Option<OneOrMore>,
    help: Option<String>,
}

impl BanTable {
    pub fn into_ban(self, folder: &Path) -> Result<Ban, String> {
        let list = |key: &str, given: Option<OneOrMore>| match given.map(OneOrMore::into_list) {
            Some(list) if list.is_empty() => {
                Err(format!("`{key}` is an empty list, and would match nothing"))
            }
            list => Ok(list.unwrap_or_default()),
        };
        let symbols = match (self.symbol, self.preset) {
            (patterns @ Some(_), None) => BannedSymbols::Patterns(list("symbol", patterns)?),
            (None, Some(preset)) => BannedSymbols::Preset(preset),
            _ => return Err("each needs either `symbol` or `preset`".to_owned()),
        };
        Ok(Ban {
            symbols,
            paths: list("path", self.path)?.iter().map(|text| PathPattern::new(folder, text)).collect(),
            functions: list("function", self.function)?,
            sections: list("section", self.section)?,
            help: self.help,
            tree: PathPattern::new(folder, "."),
        })
    }
}
