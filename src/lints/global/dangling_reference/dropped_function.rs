//! Functions that the AMDGPU backend drops, although something needs them.

use rustc_hash::FxHashMap;

use crate::facts::Program;
use crate::lints::Findings;
use crate::report::{Finding, quoted};

pub fn check(program: &Program, findings: &mut Findings) {
    for link in program
        .links
        .iter()
        .filter(|link| link.units.iter().any(|(_, facts)| !facts.dropped_functions.is_empty()))
    {
        let references = link.units.iter().flat_map(|(_, facts)| {
            facts.symbols.undefined.iter().map(move |name| (name, &facts.source.input))
        });
        let needed_by: FxHashMap<_, _> = references.collect();
        for &(unit, facts) in &link.units {
            for function in &facts.dropped_functions {
                let caller = function.user.as_ref().and_then(|site| site.function.as_deref());
                let consequence =
                    match (caller, needed_by.get(&function.name).filter(|_| function.is_exported)) {
                        (Some(caller), _) => {
                            format!("{} will use a null pointer in its place", quoted(caller))
                        }
                        (None, Some(input)) => format!("{input} refers to it, and will fail to link"),
                        (None, None) if function.is_kernel => {
                            "it is a kernel, so its launch will fail".to_owned()
                        }
                        (None, None) => continue,
                    };
                findings.add_in(
                    unit,
                    Finding::new(format!("the backend will drop {}, because its GPU lacks one of its features", quoted(&function.name)))
                        .symbol(&function.name)
                        .at(function.user.clone().unwrap_or_else(|| function.site.clone()))
                        .blame(Some("amdgpu-remove-incompatible-functions".to_owned()))
                        .note(consequence)
                        .note(format!("its features are `{}`", function.features))
                        .help("remove the feature from the function's `target` attribute, or compile for a GPU that has it"),
                );
            }
        }
    }
}
