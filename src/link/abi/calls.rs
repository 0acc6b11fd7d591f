//! Picks the calls that differ from their definitions, and has the backend judge them. Calls that
//! agree cost one comparison, and start no child.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::definitions::LinkDefinitions;
use super::{
    AbiMismatches, CallFault, CallMismatch, DefinedObject, InUnit, OptionClash, Owner, options, passing, wasm,
};
use crate::analysis::abi::{
    AbiSignature, ByteSet, CallUse, CalleeRef, DefinedFunction, Demand, FunctionRef, Interface, LeafClass,
    Prototype, Sharing, Supply,
};
use crate::backend::{LayoutQuestion, layouts};
use crate::llvm::quoted;
use crate::model::Gap;

#[inline(never)]
pub(super) fn check<'a>(definitions: &LinkDefinitions<'_, 'a>, found: &mut AbiMismatches<'a>) {
    // A call has one suspect for each definition that it may reach.
    let mut suspects: Vec<Vec<CallMismatch>> = Vec::new();
    for (unit, interface) in definitions.interfaces() {
        let mut add = |call: Cow<'a, CallUse>, owners: &[Owner<'a>], is_copy: bool| {
            let suspect = |owner: &Owner<'a>| {
                let DefinedObject::Function(item) = owner.object else { return None };
                let callee = InUnit { unit: owner.unit, interface: owner.interface, item };
                let mut pair = CallMismatch {
                    unit,
                    caller: interface,
                    call: call.clone(),
                    callee,
                    is_copy,
                    fault: None,
                    clash: None,
                };
                pair.clash = options::in_memory_of_call(&pair);
                (pair.clash.is_some() || may_differ(&pair)).then_some(pair)
            };
            suspects
                .extend(owners.iter().map(suspect).collect::<Option<Vec<_>>>().filter(|all| !all.is_empty()));
        };
        for item in &interface.calls {
            let Some((name, owners)) = definitions.callee(item.callee, unit, interface) else { continue };
            // Code in a variable needs a section that can be run.
            let is_data = |owner: &Owner| !owner.form().is_function && !owner.form().has_section;
            match owners.first() {
                Some(&owner) if owners.iter().all(is_data) => {
                    found.called_variables.push((InUnit { unit, interface, item }, name, owner))
                }
                _ => add(Cow::Borrowed(item), &owners, false),
            }
        }
        let copies = interface.functions.iter().filter(|function| function.sharing == Sharing::OneDefinition);
        for copy in copies.filter(|_| !definitions.has_several_programs()) {
            let owners = definitions.owners(interface.text(copy.name), unit);
            if owners.iter().all(|owner| owner.unit != unit) {
                add(Cow::Owned(call_of(copy)), owners, true);
            }
        }
    }
    judge(suspects, found);
}

/// A call as the copy's own module would make it.
fn call_of(copy: &DefinedFunction) -> CallUse {
    let supply = |demand: &Demand| Supply { is_coerced: demand.is_coerced, ..Supply::UNKNOWN };
    CallUse {
        callee: CalleeRef::Function(FunctionRef::Named(copy.name)),
        prototype: copy.prototype,
        supplies: copy.demands.iter().map(supply).collect(),
        result: Demand { bytes: ByteSet::ALL, pointee: Some(ByteSet::ALL), ..Demand::default() },
        passes_object: true,
        spot: copy.prototype.spot,
        is_in_input: false,
    }
}

fn may_differ(pair: &CallMismatch) -> bool {
    let (sent, callee) = (pair.sent(), pair.callee);
    // Features decide whether a wide vector gets a register, and on i386 whether any does.
    !sent.calls_as_defined(pair.taken())
        || (sent.has_leaf(|leaf| {
            leaf.class == LeafClass::Vector
                && (leaf.bytes > 16 || pair.caller.options.target().architecture == "i386")
        }) && pair.subtargets_differ())
        || options::float_abi(pair).is_some()
        || (0..sent.named_values().len()).any(|value| {
            let own = pair.caller.members(&pair.call.prototype, value);
            own.is_some()
                && callee.interface.members(&callee.item.prototype, value).is_some_and(|it| Some(it) != own)
        })
}

