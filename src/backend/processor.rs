//! The processor that a module is for, and whether the backend takes it.

use std::cell::RefCell;

use rustc_hash::FxHashSet;

use super::{Backend, Extract, Probe, Verdict};
use crate::analysis::{Analysis, ModuleContext};
use crate::llvm::{Diagnostic, Function};

/// What all functions have in common, which is what the front end's own target machine had.
/// BPF and NVPTX read only the machine's, and so does module assembly on every target.
pub(super) fn own_processor(cx: &ModuleContext) -> (String, String) {
    let has_bodies = cx.module.functions().any(|function| function.is_emitted());
    let counts = |function: &Function| match has_bodies {
        true => function.is_emitted(),
        false => function.string_attribute("target-cpu").is_some(),
    };
    let mut subtargets = subtargets(cx.module.functions().filter(counts)).into_iter();
    let Some(Subtarget { mut cpu, features, .. }) = subtargets.next() else { return Default::default() };
    let mut common: Vec<_> = features.split(',').collect();
    for other in subtargets {
        if other.cpu != cpu {
            cpu.clear();
        }
        common.retain(|feature| other.features.split(',').any(|theirs| theirs == *feature));
    }
    (if cx.triple().knows_cpu(&cpu) { cpu } else { String::new() }, common.join(","))
}

/// Its names are empty where the function has no such attribute.
pub struct Subtarget<'m> {
    pub function: Function<'m>,
    pub cpu: String,
    pub features: String,
}

/// Each distinct one, with the first function that has it.
pub fn subtargets<'m>(functions: impl Iterator<Item = Function<'m>>) -> Vec<Subtarget<'m>> {
    let (mut attributes, mut names) = (FxHashSet::default(), FxHashSet::default());
    let distinct = functions.filter(|function| attributes.insert(function.function_attributes()));
    let describe = |function: Function<'m>| {
        let [cpu, features] =
            ["target-cpu", "target-features"].map(|key| function.string_attribute(key).unwrap_or_default());
        names.insert((cpu.clone(), features.clone())).then(|| Subtarget {
            function,
            cpu: cpu.into(),
            features: features.into(),
        })
    };
    distinct.filter_map(describe).collect()
}

pub struct ProcessorFault<'m> {
    pub subtarget: Subtarget<'m>,
    /// Whether LLVM has a processor of that name.
    pub is_known: bool,
    /// Why the backend fails on the whole module, if it does.
    pub rejection: Option<Diagnostic>,
    /// Whether the backend gets through the module all the same.
    pub(super) compiles: bool,
}

/// The first processor that LLVM does not know, or for which it cannot compile an empty function.
pub struct ProcessorCheck;

impl Analysis for ProcessorCheck {
    type Output<'m> = Option<ProcessorFault<'m>>;

    fn run<'m>(cx: &ModuleContext<'m>) -> Option<ProcessorFault<'m>> {
        let backend = Backend::of(cx);
        if !backend.exists() || backend.needs_whole_modules() {
            return None;
        }
        let live = cx.module.functions().filter(|function| cx.is_live(**function));
        subtargets(live).into_iter().find_map(|subtarget| {
            let is_known = subtarget.cpu.is_empty() || cx.triple().knows_cpu(&subtarget.cpu);
            if is_known && !is_refused(backend, &subtarget) {
                return None;
            }
            let (rejection, compiles) = match cx.backend_run() {
                Some(run) => (run.errors.first().cloned(), run.errors.is_empty()),
                None => match backend.compile_briefly() {
                    Some(verdict) => (verdict.rejection().cloned(), verdict.rejection().is_none()),
                    None => (None, false),
                },
            };
            (!is_known || rejection.is_some()).then_some(ProcessorFault {
                subtarget,
                is_known,
                rejection,
                compiles,
            })
        })
    }
}

fn is_refused<'m>(backend: Backend<'_, 'm>, subtarget: &Subtarget<'m>) -> bool {
    thread_local! {
        /// The modules of a build share a few subtargets, so each is tried once.
        static ACCEPTED: RefCell<FxHashSet<String>> = RefCell::default();
    }
    let (cx, default) = (backend.cx, backend.processor());
    let cpu = if subtarget.cpu.is_empty() { default.cpu } else { &subtarget.cpu };
    let features = [default.features, &subtarget.features, default.added_features].join(",");
    let is_past_doubt = match cx.backend_run() {
        Some(run) => run.errors.is_empty(),
        None => is_everyday(cx, cpu, &features) || is_hosts_own(cx, subtarget),
    };
    let key = format!("{} {cpu} {features}", cx.triple().text);
    if is_past_doubt || ACCEPTED.with_borrow(|accepted| accepted.contains(&key)) {
        return false;
    }
    let extract = Extract::Probes(vec![Probe::Subtarget(subtarget.function)]);
    match backend.start_children(std::slice::from_ref(&extract), None).remove(0) {
        Ok(Verdict::Rejected(_)) => return true,
        Ok(Verdict::Emitted(_)) => _ = ACCEPTED.with_borrow_mut(|accepted| accepted.insert(key)),
        Err(why) => backend.record_gap(&extract, &why),
    }
    false
}

/// These two targets refuse a subtarget only for what it lacks.
fn is_everyday(cx: &ModuleContext, cpu: &str, features: &str) -> bool {
    let triple = cx.triple();
    let has_its_mode = || {
        let is_default = matches!(cpu, "" | "generic") || triple.architecture != "x86_64";
        is_default || triple.features_of(cpu).is_some_and(|own| own.iter().any(|feature| feature == "64bit"))
    };
    matches!(triple.intrinsic_prefix, "x86" | "aarch64")
        && !features.split(',').any(|feature| feature.starts_with('-'))
        && has_its_mode()
}

/// A front end checks the processor that it is told to compile for.
fn is_hosts_own(cx: &ModuleContext, subtarget: &Subtarget) -> bool {
    !subtarget.cpu.is_empty() && cx.compilation.host_machine.is_some_and(|host| host.cpu() == subtarget.cpu)
}
