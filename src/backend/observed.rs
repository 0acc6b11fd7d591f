//! What the host's own backend did, in the terms of a forecast. The backend has been the judge, so a
//! probe only finds the instruction, and only where that may lead to a finding.

use super::forecast::Forecast;
use super::references::{is_form_of_global, is_needed_from_library};
use super::supply::{CallInterest, is_defined_here, may_be_missing};
use super::{Backend, Depth, EmittedCall, Probe, ProbeCache, Rejection, Survey, Verdict};
use crate::analysis::library::division_width;
use crate::analysis::{AddedReference, BackendRun, CallGraph, ModuleContext, walk};
use crate::llvm::{Attribute, Diagnostic, Function, Instruction, Topic, TypeKind, is_runtime_name};

impl<'m> Forecast<'m> {
    pub(super) fn observed(
        cx: &ModuleContext<'m>,
        run: &BackendRun,
        interest: Option<&CallInterest<'_, 'm>>,
    ) -> Self {
        let mut forecast = Self { rejections: rejections(cx, run), calls: Vec::new() };
        let Some(interest) = interest else { return forecast };
        let counts = |symbol: &str| is_needed_from_library(cx.triple(), symbol) && interest.wants(symbol);
        let mut cache = ProbeCache::default();
        for reference in
            run.references.iter().filter(|reference| counts(&reference.symbol) && is_real(cx, run, reference))
        {
            // A call that the backend refuses is among the rejections.
            let Some(function) = cx
                .module
                .function(&reference.function)
                .filter(|&function| run.errors_in(function).next().is_none())
            else {
                continue;
            };
            let source = may_be_faulty(cx, run, reference, function)
                .then(|| locate(cx, &mut cache, &counts, reference, function));
            let (instruction, is_whole_operation) = source.flatten().unzip();
            forecast.calls.push(EmittedCall {
                function: Some(function),
                instruction,
                positions: reference.positions.clone(),
                symbol: reference.symbol.clone(),
                is_whole_operation: is_whole_operation.unwrap_or(false),
                is_verified: true,
            });
        }
        // The assembler also has a symbol for each section and comdat, whether it is used or not.
        let undefined = run.symbols.iter().flat_map(|symbols| &symbols.undefined);
        let is_reserved = |symbol: &&String| {
            is_runtime_name(symbol) || (symbol.starts_with('_') && !symbol.starts_with("_Z"))
        };
        if run.errors.is_empty() && !cx.triple().lacks_runtime() {
            forecast.add_untraced(cx, undefined.filter(is_reserved), &counts);
        }
        forecast
    }
}

/// Not every symbol operand asks anything of the link: NVPTX names its parameters so.
pub(super) fn is_real(
    cx: &ModuleContext,
    run: &BackendRun,
    AddedReference { symbol, .. }: &AddedReference,
) -> bool {
    match &run.symbols {
        Some(symbols) if symbols.defined.contains(symbol) => {
            is_defined_here(cx, symbol) && is_runtime_name(symbol)
        }
        _ if is_runtime_name(symbol) => true,
        Some(symbols) if !cx.triple().lacks_runtime() => {
            symbols.undefined.contains(symbol) && !is_form_of_global(symbol, |name| run.was_given(name))
        }
        _ => false,
    }
}

/// Whether the symbol is missing, or its definition here is unusual or leads back to the caller.
#[inline(never)]
fn may_be_faulty<'m>(
    cx: &ModuleContext<'m>,
    run: &BackendRun,
    reference: &AddedReference,
    caller: Function<'m>,
) -> bool {
    let body =
        |symbol: &str| cx.module.global(symbol)?.object()?.as_function().filter(|body| body.is_emitted());
    let symbol = &*reference.symbol;
    let Some(definition) = body(symbol) else {
        return may_be_missing(cx, symbol) || is_defined_here(cx, symbol);
    };
    let parts = definition.value_type().parts();
    let is_usual = match division_width(symbol) {
        Some(bits) => parts.len() == 3 && parts.iter().all(|part| part.kind() == TypeKind::Integer { bits }),
        None if cx.library().knows_name(symbol) => cx.library().knows(definition),
        None => !symbol.contains("hf"),
    };
    let callees = |function: Function<'m>| {
        let written = cx
            .get::<CallGraph>()
            .usual_callees(function)
            .into_iter()
            .filter_map(|callee| callee.object()?.as_function());
        let added = run.references.iter().filter(|other| function.is_named(&other.function));
        written.chain(added.filter_map(|other| body(&other.symbol))).collect::<Vec<_>>()
    };
    !is_usual
        || definition.has_on_parameter(Attribute::InRegister)
        || walk([definition], callees).any(|reached| reached == caller)
}

