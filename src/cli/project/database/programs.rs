//! Guesses which entries are linked together. The database does not say.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::analysis::labels;
use crate::llvm::{Context, Linkage, OwnedModule, isolate};
use crate::model::Gap;
use crate::object::{Input, Payload, native};
use crate::sys::{Child, Task};

/// The names that one entry gives to a link.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct EntrySymbols {
    /// Those that a linker refuses to see twice.
    pub strong: Vec<String>,
    pub others: Vec<String>,
}

impl EntrySymbols {
    /// An input that cannot be read has none. Linting it will tell why.
    pub fn of_all(inputs: &[Input], jobs: usize) -> Vec<Self> {
        let task = Task { parallelism: jobs, ..Task::new("read the symbols of the entries", 600) };
        isolate::map(task, inputs, Self::of, |_| ()).into_iter().map(Result::unwrap_or_default).collect()
    }

    fn of(child: &Child, input: &Input) -> Self {
        let mut symbols = Self::default();
        for part in input.parts(child) {
            // Each processor's image has a copy of the device's symbols.
            let mut add = |name, is_strong: bool| match is_strong && part.packing.target.is_none() {
                true => symbols.strong.push(name),
                false => symbols.others.push(name),
            };
            let context = Context::new(child);
            if let Payload::Native(content) = &part.payload {
                let native = native::symbols(content).unwrap_or_default();
                native
                    .defined
                    .iter()
                    .for_each(|name| add(name.clone(), *native.binding(name) == Default::default()));
            } else if let Some(Ok(module)) =
                part.payload.ir().map(|ir| OwnedModule::parse(&context, ir, "", |_| None))
            {
                for global in
                    module.view().globals().filter(|global| global.is_emitted() && !global.is_local())
                {
                    add(
                        global.link_name(),
                        global.linkage() == Linkage::External && global.comdat().is_none(),
                    );
                }
                labels(&module.view().assembly()).for_each(|label| add(label.to_owned(), false));
            }
        }
        symbols
    }
}

/// CMake keeps a target's objects in `NAME.dir`, and Meson in `NAME.p`.
pub(super) fn target_folder(directory: &Path, object: &Path) -> Option<PathBuf> {
    let is_target =
        |folder: &&Path| folder.extension().is_some_and(|extension| extension == "dir" || extension == "p");
    let object = object.strip_prefix(directory).unwrap_or(object);
    object.ancestors().skip(1).filter(is_target).last().map(|folder| directory.join(folder))
}

/// Entries, by their index, that are linted as one program.
pub(super) struct EntryGroup {
    pub members: Vec<usize>,
    /// What the split keeps from being checked.
    pub gap: Option<Gap>,
}

/// All entries together, or else each target's, or else each alone: the first in which no symbol is defined twice.
pub(super) fn group(symbols: &[EntrySymbols], targets: &[Option<PathBuf>]) -> Vec<EntryGroup> {
    let duplicate = |members: &[usize]| {
        let mut seen = FxHashSet::default();
        members.iter().flat_map(|&member| &symbols[member].strong).find(|name| !seen.insert(*name))
    };
    let gap = |what: &str, name: &str, outcome: &str| {
        let gap = Gap::input(what, format!("`{name}` is defined twice, so {outcome}"));
        Some(gap.cure("select the files of one program, or build with `irlint --wrap`"))
    };
    let all = Vec::from_iter(0..symbols.len());
    let Some(first) = duplicate(&all) else { return vec![EntryGroup { members: all, gap: None }] };
    let mut by_target: BTreeMap<_, Vec<_>> = BTreeMap::new();
    all.into_iter().for_each(|member| by_target.entry(&targets[member]).or_default().push(member));
    let mut groups = Vec::new();
    for (target, members) in by_target {
        match duplicate(&members).or(target.is_none().then_some(first)) {
            None => groups.push(EntryGroup {
                members,
                gap: gap("for faults between targets", first, "each target was linted by itself"),
            }),
            Some(name) => groups.extend(members.into_iter().map(|member| EntryGroup {
                members: vec![member],
                gap: gap(
                    "for faults between files",
                    name,
                    "each file was linted by itself, and the whole-program lints did not run across them",
                ),
            })),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_target_is_the_outermost_folder_of_its_kind_in_the_build() {
        let folder = |object| target_folder(Path::new("/x.dir"), Path::new(object));
        assert_eq!(folder("CMakeFiles/a.dir/b.p/c.o"), Some("/x.dir/CMakeFiles/a.dir".into()));
        assert_eq!(folder("/x.dir/libz.so.1.p/c.o"), Some("/x.dir/libz.so.1.p".into()));
        assert_eq!(folder("/x.dir/c.p"), None);
    }

    proptest! {
        #![proptest_config(crate::model::seeded())]

        #[test]
        fn each_entry_is_in_one_program_without_a_clash(
            entries in prop::collection::vec((prop::collection::btree_set("[a-h]", 0..3), prop::option::of("[xy]")), 1..6)
        ) {
            let targets: Vec<_> = entries.iter().map(|(_, target)| target.as_ref().map(PathBuf::from)).collect();
            let symbols = entries.iter().map(|(names, _)| EntrySymbols { strong: Vec::from_iter(names.clone()), others: vec!["w".to_owned()] });
            let groups = group(&Vec::from_iter(symbols), &targets);
            let mut members: Vec<_> = groups.iter().flat_map(|group| group.members.clone()).collect();
            members.sort();
            prop_assert_eq!(members, Vec::from_iter(0..entries.len()));
            for group in &groups {
                let names: Vec<_> = group.members.iter().flat_map(|&member| &entries[member].0).collect();
                prop_assert_eq!(names.len(), FxHashSet::from_iter(&names).len());
                prop_assert_eq!(group.gap.is_some(), groups.len() > 1);
            }
        }
    }
}
