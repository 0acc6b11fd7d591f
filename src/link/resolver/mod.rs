//! Symbol resolution: which archive members a linker extracts, and which definition each name gets.
//! It follows ld.lld, and `ir-tests/wrap/generated-links.test` holds it to real linkers' answers.

mod extraction;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::facts::{Strength, Symbols};

/// An object file, a bitcode file, an archive's member or a shared library.
#[derive(Clone, Copy)]
pub struct LinkerFile<'a> {
    pub symbols: &'a Symbols,
    /// For a member that is extracted only if it is needed. Those of one archive share the number.
    pub archive: Option<usize>,
    pub is_bitcode: bool,
}

/// What a linker's options and scripts say about symbols.
#[derive(Clone, Default)]
pub struct LinkerRules {
    /// What the link needs though no file refers to it: the entry point, `-u`, a script's `EXTERN`.
    pub roots: Vec<String>,
    /// From `--defsym` and a script's assignments, each with the symbol that it stands for, if it is an alias.
    pub assigned: FxHashMap<String, Option<String>>,
    /// From `--wrap`: for each name, the one that a reference to it gets.
    pub redirected: FxHashMap<String, String>,
    /// GNU's linkers do not go back to an archive, and redirect only a file's undefined symbols.
    pub is_gnu: bool,
    /// The files in each `--start-group`, in order. Only GNU's linkers heed them.
    pub groups: Vec<Range<usize>>,
}

impl LinkerRules {
    pub fn wrap(&mut self, symbol: &str) {
        self.redirected.insert(symbol.to_owned(), format!("__wrap_{symbol}"));
        self.redirected.insert(format!("__real_{symbol}"), symbol.to_owned());
    }

    fn redirect<'s>(&'s self, name: &'s str) -> &'s str {
        self.redirected.get(name).map_or(name, String::as_str)
    }
}

/// Why a reference finds no definition. Each file is an index of those resolved.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum AbsenceCause {
    Undefined,
    /// This bitcode defined it, and LTO removed or internalised it.
    Dropped(usize),
    /// This member defines it, but is bitcode, and nothing asked for it until LTO had run.
    Late(usize),
    /// This member defines it, but the linker had gone past its archive.
    Passed(usize),
}

#[derive(Clone, Copy)]
enum Resolved {
    Absent(AbsenceCause),
    Lazy(usize),
    Shared(usize),
    Defined(usize, Strength),
}

/// Of several definitions of one name, in the order of the link, the one that a linker takes.
pub fn prevailing<T>(definitions: impl IntoIterator<Item = (T, Strength)>) -> Option<T> {
    let better = |best: (T, Strength), next: (T, Strength)| if next.1 > best.1 { next } else { best };
    definitions.into_iter().reduce(better).map(|(definition, _)| definition)
}

pub struct Resolution<'a> {
    files: Vec<LinkerFile<'a>>,
    rules: &'a LinkerRules,
    table: FxHashMap<&'a str, Resolved>,
    is_loaded: Vec<bool>,
    /// The file whose copy of each comdat is kept.
    comdats: FxHashMap<&'a str, usize>,
    /// The names that something needs.
    wanted: FxHashSet<&'a str>,
    duplicates: Vec<(&'a str, [usize; 2])>,
}

impl<'a> Resolution<'a> {
    /// The files are in the order of the command line.
    pub fn new(files: Vec<LinkerFile<'a>>, rules: &'a LinkerRules) -> Self {
        let (table, comdats, wanted, duplicates) = Default::default();
        let is_loaded = vec![false; files.len()];
        let mut this = Self { files, rules, table, is_loaded, comdats, wanted, duplicates };
        let aliased = rules.assigned.values().flatten();
        this.wanted.extend(rules.roots.iter().chain(aliased).map(String::as_str));
        if rules.is_gnu {
            this.search_as_gnu()
        } else {
            this.search_as_lld()
        }
        this
    }

    /// Extracts the bitcode members that define one of these names. Ld.lld does so before LTO, for
    /// the functions that a backend may call.
    pub fn extract_bitcode(&mut self, is_needed: impl Fn(&str) -> bool) {
        for file in 0..self.files.len() {
            let offers =
                |name: &String| matches!(self.table.get(&**name), Some(&Resolved::Lazy(own)) if own == file);
            let LinkerFile { symbols, is_bitcode, .. } = self.files[file];
            if is_bitcode && symbols.defined.iter().any(|name| offers(name) && is_needed(name)) {
                self.load(file);
            }
        }
    }

