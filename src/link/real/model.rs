//! A linker's inputs, resolved as that linker has resolved them.

use std::cell::OnceCell;
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::liveness::LiveSections;
use super::{MissingSymbol, RealLink};
use crate::facts::Source;
use crate::link::{AbsenceCause, LinkerFile, LinkerRules, Resolution};
use crate::llvm::is_runtime_name;
use crate::object::linker::{LinkerArguments, LinkerInput, LinkerInputs, LinkerScript};
use crate::object::sections::{self, ObjectSections};
use crate::object::{Packing, display_name};

/// What the linker did.
#[derive(Clone, Copy)]
pub struct LinkOutcome<'a> {
    /// The linked file. None if the link failed.
    pub output: Option<&'a [u8]>,
    pub lto: LtoCoverage,
    /// How many of the inputs, at their end, are the objects that LTO made.
    pub lto_objects: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum LtoCoverage {
    Whole,
    /// Some of its objects cannot be found.
    Partial,
}

pub struct LinkModel<'a> {
    pub(super) arguments: &'a LinkerArguments,
    pub(super) files: &'a [LinkerInput],
    pub(super) scripts: &'a [LinkerScript],
    pub(super) rules: &'a LinkerRules,
    pub(super) resolution: Resolution<'a>,
    outcome: LinkOutcome<'a>,
    /// Whether every input was found.
    is_whole: bool,
    sections: Vec<OnceCell<ObjectSections<'a>>>,
    liveness: OnceCell<LiveSections>,
}

impl LinkerRules {
    pub fn of(arguments: &LinkerArguments, inputs: &LinkerInputs, is_gnu: bool) -> Self {
        let scripts = &inputs.scripts;
        let mut rules = Self { is_gnu, roots: arguments.roots.clone(), ..Self::default() };
        let of_script = || scripts.iter().rev().find_map(|script| script.entry.clone());
        rules.roots.push(arguments.entry.clone().or_else(of_script).unwrap_or_else(|| "_start".to_owned()));
        arguments.wrapped.iter().for_each(|symbol| rules.wrap(symbol));
        // Ld.lld supplies this one, if no start-up file does.
        rules.assigned.extend((!is_gnu).then(|| ("__dso_handle".to_owned(), None)));
        for script in scripts {
            // GNU ld keeps the target of an alias only if the alias is used.
            let targets: FxHashSet<_> =
                script.aliases.iter().map(|(_, target)| target).filter(|_| is_gnu).collect();
            rules.roots.extend(script.references.iter().filter(|name| !targets.contains(name)).cloned());
            rules.assigned.extend(script.symbols.iter().map(|name| (name.clone(), None)));
            rules
                .assigned
                .extend(script.aliases.iter().map(|(name, target)| (name.clone(), Some(target.clone()))));
        }
        let mut start = 0;
        for files in inputs.files.chunk_by(|left, right| left.group == right.group) {
            rules.groups.extend(files[0].group.map(|_| start..start + files.len()));
            start += files.len();
        }
        rules
    }
}

fn resolve<'a>(inputs: &'a [LinkerInput], rules: &'a LinkerRules) -> Resolution<'a> {
    let file = |input: &'a LinkerInput| LinkerFile {
        symbols: &input.symbols,
        archive: input.archive,
        is_bitcode: input.is_bitcode(),
    };
    Resolution::new(inputs.iter().map(file).collect(), rules)
}

/// The bitcode that goes into LTO, apart from members that only a backend's calls may need.
pub fn bitcode_taken(inputs: &LinkerInputs, rules: &LinkerRules) -> Vec<LinkerInput> {
    if !inputs.files.iter().any(LinkerInput::is_bitcode) {
        return Vec::new();
    }
    let resolution = resolve(&inputs.files, rules);
    let taken = inputs
        .files
        .iter()
        .enumerate()
        .filter(|&(file, input)| input.is_bitcode() && resolution.is_loaded(file));
    taken.map(|(_, input)| input.clone()).collect()
}

impl<'a> LinkModel<'a> {
    pub fn new(
        arguments: &'a LinkerArguments,
        inputs: &'a LinkerInputs,
        rules: &'a LinkerRules,
        outcome: LinkOutcome<'a>,
    ) -> Self {
        let (given, made) = inputs.files.split_at(inputs.files.len() - outcome.lto_objects);
        let mut resolution = resolve(given, rules);
        if !made.is_empty() {
            if !rules.is_gnu {
                resolution.extract_bitcode(is_runtime_name);
            }
            resolution.finish_lto(made.iter().map(|object| &*object.symbols));
        }
        Self {
            arguments,
            files: &inputs.files,
            scripts: &inputs.scripts,
            rules,
            resolution,
            outcome,
            is_whole: inputs.problems.is_empty(),
            sections: inputs.files.iter().map(|_| OnceCell::new()).collect(),
            liveness: OnceCell::new(),
        }
    }

    /// The files that are part of the link, with their indices.
    pub fn loaded(&self) -> impl Iterator<Item = (usize, &'a LinkerInput)> {
        self.files.iter().enumerate().filter(|&(index, _)| self.resolution.is_loaded(index))
    }

