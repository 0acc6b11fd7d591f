//! WebAssembly has no registers. A call must have the very type of its callee, or it traps.

use super::{CallFault, CallMismatch, TransferFault, ValueFault};
use crate::analysis::abi::{AbiSignature, AbiValue, CalleeRef, FunctionRef, LeafClass};

pub(super) fn fault(pair: &CallMismatch) -> Option<CallFault> {
    let pointer = if pair.caller.options.triple.starts_with("wasm64") { "i64" } else { "i32" };
    let [(sent, expected), (taken, returned)] =
        [pair.sent(), pair.taken()].map(|signature| types(signature, pointer));
    let mut agrees = sent == taken && expected == returned;
    if matches!(pair.call.callee, CalleeRef::Function(FunctionRef::Own(_))) {
        // Within a module the backend adds or drops values, and traps only where two types differ.
        let is_prefix =
            |left: &[&str], right: &[&str]| left.iter().zip(right).all(|(left, right)| left == right);
        agrees = is_prefix(&sent, &taken) && is_prefix(&expected, &returned);
        let demands = &pair.callee.item.demands;
        let unpassed =
            (pair.sent().values.len()..demands.len()).find(|&value| !demands[value].bytes.is_empty());
        let unreturned = (returned.is_empty() && !pair.call.result.bytes.is_empty()).then_some(0);
        if let Some(read) = unpassed.or(unreturned).filter(|_| agrees) {
            let kind = TransferFault::Missing;
            return Some(CallFault::Value(ValueFault {
                kind,
                read,
                written: None,
                location: None,
                counterpart: None,
            }));
        }
    }
    let text = |parameters: &[&str], results: &[&str]| {
        format!("({}) -> ({})", parameters.join(", "), results.join(", "))
    };
    (!agrees).then(|| CallFault::Trap { sent: text(&sent, &expected), taken: text(&taken, &returned) })
}

/// Those of the parameters, and those of the results.
fn types(signature: &AbiSignature, pointer: &'static str) -> (Vec<&'static str>, Vec<&'static str>) {
    let of_value = |value: &AbiValue| {
        let leaves = if value.is_by_value() { return vec![pointer] } else { value.ty.leaves() };
        let of_leaf = |class, bytes: u64| match (class, bytes) {
            (LeafClass::Vector, _) => vec!["v128"; bytes.div_ceil(16) as usize],
            (LeafClass::Float, ..=4) => vec!["f32"],
            (LeafClass::Float, 8) => vec!["f64"],
            (_, ..=4) => vec!["i32"],
            _ => vec!["i64"; bytes.div_ceil(8).min(64) as usize],
        };
        leaves.into_iter().flat_map(|leaf| of_leaf(leaf.class, leaf.bytes)).collect()
    };
    // The variable arguments are in a buffer.
    let parameters =
        signature.named_values()[1..].iter().flat_map(of_value).chain(signature.fixed.map(|_| pointer));
    (parameters.collect(), of_value(&signature.values[0]))
}
