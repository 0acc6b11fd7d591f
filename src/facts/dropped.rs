//! Functions that the AMDGPU backend drops without a word, for features that their GPU lacks.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::Fact;
use crate::analysis::{CallGraph, ModuleContext};
use crate::backend::{Backend, Extract, Probe, Subtarget, subtargets};
use crate::llvm::{Function, Instruction, Opcode};
use crate::model::Site;

#[derive(Default, Serialize, Deserialize)]
pub struct DroppedFunctions(pub Vec<DroppedFunction>);

impl Fact for DroppedFunctions {
    fn gather(cx: &ModuleContext) -> Self {
        if cx.triple().intrinsic_prefix == "amdgcn" && cx.is_final() {
            Self(gather(cx))
        } else {
            Self::default()
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct DroppedFunction {
    pub name: String,
    pub site: Site,
    pub features: String,
    pub is_kernel: bool,
    /// Whether other modules count on this definition.
    pub is_exported: bool,
    /// Code of this module that will be left with a null pointer.
    pub user: Option<Site>,
    /// Whether a kernel of this module leads to that code.
    pub is_used_by_kernel: bool,
}

#[inline(never)]
fn gather<'m>(cx: &ModuleContext<'m>) -> Vec<DroppedFunction> {
    let has_features =
        |function: &Function| function.is_emitted() && function.string_attribute("target-features").is_some();
    let functions: Vec<_> = cx.module.functions().filter(has_features).collect();
    let subtarget = |function: Function| {
        ["target-cpu", "target-features"]
            .map(|key| function.string_attribute(key).unwrap_or_default().into_owned())
    };
    let mut models = subtargets(functions.iter().copied());
    models.retain(|model| has_extra_feature(cx, model));
    let extracts: Vec<_> =
        models.iter().map(|model| Extract::Probes(vec![Probe::Subtarget(model.function)])).collect();
    let objects = Backend::of(cx).objects(&extracts, "which functions the backend drops");
    let vanishes = objects.into_iter().map(|object| object.is_some_and(|object| !object.defines_probe));
    let vanishing: FxHashMap<_, _> =
        models.iter().map(|model| subtarget(model.function)).zip(vanishes).collect();
    let is_dropped = |function: Function| vanishing.get(&subtarget(function)) == Some(&true);
    let kernels = || cx.module.functions().filter(|function| function.is_kernel()).collect();
    let launched =
        LazyCell::new(|| cx.get::<CallGraph>().usually_reached(kernels()).collect::<FxHashSet<_>>());
    let is_launched =
        |user: &Instruction<'m>| user.function().is_some_and(|holder| launched.contains(&holder));
    let describe = |function: Function<'m>, user: Option<Instruction<'m>>| DroppedFunction {
        name: function.name().into_owned(),
        site: cx.site_of(*function),
        features: function.string_attribute("target-features").unwrap_or_default().into_owned(),
        is_kernel: function.is_kernel(),
        is_exported: function.linkage() == crate::llvm::Linkage::External,
        user: user.map(|user| cx.site(user)),
        is_used_by_kernel: user.as_ref().is_some_and(is_launched),
    };
    let dropped = functions.into_iter().filter(|&function| is_dropped(function) && cx.is_live(*function));
    dropped
        .map(|function| {
            let users = function.users().filter_map(|user| user.as_instruction());
            let users = users.filter(|user| {
                user.function().is_some_and(|holder| {
                    !is_dropped(holder)
                        && cx.is_live(*holder)
                        && !checks_gpu(holder)
                        && cx.is_reachable(*user)
                })
            });
            describe(function, users.min_by_key(|user| !is_launched(user)))
        })
        .collect()
}

/// Whether it asks for instructions beyond its GPU's own.
fn has_extra_feature(cx: &ModuleContext, subtarget: &Subtarget) -> bool {
    const MODES: [&str; 5] = ["xnack", "sramecc", "cumode", "tgsplit", "wavefrontsize64"];
    let cpu = if subtarget.cpu.is_empty() { Backend::of(cx).processor().cpu } else { &subtarget.cpu };
    let own = cx.triple().features_of(cpu).unwrap_or_default();
    let has = |feature: &str| own.iter().any(|known| known == feature);
    let mut asked = subtarget.features.split(',').filter_map(|feature| feature.strip_prefix('+'));
    let is_mode = |feature| MODES.contains(&feature) || (feature == "wavefrontsize32" && has("gfx10-insts"));
    asked.any(|feature| !has(feature) && !is_mode(feature))
}

/// The device libraries test `__oclc_ISA_version` and the like before they make such a call.
fn checks_gpu(function: Function) -> bool {
    let mut loads = function.instructions().filter(|instruction| instruction.opcode() == Opcode::LLVMLoad);
    loads.any(|load| load.operand(0).is_some_and(|address| address.strip_casts().name_starts_with("__oclc_")))
}
