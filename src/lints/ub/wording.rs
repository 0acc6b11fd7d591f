//! What the findings of this family have in common: where the fault is, and what a pass made of it.

use crate::analysis::ub::Fault;
use crate::llvm::quoted;
use crate::model::{BlameMethod, Finding};

pub(super) fn finding(fault: &Fault, message: impl Into<String>) -> Finding {
    let (symbol, is_in_optimised_code) = (fault.symbol.clone(), !fault.is_as_written);
    let mut finding = Finding { symbol, is_in_optimised_code, ..Finding::new(message) };
    if let Some((callee, position)) = &fault.callee {
        let remark = format!("in {}, with the values that this call passes", quoted(callee));
        finding = match position {
            Some(_) => finding.related(position.clone(), format!("it happens here {remark}")),
            None => finding.note(format!("it happens {remark}")),
        };
    }
    if fault.empties_function {
        finding = finding
            .note("the function now has no way to return, so a call of it runs into the next function");
    }
    // The watch has seen all that happened to a fault of the input. Any other may be a pass's doing.
    let method = if fault.is_in_input { BlameMethod::Known } else { BlameMethod::Relint };
    finding
        .at(fault.site.clone())
        .related(fault.lost.clone(), "the optimiser deleted this code as a result")
        .blame(fault.pass.clone())
        .blame_by(method)
}

pub(super) fn object(fault: &Fault) -> &str {
    fault.object.as_deref().unwrap_or("its object")
}

pub(super) fn verb(writes: bool) -> &'static str {
    if writes { "writes" } else { "reads" }
}