/// The instruction that needs the symbol, and whether it turns into this one call and nothing else.
#[inline(never)]
fn locate<'m>(
    cx: &ModuleContext<'m>,
    cache: &mut ProbeCache,
    wanted: &dyn Fn(&str) -> bool,
    reference: &AddedReference,
    function: Function<'m>,
) -> Option<(Instruction<'m>, bool)> {
    let is_elsewhere = |at: Instruction| at.position().as_ref() != reference.positions.first();
    // One of the backend's own passes may have put the call into the IR.
    let direct = function
        .instructions()
        .filter(|at| at.callee().is_some_and(|callee| callee.is_named(&reference.symbol)));
    let direct: Vec<_> =
        direct.filter(|call| !call.has(Attribute::NoBuiltin)).map(|call| (call, false)).collect();
    let probes = probes_of(cx, function, true);
    let results = probes.iter().zip(cache.run(Backend::of(cx), &probes, wanted));
    let lowered = results.filter_map(|(probe, result)| {
        let undefined = result.verdict()?.undefined();
        let is_whole = matches!(probe, Probe::Operation(_)) && undefined.len() == 1;
        undefined.contains(&reference.symbol).then_some((probe.instruction()?, is_whole))
    });
    lowered.chain(direct).min_by_key(|&(at, _)| is_elsewhere(at))
}

fn probes_of<'m>(cx: &ModuleContext<'m>, function: Function<'m>, calls: bool) -> Vec<Probe<'m>> {
    Survey::new(cx, Depth { calls, lowering_follows: false }).probes(vec![function]).remove(0).1
}

/// The probes that fail as the backend did, in the functions that it failed on.
fn rejections<'m>(cx: &ModuleContext<'m>, run: &BackendRun) -> Vec<Rejection<'m>> {
    let (mut found, mut cache) = (Vec::new(), ProbeCache::default());
    let failed = cx
        .module
        .functions()
        .filter(|&function| !run.errors.is_empty() && run.errors_in(function).next().is_some());
    for function in failed {
        // An intrinsic that the backend made for itself may mean nothing out of its place.
        let is_own = |callee: Function| callee.is_intrinsic() && !run.was_given(&callee.name());
        let mut probes = probes_of(cx, function, true);
        probes.retain(|probe| !probe.instruction().and_then(Instruction::callee).is_some_and(is_own));
        let results = probes.iter().zip(cache.run(Backend::of(cx), &probes, &|_| false));
        let rejected: Vec<_> = results
            .filter_map(|(&probe, result)| Some((probe, result.verdict().and_then(Verdict::rejection)?)))
            .collect();
        for error in run.errors_in(function) {
            let candidates = rejected.iter().filter(|(probe, of_probe)| explains(*probe, of_probe, error));
            // The same line says most, then the same words. A whole function is the last resort.
            let distance = |(probe, of_probe): &&(Probe, &Diagnostic)| {
                let is_elsewhere = error.position.is_some()
                    && probe.instruction().and_then(|at| at.position()) != error.position;
                (
                    matches!(probe, Probe::InContext(_)),
                    is_elsewhere,
                    !error.is_same(of_probe),
                    !error.is_like(of_probe),
                )
            };
            let best = candidates.min_by_key(distance);
            found.extend(best.map(|&(probe, _)| Rejection { function, probe, diagnostic: error.clone() }));
        }
    }
    found
}

fn explains(probe: Probe, of_probe: &Diagnostic, error: &Diagnostic) -> bool {
    match probe {
        Probe::Frame(..) => error.is_like(of_probe),
        Probe::InContext(at) if at.is_must_tail() => error.mentions(Topic::TailCall),
        _ => error.resembles(of_probe),
    }
}