    /// Puts the objects that LTO made in the place of the bitcode. They get the next indices.
    pub fn finish_lto(&mut self, objects: impl IntoIterator<Item = &'a Symbols>) {
        for resolved in self.table.values_mut() {
            match *resolved {
                Resolved::Defined(file, _) if self.files[file].is_bitcode => {
                    *resolved = Resolved::Absent(AbsenceCause::Dropped(file));
                }
                Resolved::Lazy(file) if self.files[file].is_bitcode => {
                    *resolved = Resolved::Absent(AbsenceCause::Late(file));
                }
                // GNU's linkers search the archives again.
                Resolved::Absent(AbsenceCause::Passed(file)) => {
                    let is_late = self.files[file].is_bitcode;
                    *resolved = if is_late {
                        Resolved::Absent(AbsenceCause::Late(file))
                    } else {
                        Resolved::Lazy(file)
                    };
                }
                _ => {}
            }
        }
        self.comdats.retain(|_, file| !self.files[*file].is_bitcode);
        let first = self.files.len();
        self.files.extend(objects.into_iter().map(|symbols| LinkerFile {
            symbols,
            archive: None,
            is_bitcode: false,
        }));
        self.is_loaded.resize(self.files.len(), false);
        (first..self.files.len()).for_each(|file| self.load(file));
    }

    /// For a link of which only some inputs are known: a member that nothing here needs may be
    /// needed by the others. It defines only what is not yet defined.
    pub fn assume_all_members(&mut self) {
        for (file, LinkerFile { symbols, .. }) in self.files.iter().enumerate() {
            for name in symbols.defined.iter().filter(|_| !self.is_loaded[file]) {
                let own = Resolved::Defined(file, symbols.binding(name).strength);
                let known = self.table.entry(name).or_insert(own);
                match (*known, own) {
                    (Resolved::Lazy(_) | Resolved::Absent(_), _) => *known = own,
                    (Resolved::Defined(other, theirs), Resolved::Defined(_, ours))
                        if !self.is_loaded[other] && ours > theirs =>
                    {
                        *known = own
                    }
                    _ => {}
                }
            }
        }
    }

    /// Whether the file is part of the link: it is no member, or was extracted.
    pub fn is_loaded(&self, file: usize) -> bool {
        self.is_loaded[file]
    }

    /// The file whose definition of this name prevails.
    pub fn definer(&self, name: &str) -> Option<usize> {
        match self.table.get(name)? {
            Resolved::Defined(file, _) | Resolved::Shared(file) if !self.has_alias(name) => Some(*file),
            _ => None,
        }
    }

    /// The member that defines this name, and that nothing has extracted.
    pub fn offerer(&self, name: &str) -> Option<usize> {
        if let Resolved::Lazy(member) = self.table.get(name)? { Some(*member) } else { None }
    }

    fn has_alias(&self, name: &str) -> bool {
        self.rules.assigned.get(name).is_some_and(Option::is_some)
    }

    /// The name whose definition this file's reference to `name` gets, after `--wrap` and `--defsym`.
    pub fn referent<'s>(&self, name: &'s str, file: usize) -> &'s str
    where
        'a: 's,
    {
        let rules = self.rules;
        let is_own = || rules.is_gnu && self.files[file].symbols.defined.iter().any(|own| own == name);
        let name = if rules.redirected.contains_key(name) && !is_own() { rules.redirect(name) } else { name };
        // Aliases may form a circle.
        let aliases = std::iter::successors(Some(name), |name| rules.assigned.get(*name)?.as_deref());
        aliases.take(rules.assigned.len() + 1).last().unwrap_or(name)
    }

    /// None if this file's reference to `name` finds a definition.
    pub fn absence(&self, name: &str, file: usize) -> Option<AbsenceCause> {
        let name = self.referent(name, file);
        match self.table.get(name) {
            _ if self.rules.assigned.contains_key(name) => None,
            None => Some(AbsenceCause::Undefined),
            Some(Resolved::Absent(absence)) => Some(*absence),
            Some(_) => None,
        }
    }

    /// The names with two strong definitions, and the files that have them.
    pub fn duplicates(&self) -> &[(&'a str, [usize; 2])] {
        &self.duplicates
    }

    /// Whether the link keeps this file's copy of the comdat.
    pub fn keeps(&self, comdat: &str, file: usize) -> bool {
        self.comdats.get(comdat).is_none_or(|&keeper| keeper == file)
    }

    fn define(&mut self, file: usize) {
        self.is_loaded[file] = true;
        let symbols = self.files[file].symbols;
        for name in &symbols.defined {
            let binding = symbols.binding(name);
            let known = self.table.entry(name).or_insert(Resolved::Absent(AbsenceCause::Undefined));
            if binding
                .comdat
                .as_ref()
                .is_some_and(|comdat| *self.comdats.entry(comdat).or_insert(file) != file)
            {
                continue;
            }
            match (*known, binding.strength) {
                (Resolved::Absent(_) | Resolved::Lazy(_), _) if symbols.is_shared => {
                    *known = Resolved::Shared(file)
                }
                _ if symbols.is_shared => {}
                (Resolved::Defined(first, Strength::Strong), Strength::Strong) if first != file => {
                    self.duplicates.push((name, [first, file]));
                }
                (Resolved::Defined(_, theirs), ours) if theirs >= ours => {}
                (_, strength) => *known = Resolved::Defined(file, strength),
            }
        }
    }
}
