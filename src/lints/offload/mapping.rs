//! What the lints about mapped data share: the way to their faults, and the words for the data.

use crate::analysis::BuildOptions;
use crate::facts::offload::names;
use crate::link::Program;
use crate::link::mapping::{MappedBy, MappingFault};
use crate::lints::{ProgramFindings, drop_repeats};
use crate::model::{BlameMethod, Finding};

/// `describe` gives the message and the help for the faults that are its lint's.
pub(super) fn report(
    program: &Program,
    findings: &mut ProgramFindings,
    describe: fn(&MappingFault) -> Option<Finding>,
) {
    let report = program.mapping();
    findings.gaps.extend(report.gaps.iter().cloned());
    for (fault, finding) in report.faults.iter().filter_map(|fault| Some((fault, describe(fault)?))) {
        let mut finding = Finding { symbol: fault.symbol.clone(), ..finding }
            .related(fault.unmapped_by.clone(), "its mapping ends here")
            .related(
                fault.idle_update.clone(),
                "this `target update` does nothing, since its section is not mapped then",
            );
        if let (None, Some(kernel)) = (&fault.site.position, &fault.kernel) {
            finding = finding.note(format!("the kernel is {}", names::shown(kernel)));
        }
        findings.add_in(fault.unit, finding.at(fault.site.clone()).blame_by(BlameMethod::Known));
    }
}

/// For a variable that has no entry, no mapping at all, or several sizes, another lint gives the deeper cause.
pub(super) fn yield_to_causes(_: &BuildOptions, findings: &mut Vec<Finding>) {
    let effects = ["offload-stale-data", "offload-host-pointer", "offload-section-bounds"];
    drop_repeats(findings, &effects, &["offload-unmapped-variable", "offload-size-mismatch"]);
}

/// The data, as the subject or the object of a sentence.
pub(super) fn data(fault: &MappingFault) -> String {
    match (&fault.name, fault.is_pointee) {
        (Some(name), true) => format!("what `{name}` points to"),
        (Some(name), false) => format!("`{name}`"),
        (None, true) => "heap memory".to_owned(),
        (None, false) => "a variable".to_owned(),
    }
}

/// The data, as a clause would list it. Capitals stand for what irlint does not know.
pub(super) fn list_item(fault: &MappingFault) -> String {
    match &fault.item {
        Some(item) if item.ends_with(']') || !fault.is_pointee => item.clone(),
        _ => whole_item(fault),
    }
}

pub(super) fn whole_item(fault: &MappingFault) -> String {
    match (fault.name.as_deref(), fault.is_pointee) {
        (name, true) => format!("{}[0:LENGTH]", name.unwrap_or("POINTER")),
        (name, false) => name.unwrap_or("VARIABLE").to_owned(),
    }
}

/// Points at the clause that has mapped the data.
pub(super) fn with_clause(finding: Finding, fault: &MappingFault) -> Finding {
    let Some(MappedBy { position, is_to, is_from, .. }) = &fault.mapped_by else { return finding };
    let map_type = [["alloc", "from"], ["to", "tofrom"]][usize::from(*is_to)][usize::from(*is_from)];
    let clause = format!("`map({map_type}: {})`", list_item(fault));
    match position {
        Some(_) if *position != fault.site.position => {
            finding.related(position.clone(), format!("{clause} maps it here"))
        }
        _ => finding.note(format!("it is mapped by {clause}")),
    }
}
