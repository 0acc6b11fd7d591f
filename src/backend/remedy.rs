//! Finds the change of subtarget under which the backend takes an operation that it has rejected.
//!
//! LLVM keeps no list of what an intrinsic needs, so this tries the target's features and processors.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;

use super::{Backend, Extract, Probe, Rejection};
use crate::analysis::{Analysis, ModuleContext, Proof, walk};
use crate::llvm::{Id, Machine, Processor, isolate};
use crate::sys::{Child, Task};

/// How many compiles the searches of one module may take. Each takes some milliseconds.
const MOST_TRIALS: usize = 600;

/// What the function must be compiled with. One of the two may be absent.
#[derive(Clone, Default)]
pub struct Remedy {
    pub cpu: Option<String>,
    pub feature: Option<String>,
}

#[derive(Default)]
struct RemedySearch {
    /// By the intrinsic and the attributes of its caller.
    known: RefCell<FxHashMap<(String, Id), Option<Remedy>>>,
    trials: Cell<usize>,
}

impl Analysis for RemedySearch {
    type Output<'m> = Self;

    fn run(_: &ModuleContext) -> Self {
        Self::default()
    }
}

impl<'m> Backend<'_, 'm> {
    /// The least that makes the backend take this intrinsic. None if nothing does, or nothing was found in time.
    pub fn remedy(self, rejection: &Rejection<'m>, intrinsic: &str) -> Option<Remedy> {
        // A replay for blame, and a crash report, print no help.
        if self.cx.build.proof == Proof::Nothing {
            return None;
        }
        let mut known = self.cx.get::<RemedySearch>().known.borrow_mut();
        let search = || match self.cx.triple().is_gpu() {
            true => self.find_gpu(rejection),
            false => self.find_feature(rejection, intrinsic),
        };
        let key = (intrinsic.to_owned(), rejection.function.function_attributes());
        known.entry(key).or_insert_with(search).clone()
    }

    /// Whether the backend takes the operation once its function no longer keeps a frame pointer.
    pub fn takes_without_frame_pointer(self, rejection: &Rejection<'m>) -> bool {
        rejection.function.string_attribute("frame-pointer").is_some_and(|kind| kind != "none")
            && self.first_taken(rejection, &[Remedy::default()], "frame-pointer").is_some()
    }

    fn find_feature(self, rejection: &Rejection<'m>, intrinsic: &str) -> Option<Remedy> {
        let implied: FxHashMap<_, _> = self.cx.triple().features().into_iter().collect();
        let closure = |feature: &String| -> Vec<String> {
            let direct = |feature| implied.get(feature).into_iter().flatten();
            walk([feature], direct).cloned().collect()
        };
        let first_taken = |mut features: Vec<String>, name: &str| {
            let letters = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "");
            // Most intrinsics have their feature in their name. Of the rest, the smallest come first.
            features.sort_by_cached_key(|it| {
                (!letters(name).contains(&letters(it)), closure(it).len(), it.clone())
            });
            let remedies = features.into_iter().map(|feature| Remedy { cpu: None, feature: Some(feature) });
            self.first_taken(rejection, &Vec::from_iter(remedies), "")
        };
        let enough = first_taken(implied.keys().cloned().collect(), intrinsic)?;
        // It may have helped only by a feature that it implies.
        first_taken(closure(enough.feature.as_ref()?), "").or(Some(enough))
    }

    /// A GPU's features cannot be switched on one by one. NVPTX also has the version of PTX as a feature.
    fn find_gpu(self, rejection: &Rejection<'m>) -> Option<Remedy> {
        let triple = self.cx.triple();
        let mut versions: Vec<_> = triple.features().into_iter().map(|(name, _)| name).collect();
        versions.retain(|name| name.starts_with("ptx"));
        let mut cpus = triple.processors();
        cpus.retain(|name| name.starts_with("sm_") || (name.starts_with("gfx") && !name.contains('-')));
        let (versions, cpus) = (by_age(versions), by_age(cpus));
        let own = rejection.function.string_attribute("target-cpu").unwrap_or(self.processor().cpu.into());
        let newer = cpus.iter().position(|cpu| *cpu == own).map_or(0, |own| own + 1);
        let with_newest =
            |cpu: Option<&String>| Remedy { cpu: cpu.cloned(), feature: versions.last().cloned() };
        let remedies: Vec<_> =
            [None].into_iter().chain(cpus[newer..].iter().map(Some)).map(with_newest).collect();
        let enough = self.first_taken(rejection, &remedies, "")?;
        let with_version = |feature: Option<&String>| Remedy { feature: feature.cloned(), ..enough.clone() };
        let remedies: Vec<_> =
            [None].into_iter().chain(versions.iter().map(Some)).map(with_version).collect();
        let least = self.first_taken(rejection, &remedies, "").unwrap_or(enough);
        (least.cpu.is_some() || least.feature.is_some()).then_some(least)
    }

    /// `dropped` is an attribute that the function loses too.
    fn first_taken(self, rejection: &Rejection<'m>, remedies: &[Remedy], dropped: &str) -> Option<Remedy> {
        let extract = match rejection.probe {
            Probe::InContext(_) => Extract::Body(*rejection.function),
            probe => Extract::Probes(vec![probe]),
        };
        let trials = &self.cx.get::<RemedySearch>().trials;
        let may_try = |_: &&Remedy| trials.replace(trials.get() + 1) < MOST_TRIALS;
        let is_taken = |remedy: &&Remedy| {
            let task = Task::new("compile a rejected operation for another subtarget", 5);
            matches!(
                isolate::run(task, |child| self.compile_with(child, &extract, remedy, dropped)),
                Ok(Some(()))
            )
        };
        remedies.iter().take_while(may_try).find(is_taken).cloned()
    }

    /// LLVM ends the child if it rejects the code.
    fn compile_with(
        self,
        child: &Child,
        extract: &Extract<'m>,
        remedy: &Remedy,
        dropped: &str,
    ) -> Option<()> {
        let (cx, own) = (self.cx, self.processor());
        isolate::abort_on_errors(child, cx.module);
        let mut module = extract.copy(child, cx)?;
        module.strip_debug_info();
        module.remove_attributes(&[dropped]);
        let feature = remedy.feature.iter().map(|feature| format!("+{feature}"));
        let added: Vec<_> =
            own.added_features.split_terminator(',').map(str::to_owned).chain(feature).collect();
        let added = added.join(",");
        let mut processor = Processor { added_features: &added, ..own };
        if let Some(cpu) = &remedy.cpu {
            // Clang spells the old processor's features out.
            module.remove_attributes(&["target-cpu", "target-features"]);
            let versions = own.features.split(',').find(|feature| feature.starts_with("+ptx"));
            (processor.cpu, processor.features) = (cpu, versions.unwrap_or_default());
        }
        let (level, host) = (cx.compilation.opt_level, cx.compilation.host_machine);
        Machine::new(child, cx.triple(), processor, level, Some(cx.module), host)?
            .emit(module, false, true)
            .map(drop)
    }
}

/// Oldest first. AMD counts in hexadecimal, as in `gfx90a`, whereas the letter in `sm_90a` marks a variant.
fn by_age(mut names: Vec<String>) -> Vec<String> {
    let number = |name: &str| match name.strip_prefix("gfx") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => name.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok(),
    };
    names.sort_by_cached_key(|name| (number(name), name.clone()));
    names
}

#[cfg(test)]
mod tests {
    #[test]
    fn processors_and_versions_are_sorted_by_age() {
        for names in [
            ["gfx600", "gfx908", "gfx90a", "gfx942", "gfx1010"],
            ["sm_75", "sm_90", "sm_90a", "sm_100", "sm_100f"],
            ["ptx32", "ptx70", "ptx88", "ptx90", "ptx100"],
        ] {
            assert_eq!(super::by_age(names.iter().rev().map(|&name| name.to_owned()).collect()), names);
        }
    }
}
