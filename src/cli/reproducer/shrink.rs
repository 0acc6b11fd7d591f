//! Drops modules and definitions for as long as a finding still shows.

use rustc_hash::FxHashSet;

use super::Subject;
use super::extract::{named_definitions, used_definitions};
use crate::analysis::walk;
use crate::cli::load::Loader;
use crate::cli::run;
use crate::llvm::{Context, Global, Module, OwnedModule, isolate};
use crate::model::Finding;
use crate::object::Input;
use crate::sys::{Child, Task};

/// How many smaller versions are tried for one finding.
const ATTEMPTS: usize = 80;

pub(super) struct Shrinker<'a> {
    subject: &'a Subject,
    attempts: usize,
}

impl<'a> Shrinker<'a> {
    pub fn new(subject: &'a Subject) -> Self {
        Self { subject, attempts: ATTEMPTS }
    }

    /// The text of the fewest and smallest modules found that still show the finding.
    pub fn shrink(
        &mut self,
        own: Option<Vec<u8>>,
        companions: impl FnOnce() -> Vec<Vec<u8>>,
    ) -> Option<Vec<Vec<u8>>> {
        let mut modules: Vec<_> = own.into_iter().collect();
        if !self.shows(&modules) {
            let others = companions();
            others.first()?;
            modules.extend(others);
            self.shows(&modules).then_some(())?;
            modules = self.fewest(modules, |this, modules| this.shows(modules));
        }
        for index in 0..modules.len() {
            modules[index] = self.shrink_module(&modules, index)?;
        }
        Some(modules)
    }

    fn shrink_module(&mut self, modules: &[Vec<u8>], index: usize) -> Option<Vec<u8>> {
        let mut best = self.edit(&modules[index], |_| ())?;
        let mut try_edit = |this: &mut Self, source: &[u8], change: &dyn Fn(&mut OwnedModule)| {
            let text = this.edit(source, change)?;
            let mut modules = modules.to_vec();
            modules[index].clone_from(&text);
            (text == best || this.shows(&modules)).then(|| best.clone_from(&text)).map(|()| text)
        };
        let mut source = modules[index].clone();
        let simplifications: [fn(&mut OwnedModule); 2] =
            [|module| module.strip_debug_info(), |module| module.clear_assembly()];
        for change in simplifications {
            source = try_edit(self, &source, &change).unwrap_or(source);
        }
        let keep_only = |kept: &[usize]| {
            let kept: FxHashSet<_> = kept.iter().copied().collect();
            move |module: &mut OwnedModule| {
                let mut positions = 0..;
                module
                    .drop_definitions(|_| positions.next().is_some_and(|position| !kept.contains(&position)));
            }
        };
        let guesses = self.read(&source, |module| guesses(module.view(), &self.subject.finding))?;
        let start = guesses
            .into_iter()
            .find(|kept| try_edit(self, &source, &keep_only(kept)).is_some())
            .unwrap_or_default();
        self.fewest(start, |this, kept| try_edit(this, &source, &keep_only(kept)).is_some());
        Some(best)
    }

    /// Removes ever smaller runs of items, for as long as `suffices` agrees.
    fn fewest<T: Clone>(
        &mut self,
        mut items: Vec<T>,
        mut suffices: impl FnMut(&mut Self, &[T]) -> bool,
    ) -> Vec<T> {
        let mut length = items.len();
        while length > 1 {
            length = length.div_ceil(2);
            let mut start = 0;
            while start < items.len() && items.len() > 1 && self.attempts > 0 {
                self.attempts -= 1;
                let rest = [&items[..start], &items[items.len().min(start + length)..]].concat();
                if suffices(self, &rest) { items = rest } else { start += length }
            }
        }
        items
    }

    fn read<T: serde::Serialize + serde::de::DeserializeOwned>(
        &self,
        content: &[u8],
        ask: impl Fn(&mut OwnedModule) -> T,
    ) -> Option<T> {
        let work = |child: &Child| {
            let context = Context::new(child);
            let (mut module, _) = Loader::new(self.subject.options.clone())
                .load(child, &context, content, "input", false)
                .ok()?;
            Some(ask(&mut module))
        };
        isolate::run(Task::new("shrink a reproducer", 600), work).ok()?
    }

    fn edit(&self, content: &[u8], change: impl Fn(&mut OwnedModule)) -> Option<Vec<u8>> {
        self.read(content, |module| {
            change(module);
            module.text()
        })
    }

    pub fn count_instructions(&self, content: &[u8]) -> usize {
        let count =
            |module: &mut OwnedModule| module.view().functions().flat_map(|it| it.instructions()).count();
        self.read(content, count).unwrap_or(0)
    }

    pub fn shows(&self, modules: &[Vec<u8>]) -> bool {
        let input = |(argument, content): (usize, &Vec<u8>)| {
            Input::from_bytes(argument.to_string(), argument, content.clone())
        };
        let inputs: Vec<_> = modules.iter().enumerate().map(input).collect();
        let (run, finding) = (run::lint(&inputs, &self.subject.options, false), &self.subject.finding);
        let is_same = |found: &Finding| {
            found.is_like(finding) && (&found.pass, found.level) == (&finding.pass, finding.level)
        };
        run.problems().is_empty() && run.report.findings.iter().any(is_same)
    }
}

/// Sets of definitions, by position, that may be enough: those that the finding names, those
/// and all that they refer to, and everything.
fn guesses<'m>(module: Module<'m>, finding: &Finding) -> [Vec<usize>; 3] {
    let definitions: Vec<_> = module.globals().filter(|global| !global.is_declaration()).collect();
    let named = named_definitions(module, finding);
    let reached: FxHashSet<_> = walk(named.iter().copied(), used_definitions).collect();
    let positions = |keeps: &dyn Fn(Global<'m>) -> bool| {
        (0..definitions.len()).filter(|&position| keeps(definitions[position])).collect()
    };
    [
        positions(&|global| named.contains(&global)),
        positions(&|global| reached.contains(&global)),
        positions(&|_| true),
    ]
}
