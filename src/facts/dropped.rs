//! Functions that the AMDGPU backend drops without a word, for features that their GPU lacks.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::backend::{Outcome, Piece, Probe};
use crate::llvm::{Function, Opcode};
use crate::report::Site;
use crate::subject::Subject;

const KERNEL_CONVENTION: u32 = 91;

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
}

pub fn gather(subject: &Subject) -> Vec<DroppedFunction> {
    if subject.triple().family != "amdgcn" || !subject.is_final() {
        return Vec::new();
    }
    let has_features =
        |function: &Function| function.is_emitted() && function.string_attribute("target-features").is_some();
    let functions: Vec<_> = subject.module.functions().filter(has_features).collect();
    let subtarget = |function: Function| {
        ["target-cpu", "target-features"]
            .map(|key| function.string_attribute(key).unwrap_or_default().into_owned())
    };
    let models: FxHashMap<_, _> = functions.iter().map(|&function| (subtarget(function), function)).collect();
    let pieces: Vec<_> = models.values().map(|&model| Piece::Probes(vec![Probe::Frame(model, 0)])).collect();
    let vanishes = subject
        .backend
        .compile(&pieces)
        .into_iter()
        .map(|outcome| matches!(outcome, Outcome::Emitted { defines_probe: false, .. }));
    let vanishing: FxHashMap<_, _> = models.keys().zip(vanishes).collect();
    let is_dropped = |function: Function| vanishing.get(&subtarget(function)) == Some(&true);
    let describe = |function: Function<'_>, user| DroppedFunction {
        name: function.name().into_owned(),
        site: Site {
            position: function.position(),
            function: Some(function.name().into_owned()),
            instruction: None,
        },
        features: function.string_attribute("target-features").unwrap_or_default().into_owned(),
        is_kernel: function.calling_convention() == KERNEL_CONVENTION,
        is_exported: function.linkage() == crate::llvm::Linkage::External,
        user,
    };
    let dropped =
        functions.into_iter().filter(|&function| is_dropped(function) && subject.is_live(*function));
    dropped
        .map(|function| {
            let mut users = function.users().filter_map(|user| user.as_instruction());
            let user = users.find(|user| {
                let runs = |holder: Function| {
                    user.block().is_some_and(|block| crate::backend::selected_blocks(holder).contains(&block))
                };
                user.function().is_some_and(|holder| {
                    !is_dropped(holder) && subject.is_live(*holder) && !checks_gpu(holder) && runs(holder)
                })
            });
            describe(function, user.map(|user| subject.site(user)))
        })
        .collect()
}

/// The device libraries test `__oclc_ISA_version` and the like before they make such a call.
fn checks_gpu(function: Function) -> bool {
    let mut loads = function.instructions().filter(|instruction| instruction.opcode() == Opcode::LLVMLoad);
    loads.any(|load| {
        load.operand(0).is_some_and(|address| address.strip_casts().name().starts_with("__oclc_"))
    })
}
