//! Which input sections reach the output, after comdats, `/DISCARD/` and `--gc-sections`.

use rustc_hash::FxHashMap;

use super::LinkModel;
use crate::object::linker::SectionPattern;
use crate::object::sections::{InputSection, RelocationGoal};

/// The index of a file, and of a section in it.
type SectionId = (usize, usize);

/// Start-up code finds these by their place, and no relocation leads to them.
const KEPT_BY_NAME: [&str; 7] = [".init", ".fini", ".jcr", ".ctors", ".dtors", ".init_array", ".fini_array"];

pub(super) struct LiveSections(Vec<Vec<bool>>);

impl LiveSections {
    pub fn of(model: &LinkModel) -> Self {
        let mut marker = SectionMarker::new(model);
        for (file, _) in model.objects() {
            for (index, section) in model.sections(file).sections.iter().enumerate() {
                if !model.arguments.collects_garbage || marker.is_root(file, section) {
                    marker.mark((file, index));
                }
            }
        }
        if model.arguments.collects_garbage {
            marker.mark_roots();
            marker.propagate();
        }
        Self(marker.live)
    }

    pub fn has(&self, file: usize, section: usize) -> bool {
        self.0[file].get(section).is_some_and(|&is_live| is_live)
    }
}

struct SectionMarker<'m, 'a> {
    model: &'m LinkModel<'a>,
    live: Vec<Vec<bool>>,
    pending: Vec<SectionId>,
    /// Where each prevailing definition is.
    definitions: FxHashMap<&'a str, SectionId>,
    /// The sections that `__start_NAME` and `__stop_NAME` can stand for.
    by_name: FxHashMap<&'a str, Vec<SectionId>>,
    kept: Vec<[glob::Pattern; 2]>,
    discarded: Vec<[glob::Pattern; 2]>,
}

impl<'m, 'a> SectionMarker<'m, 'a> {
    fn new(model: &'m LinkModel<'a>) -> Self {
        let compile = |pattern: &SectionPattern| {
            Some([glob::Pattern::new(&pattern.file).ok()?, glob::Pattern::new(&pattern.section).ok()?])
        };
        let mut this = Self {
            model,
            live: vec![Vec::new(); model.files.len()],
            pending: Vec::new(),
            definitions: FxHashMap::default(),
            by_name: FxHashMap::default(),
            kept: model.scripts.iter().flat_map(|script| &script.kept).filter_map(compile).collect(),
            discarded: model
                .scripts
                .iter()
                .flat_map(|script| &script.discarded)
                .filter_map(compile)
                .collect(),
        };
        for (file, _) in model.objects() {
            let object = model.sections(file);
            this.live[file] = vec![false; object.sections.len()];
            let prevailing =
                object.globals.iter().filter(|global| model.resolution.definer(global.name) == Some(file));
            this.definitions.extend(prevailing.map(|global| (global.name, (file, global.section))));
            for (index, section) in
                object.sections.iter().enumerate().filter(|(_, section)| !section.name.contains('.'))
            {
                this.by_name.entry(section.name).or_default().push((file, index));
            }
        }
        this
    }

    fn is_among(&self, patterns: &[[glob::Pattern; 2]], file: usize, section: &InputSection) -> bool {
        let input = &self.model.files[file];
        let matches_file = |pattern: &glob::Pattern| {
            input
                .member
                .as_ref()
                .map_or_else(|| pattern.matches_path(&input.path), |member| pattern.matches(member))
        };
        patterns.iter().any(|[of_file, of_section]| of_section.matches(section.name) && matches_file(of_file))
    }

    fn is_root(&self, file: usize, section: &InputSection) -> bool {
        let has_name = |name: &&str| {
            section.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        // `.init.text` is a name that kernels use for ordinary code.
        let is_special = KEPT_BY_NAME[..3].contains(&section.name) || KEPT_BY_NAME[3..].iter().any(has_name);
        section.is_retained
            || is_special
            || section.name == ".eh_frame"
            || self.is_among(&self.kept, file, section)
    }

    fn mark_roots(&mut self) {
        let model = self.model;
        let exports = model.arguments.is_shared || model.arguments.exports_all;
        let assigned = model.rules.roots.iter().map(String::as_str);
        let libraries = model.loaded().filter(|(_, file)| file.symbols.is_shared);
        // A library's own references bind to the program's definition, if there is one.
        let imported = libraries
            .flat_map(|(_, library)| library.symbols.undefined.iter().chain(&library.symbols.defined))
            .map(String::as_str);
        let globals = model.objects().flat_map(|(file, _)| &model.sections(file).globals);
        let exported = globals.filter(|global| exports && global.is_visible).map(|global| global.name);
        assigned.chain(imported).chain(exported).for_each(|name| self.mark_symbol(name));
    }

    fn mark(&mut self, (file, index): SectionId) {
        if self.live[file].get(index) != Some(&false) {
            return;
        }
        let section = &self.model.sections(file).sections[index];
        let is_kept_copy = section.comdat.is_none_or(|comdat| self.model.resolution.keeps(comdat, file));
        if section.is_loaded && is_kept_copy && !self.is_among(&self.discarded, file, section) {
            self.live[file][index] = true;
            self.pending.push((file, index));
        }
    }

    fn mark_symbol(&mut self, name: &str) {
        if let Some(&section) = self.definitions.get(name) {
            self.mark(section);
        } else if let Some(bounded) = name.strip_prefix("__start_").or_else(|| name.strip_prefix("__stop_")) {
            self.by_name.remove(bounded).into_iter().flatten().for_each(|section| self.mark(section));
        }
    }

    fn propagate(&mut self) {
        let model = self.model;
        while let Some((file, index)) = self.pending.pop() {
            let sections = &model.sections(file).sections;
            // Unwind tables keep a personality function, but not the code that they describe.
            let only_describes = |other: usize| {
                sections[index].name == ".eh_frame"
                    && sections.get(other).is_none_or(|other| {
                        other.is_code
                            || other.comdat.is_some()
                            || other.name.starts_with(".gcc_except_table.")
                    })
            };
            sections[index].companions.iter().for_each(|&companion| self.mark((file, companion)));
            for &(_, goal) in &sections[index].relocations {
                match goal {
                    RelocationGoal::Global(name) => self.mark_symbol(model.resolution.referent(name, file)),
                    RelocationGoal::Section(other) if only_describes(other) => {}
                    RelocationGoal::Section(other) => self.mark((file, other)),
                }
            }
        }
    }
}
