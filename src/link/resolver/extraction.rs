//! Which members of archives a linker extracts. The order matters where several define one name.

use std::ops::Range;

use super::{AbsenceCause, Resolution, Resolved};
use crate::facts::Strength;

impl<'a> Resolution<'a> {
    /// Ld.lld remembers what each member offers, and extracts the first one as soon as it is needed.
    pub(super) fn search_as_lld(&mut self) {
        for file in 0..self.files.len() {
            if self.files[file].archive.is_some() { self.offer(file) } else { self.load(file) }
        }
        // It applies `--wrap` last, so the wrapped symbol's own member has been extracted too.
        let mut redirected: Vec<_> = self.rules.redirected.iter().collect();
        redirected.sort();
        for (name, target) in redirected {
            let is_needed = match self.table.get(&**name) {
                Some(Resolved::Defined(_, Strength::Weak)) => false,
                known => known.is_some() || self.wanted.contains(&**name),
            };
            if let Some(member) = self.want(target).filter(|_| is_needed) {
                self.load(member);
            }
        }
    }

    fn offer(&mut self, member: usize) {
        for name in &self.files[member].symbols.defined {
            let known = self.table.entry(name).or_insert(Resolved::Absent(AbsenceCause::Undefined));
            if matches!(known, Resolved::Absent(_)) {
                *known = Resolved::Lazy(member);
                if self.wanted.contains(&**name) {
                    return self.load(member);
                }
            }
        }
    }

    /// The member that must be extracted for this name, if there is one.
    fn want(&mut self, name: &'a str) -> Option<usize> {
        self.wanted.insert(name);
        match self.table.get(name) {
            Some(&Resolved::Lazy(member)) if !self.is_loaded[member] => Some(member),
            _ => None,
        }
    }

    /// Adds a file and the members that it needs, depth first.
    pub(super) fn load(&mut self, file: usize) {
        self.define(file);
        let mut stack = vec![self.files[file].symbols.undefined.iter()];
        while let Some(references) = stack.last_mut() {
            let Some(name) = references.next() else {
                stack.pop();
                continue;
            };
            if let Some(member) = self.want(if self.rules.is_gnu { self.rules.redirect(name) } else { name })
            {
                self.define(member);
                stack.push(self.files[member].symbols.undefined.iter());
            }
        }
    }

    /// GNU ld goes through an archive, or a group, until that extracts no more, and never returns to it.
    pub(super) fn search_as_gnu(&mut self) {
        let (mut groups, mut next) = (self.rules.groups.iter().peekable(), 0);
        while next < self.files.len() {
            let part =
                groups.next_if(|group| group.start == next).cloned().unwrap_or_else(|| self.archive_at(next));
            while self.sweep(part.clone()) {}
            for member in part.clone().filter(|&member| !self.is_loaded[member]) {
                for name in &self.files[member].symbols.defined {
                    self.table.entry(name).or_insert(Resolved::Absent(AbsenceCause::Passed(member)));
                }
            }
            next = part.end;
        }
    }

    /// The members of the archive that starts here, or else this one file.
    fn archive_at(&self, first: usize) -> Range<usize> {
        let archive = self.files[first].archive;
        first
            ..first
                + self.files[first..]
                    .iter()
                    .take_while(|file| archive.is_some() && file.archive == archive)
                    .count()
                    .max(1)
    }

    /// Goes through these files once, and tells whether it has added any.
    fn sweep(&mut self, files: Range<usize>) -> bool {
        let (mut has_added, mut next) = (false, files.start);
        while next < files.end {
            let archive = self.archive_at(next);
            // It takes each member in turn, and starts over if it has taken one.
            while archive.clone().filter(|&file| self.add_if_needed(file)).count() > 0 {
                has_added = true;
            }
            next = archive.end;
        }
        has_added
    }

    fn add_if_needed(&mut self, file: usize) -> bool {
        let is_needed = |name: &String| {
            self.wanted.contains(&**name)
                && matches!(self.table.get(&**name), None | Some(Resolved::Absent(_)))
        };
        let own = self.files[file];
        let is_added =
            !self.is_loaded[file] && (own.archive.is_none() || own.symbols.defined.iter().any(is_needed));
        if is_added {
            self.load(file);
        }
        is_added
    }
}
