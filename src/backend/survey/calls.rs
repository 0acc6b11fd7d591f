//! Which calls and intrinsics are worth a probe.

use super::{AttributeHazards, Survey, TypeClass};
use crate::backend::{Backend, Probe};
use crate::llvm::{Attribute, Function, InstructionRow, TypeKind};
use crate::model::Gap;

/// Intrinsics that never become code.
const MARKERS: [&str; 10] = [
    "dbg.",
    "lifetime.",
    "assume",
    "expect",
    "invariant.",
    "experimental.noalias",
    "is.constant",
    "objectsize",
    "launder.",
    "fake.use",
];
/// Intrinsics that every processor with a C library lowers, besides the pure arithmetic ones.
const EVERYDAY: [&str; 12] = [
    "mem",
    "va_",
    "trap",
    "debugtrap",
    "ubsantrap",
    "prefetch",
    "stack",
    "eh.typeid",
    "masked.",
    "load.relative",
    "experimental.constrained.",
    "experimental.memset.pattern",
];

/// Intrinsics whose functions an older C library lacks.
const RECENT_MATH: [&str; 2] = ["exp10.", "sincospi."];

/// Intrinsics that become instructions and never a library call, if they work on integers and pointers.
const NEVER_CALLS: [&str; 7] = ["abs.", "smax.", "smin.", "umax.", "umin.", "va_start", "va_end"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CalleeClass {
    Marker,
    Ordinary,
    /// An everyday intrinsic, or a library function that the backend knows.
    Operation,
    Unusual,
}

impl<'m> Survey<'_, 'm> {
    pub(super) fn probe_for_call(
        &mut self,
        row: InstructionRow<'m>,
        notable: TypeClass,
        hazards: AttributeHazards,
    ) -> Option<Probe<'m>> {
        let (call, signature, (called, convention)) = (row.instruction, row.operand_type, row.call?);
        let kind = match called.as_function() {
            Some(callee) if self.forbidden.contains(&callee) => CalleeClass::Unusual,
            Some(callee) => self.callee(callee),
            None if call.inline_assembly().is_some() => return self.probe_for_assembly(call),
            None => CalleeClass::Ordinary,
        };
        let is_suspect = match kind {
            CalleeClass::Marker => false,
            CalleeClass::Unusual => true,
            CalleeClass::Operation if self.depth.calls => true,
            _ => {
                hazards.has_special_calls
                    || (self.has_secure_state && call.string_attribute("cmse_nonsecure_call").is_some())
                    || self.is_notable_signature(signature, convention, notable)
                    || (self.depth.calls && call.has_on_parameter(Attribute::ByValue))
            }
        };
        let is_token = |value: crate::llvm::Value| {
            value.ty().kind() == TypeKind::Abstract && value.as_instruction().is_some()
        };
        is_suspect.then(|| {
            if call.inputs().chain([*call]).any(is_token) {
                Probe::InContext(call)
            } else if kind == CalleeClass::Ordinary {
                Probe::Anonymous(call)
            } else {
                Probe::Operation(call)
            }
        })
    }

    fn callee(&mut self, callee: Function<'m>) -> CalleeClass {
        if !callee.is_intrinsic() && !self.depth.calls {
            return CalleeClass::Ordinary;
        }
        let Self { cx, depth, is_unusual_target, .. } = *self;
        *self.callees.entry(callee).or_insert_with(|| {
            let name = callee.name();
            let is_among = |prefixes: &[&str]| {
                name.strip_prefix("llvm.")
                    .is_some_and(|name| prefixes.iter().any(|prefix| name.starts_with(prefix)))
            };
            match () {
                () if !callee.is_intrinsic() => {
                    if cx.library().may_expand(callee) {
                        CalleeClass::Operation
                    } else {
                        CalleeClass::Ordinary
                    }
                }
                () if Backend::of(cx).never_sees(callee) => {
                    if !cx.compilation.passes_may_follow {
                        let gap =
                            Gap::input(format!("what becomes of `{name}`"), "a pass has yet to lower it");
                        cx.gap(gap.cure("lint the IR that the compiler hands to its backend"));
                    }
                    CalleeClass::Marker
                }
                () if callee.is_target_intrinsic() => CalleeClass::Unusual,
                () if is_among(&MARKERS) => CalleeClass::Marker,
                () if is_among(&["type.", "public.type."]) && depth.lowering_follows => CalleeClass::Marker,
                () if is_among(&NEVER_CALLS) && has_only_words(callee) && !is_unusual_target => {
                    CalleeClass::Ordinary
                }
                () if is_among(&["matrix."]) && depth.lowering_follows => CalleeClass::Marker,
                () if is_among(&["matrix.", "vscale."]) || has_odd_integer(callee) => CalleeClass::Unusual,
                () if is_among(&RECENT_MATH) && cx.triple().system != "linux" => CalleeClass::Unusual,
                () if is_among(&["prefetch"]) && cx.triple().intrinsic_prefix == "ppc" => {
                    CalleeClass::Unusual
                }
                () if callee.has(Attribute::Speculatable) || is_among(&EVERYDAY) => CalleeClass::Operation,
                () if depth.lowering_follows => CalleeClass::Marker,
                () => CalleeClass::Unusual,
            }
        })
    }
}

/// Whether the intrinsic mixes floats with an integer that no library function takes or gives.
fn has_odd_integer(intrinsic: Function) -> bool {
    let kinds: Vec<_> = intrinsic.value_type().parts().iter().map(|part| part.kind()).collect();
    let widest = if intrinsic.name_starts_with("llvm.powi.") { 32 } else { 128 };
    kinds.iter().any(|kind| kind.is_float())
        && kinds.iter().any(|kind| matches!(*kind, TypeKind::Integer { bits } if bits > widest))
}

fn has_only_words(intrinsic: Function) -> bool {
    let is_word =
        |kind| matches!(kind, TypeKind::Void | TypeKind::Integer { bits: ..=64 } | TypeKind::Pointer { .. });
    intrinsic.value_type().parts().iter().all(|part| is_word(part.kind()))
}
