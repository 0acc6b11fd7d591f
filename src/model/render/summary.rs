//! Sums gaps up, with one line for all the inputs that share a cause.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{Finding, list_some};

pub fn summarise<'a>(gaps: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    let mut groups: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for gap in gaps {
        groups.entry((&gap.message, &gap.help)).or_default().insert(gap.origin());
    }
    let line = |((message, help), inputs): ((&String, &Option<String>), BTreeSet<String>)| {
        let cure = help.as_ref().map(|help| format!("; {help}")).unwrap_or_default();
        format!("{}: {message}{cure}", list_some(inputs))
    };
    groups.into_iter().map(line).collect()
}
