//! What identifies a finding from one run to the next.
//!
//! Baselines store fingerprints, so a change to how they are made needs a new version of that file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Finding;

/// All of a finding that lasts when lines move, wording changes, or the checkout moves.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Identity {
    /// Without its folder.
    file: String,
    function: Option<String>,
    lint: String,
    symbol: Option<String>,
}

impl Identity {
    pub fn of(finding: &Finding, demangle: fn(&str) -> String) -> Self {
        let lasting = |name: &Option<String>| name.as_deref().map(|name| lasting_name(name, demangle));
        Self {
            file: lasting_file_name(finding),
            function: lasting(&finding.site.function),
            lint: finding.lint.clone(),
            symbol: lasting(&finding.symbol),
        }
    }

    pub fn describe(&self) -> String {
        format!("`{}` in {}", self.lint, self.function.as_deref().unwrap_or(&self.file))
    }

    fn fingerprint(&self, ordinal: usize) -> String {
        let [symbol, function] =
            [&self.symbol, &self.function].map(|name| name.as_deref().unwrap_or_default());
        let text = format!("{}\0{symbol}\0{function}\0{}\0{ordinal}", self.lint, self.file);
        format!("{:016x}", xxhash_rust::xxh3::xxh3_64(text.as_bytes()))
    }
}

/// Findings of one identity are numbered from the top of their file. One fault that several
/// inputs have, as from a header, gets one number.
pub fn set_fingerprints(findings: &mut [Finding], demangle: fn(&str) -> String) {
    let place = |finding: &Finding| {
        let at = finding.site.position.as_ref().map(|at| (at.line, at.column));
        (file_of(finding).to_owned(), at, finding.message.clone())
    };
    let identities: Vec<_> = findings.iter().map(|finding| Identity::of(finding, demangle)).collect();
    let mut places: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (identity, finding) in identities.iter().zip(&*findings) {
        places.entry(identity).or_default().insert(place(finding));
    }
    let places: BTreeMap<_, _> = places.into_iter().map(|(key, set)| (key, Vec::from_iter(set))).collect();
    for (identity, finding) in identities.iter().zip(findings) {
        let own = place(finding);
        finding.fingerprint = identity.fingerprint(places[identity].partition_point(|other| *other < own));
    }
}

/// The source file if it is known, since a host and the command have different inputs for it.
fn file_of(finding: &Finding) -> &str {
    let source = Some(&finding.source_file).filter(|name| !name.is_empty());
    let position = finding.site.position.as_ref().map(|at| &at.file);
    position.or(source).or(finding.member.as_ref()).unwrap_or(&finding.input)
}

fn lasting_file_name(finding: &Finding) -> String {
    let name = Path::new(file_of(finding)).file_name().unwrap_or_default().to_string_lossy();
    match name.split_once('.') {
        _ if finding.site.position.is_some() => name.into_owned(),
        // Rustc gives a module no file's name, but `CRATE.HASH-cgu.N`, or only a hash.
        Some((crate_name, rest)) if rest.contains("-cgu.") => crate_name.to_owned(),
        None => String::new(),
        Some(_) => name.into_owned(),
    }
}

/// Without the hashes that compilers put into names.
fn lasting_name(name: &str, demangle: fn(&str) -> String) -> String {
    // From ThinLTO, and from -funique-internal-linkage-names.
    let name = [".llvm.", ".__uniq."].iter().fold(name, |name, mark| name.split(mark).next().unwrap_or(name));
    if name.starts_with("_R") {
        return demangle(name);
    }
    // Rust's older mangling ends a path with `17h`, 16 digits and `E`.
    let is_hash = |rest: &str| {
        rest.strip_suffix('E')
            .is_some_and(|hash| hash.len() == 16 && hash.bytes().all(|c| c.is_ascii_hexdigit()))
    };
    match name.rsplit_once("17h") {
        Some((path, rest)) if name.starts_with("_ZN") && is_hash(rest) => format!("{path}E"),
        _ => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::{Position, Site};

    fn finding(folder: &str, line: u32, function: &str) -> Finding {
        let position = Some(Position { file: format!("{folder}/a.rs"), line, ..Position::default() });
        let site = Site { position, function: Some(function.to_owned()), ..Site::default() };
        Finding { lint: "family-name".to_owned(), ..Finding::new(folder).symbol("f").at(site) }
    }

    fn fingerprints(mut findings: Vec<Finding>) -> Vec<String> {
        set_fingerprints(&mut findings, str::to_owned);
        findings.into_iter().map(|finding| finding.fingerprint).collect()
    }

    #[test]
    fn the_hash_in_a_rust_module_does_not_count() {
        let of =
            |name: &str| fingerprints(vec![Finding { source_file: name.to_owned(), ..Finding::default() }]);
        assert_eq!(of("app.4717dc0c2889b502-cgu.0"), of("app.99b1dc0c2889b5aa-cgu.3"));
        assert_ne!(of("app.4717dc0c2889b502-cgu.0"), of("dep.4717dc0c2889b502-cgu.0"));
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn fingerprints_differ_and_outlast_a_move(
            lines in proptest::collection::btree_set(1..50u32, 1..6), shift in 0..1000u32, hashes: [u64; 2]
        ) {
            let version = |folder, shift, hash: u64| {
                let function = |line: u32| format!("_ZN1a2f{}17h{hash:016x}E.llvm.{hash}", line % 2);
                fingerprints(lines.iter().map(|line| finding(folder, line + shift, &function(*line))).collect())
            };
            let before = version("old", 0, hashes[0]);
            prop_assert_eq!(BTreeSet::from_iter(&before).len(), lines.len());
            prop_assert_eq!(before, version("new/deeper", shift, hashes[1]));
        }
    }
}
