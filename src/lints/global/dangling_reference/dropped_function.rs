//! Functions that the AMDGPU backend drops, although something needs them.

use rustc_hash::FxHashMap;

use crate::facts::{DroppedFunctions, Need, Symbols};
use crate::link::Program;
use crate::lints::ProgramFindings;
use crate::llvm::quoted;
use crate::model::Finding;

pub const NEEDS: &[Need] = &[Need::of::<DroppedFunctions>(), Need::of::<Symbols>()];

const HELP: &str =
    "remove the feature from the function's `target` attribute, or compile for a GPU that has it";

pub fn check(program: &Program, findings: &mut ProgramFindings) {
    for link in program.links_with(|dropped: &DroppedFunctions| !dropped.0.is_empty()) {
        let references = link.units.iter().flat_map(|(_, facts)| {
            facts.get::<Symbols>().undefined.iter().map(move |name| (name, &facts.source.input))
        });
        let needed_by: FxHashMap<_, _> = references.collect();
        for &(unit, facts) in &link.units {
            for function in &facts.get::<DroppedFunctions>().0 {
                let caller = function.user.as_ref().and_then(|site| site.function.as_deref());
                let importer = needed_by.get(&function.name).filter(|_| function.is_exported);
                let consequence = match (caller, importer) {
                    (Some(caller), _) => {
                        format!("{} will use a null pointer in its place", quoted(caller))
                    }
                    (None, Some(input)) => format!("{input} refers to it, and will fail to link"),
                    (None, None) if function.is_kernel => {
                        "it is a kernel, so its launch will fail".to_owned()
                    }
                    (None, None) => continue,
                };
                let name = quoted(&function.name);
                let message =
                    format!("the backend will drop {name}, because its GPU lacks one of its features");
                let finding = Finding::new(message)
                    .symbol(&function.name)
                    .at(function.user.clone().unwrap_or_else(|| function.site.clone()))
                    .blame(Some("amdgpu-remove-incompatible-functions".to_owned()))
                    .note(consequence)
                    .note(format!("its features are `{}`", function.features))
                    .help(HELP);
                let may_never_run = importer.is_none() && !function.is_kernel && !function.is_used_by_kernel;
                findings.add_in(unit, if may_never_run { finding.uncertain() } else { finding });
            }
        }
    }
}