    /// Those of them whose machine code goes into the output.
    pub(super) fn objects(&self) -> impl Iterator<Item = (usize, &'a LinkerInput)> {
        self.loaded().filter(|(_, file)| !file.is_bitcode() && !file.symbols.is_shared)
    }

    /// Whether all of the bitcode has become objects that are known.
    pub(super) fn has_lto_output(&self) -> bool {
        self.outcome.lto_objects > 0 && self.outcome.lto == LtoCoverage::Whole
    }

    pub(super) fn is_from_lto(&self, file: usize) -> bool {
        file + self.outcome.lto_objects >= self.files.len()
    }

    pub fn source(&self, file: usize) -> Source {
        let (LinkerInput { path, member, .. }, output): (_, &Path) =
            (&self.files[file], &self.arguments.output);
        match self.is_from_lto(file) {
            true => Source {
                input: display_name(output),
                member: Some("LTO".to_owned()),
                packing: Packing::default(),
            },
            false => {
                let packing = Packing { archive_slot: member.as_ref().map(|_| file), target: None };
                Source { input: display_name(path), member: member.clone(), packing }
            }
        }
    }

    pub(super) fn sections(&self, file: usize) -> &ObjectSections<'a> {
        self.sections[file].get_or_init(|| sections::read(self.files[file].content()))
    }

    /// Whether this section of this file reaches the output.
    pub(super) fn is_live(&self, file: usize, section: usize) -> bool {
        self.liveness.get_or_init(|| LiveSections::of(self)).has(file, section)
    }

    /// The symbols that LTO must keep, because something other than bitcode may use them.
    pub fn visible_to_lto(&self) -> FxHashSet<String> {
        let given = || self.loaded().filter(|&(file, _)| !self.is_from_lto(file)).map(|(_, input)| input);
        let exports = self.arguments.is_shared || self.arguments.exports_all;
        let used = given().filter(|input| !input.is_bitcode()).flat_map(|input| &input.symbols.undefined);
        let exported =
            given().filter(|input| input.is_bitcode() && exports).flat_map(|input| &input.symbols.defined);
        used.chain(exported).chain(&self.rules.roots).chain(self.rules.redirected.values()).cloned().collect()
    }

    pub fn real_link(&self) -> RealLink {
        let mut missing = FxHashMap::default();
        let is_alone = self.arguments.is_shared && !self.files.iter().any(|file| file.symbols.is_shared);
        for (file, input) in self.objects().filter(|_| self.is_whole) {
            for name in &input.symbols.undefined {
                let absence = self.resolution.absence(name, file);
                missing.extend(
                    absence.and_then(|absence| Some((name.clone(), self.confirm(name, absence, is_alone)?))),
                );
            }
        }
        // The groups are of files, and the lints get only those that were extracted.
        let rules = LinkerRules { groups: Vec::new(), ..self.rules.clone() };
        let mut paths: Vec<_> =
            self.files.iter().filter(|_| !missing.is_empty()).map(|it| &it.path).collect();
        paths.dedup();
        let files = paths.into_iter().map(|path| path.display().to_string()).collect();
        RealLink { rules, missing, files, has_failed: self.outcome.output.is_none() }
    }

    /// The model only suspects. None unless what the linker did bears it out.
    fn confirm(&self, name: &str, absence: AbsenceCause, is_alone: bool) -> Option<MissingSymbol> {
        let origin = |file| self.source(file).origin();
        let is_rejected = self.outcome.output.is_none() && self.arguments.rejects_undefined();
        // Ld.lld extracts the member without compiling it, and gives the symbol the address 0.
        let is_null = || {
            let has_definition = self.outcome.output.map(|output| sections::has_definition(output, name));
            has_definition.is_none_or(|has| has != Some(true)) && !self.rules.is_gnu
        };
        match absence {
            AbsenceCause::Dropped(_) if !self.has_lto_output() => None,
            AbsenceCause::Late(file) if is_rejected || is_null() => Some(MissingSymbol::Late(origin(file))),
            AbsenceCause::Dropped(file)
                if self.files[file].archive.is_some() && !is_rejected && self.is_null_in_output(name) =>
            {
                Some(MissingSymbol::Late(origin(file)))
            }
            AbsenceCause::Dropped(file) if is_rejected => Some(MissingSymbol::Dropped(origin(file))),
            AbsenceCause::Passed(file) if is_rejected => Some(MissingSymbol::Passed(origin(file))),
            AbsenceCause::Undefined if is_rejected => Some(MissingSymbol::Undefined),
            AbsenceCause::Undefined if is_alone && self.outcome.output.is_some() => {
                Some(MissingSymbol::Imported)
            }
            _ => None,
        }
    }

    /// The model extracts bitcode for any target's runtime functions, and the linker only for its own's.
    fn is_null_in_output(&self, name: &str) -> bool {
        let has_definition = self.outcome.output.and_then(|output| sections::has_definition(output, name));
        has_definition.map_or(!self.arguments.is_shared, |has| !has)
    }
}