fn question<'a>(
    interface: &'a Interface,
    prototype: &Prototype,
    signature: AbiSignature,
) -> LayoutQuestion<'a> {
    let options = &interface.options;
    LayoutQuestion {
        signature,
        triple: &options.triple,
        abi: &options.abi,
        subtarget: interface.text(prototype.subtarget),
    }
}

/// For the call as it is, the call with as many fixed arguments as its callee has, and the callee.
fn questions<'a>(pair: &CallMismatch<'a>) -> [LayoutQuestion<'a>; 3] {
    // A variadic call stays one, since that alone moves floats on some targets.
    let fixed = pair.taken().fixed.or(pair.sent().fixed.map(|_| usize::MAX));
    let of_call = |signature| question(pair.caller, &pair.call.prototype, signature);
    let of_callee = question(pair.callee.interface, &pair.callee.item.prototype, pair.taken().clone());
    [of_call(pair.sent().clone()), of_call(pair.sent().with_fixed(fixed)), of_callee]
}

fn judge<'a>(suspects: Vec<Vec<CallMismatch<'a>>>, found: &mut AbiMismatches<'a>) {
    let is_wasm = |pair: &CallMismatch| pair.caller.options.triple.starts_with("wasm");
    let needs_backend =
        |pair: &&CallMismatch| !is_wasm(pair) && !passing::is_undefined(pair) && may_differ(pair);
    let (mut asked, mut indices) = (Vec::new(), FxHashMap::default());
    for question in suspects.iter().flatten().filter(needs_backend).flat_map(questions) {
        indices.entry(question).or_insert_with_key(|question| {
            asked.push(question.clone());
            asked.len() - 1
        });
    }
    let answers = if asked.is_empty() { Vec::new() } else { layouts(&asked) };
    let fault = |pair: &CallMismatch<'a>| -> Result<Option<CallFault>, Box<Gap>> {
        if needs_backend(&pair) {
            let [sent, restyled, taken] =
                questions(pair).map(|question| answers[indices[&question]].as_ref().map_err(Box::clone));
            return match passing::fault(pair, sent?, restyled?, taken?) {
                Some(fault) if passing::is_optional(pair, &fault) => Err(Box::new(Gap::input(
                    "",
                    "a constant that it passes may decide whether the arguments that it omits are read",
                ))),
                fault => Ok(fault),
            };
        }
        Ok(passing::is_undefined(pair)
            .then_some(CallFault::Undefined)
            .or_else(|| wasm::fault(pair).filter(|_| is_wasm(pair))))
    };
    let mut judged = Vec::new();
    'calls: for mut pairs in suspects {
        for pair in &mut pairs {
            match fault(pair) {
                Ok(fault) => pair.fault = fault,
                Err(gap) => {
                    let what =
                        format!("a call that differs from the definition of {}", quoted(pair.symbol()));
                    let gaps = if pair.clash.is_some() || OptionClash::of_registers(pair).is_some() {
                        &mut found.option_gaps
                    } else if pair.is_copy {
                        &mut found.copy_gaps
                    } else {
                        &mut found.call_gaps
                    };
                    gaps.push((pair.unit, Gap { what, ..*gap }.at(pair.caller.site(pair.call.spot))));
                    continue 'calls;
                }
            }
            if pair.fault.is_some() && pair.clash.is_none() {
                pair.clash = OptionClash::of_registers(pair);
            }
        }
        judged.extend(pairs.into_iter().min_by_key(CallMismatch::is_harmful));
    }
    // One finding tells of all of a unit's calls that are made in one way.
    judged.sort_by_key(|pair| !pair.is_harmful());
    let mut seen = FxHashSet::default();
    judged.retain(|pair| seen.insert((pair.unit, pair.symbol(), pair.call.prototype.signature)));
    found.calls.extend(
        judged.into_iter().filter(|pair| pair.is_harmful() || !pair.sent().calls_as_defined(pair.taken())),
    );
}
