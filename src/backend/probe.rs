//! Probes: functions of one operation, compiled once for each distinct shape.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::compile::Unanswered;
use super::references::is_needed_from_library;
use super::{Backend, Extract, Verdict};
use crate::llvm::{AttributeKinds, Copier, Function, Id, Instruction};
use crate::sys::log;

#[derive(Clone, Copy)]
pub enum Probe<'m> {
    Operation(Instruction<'m>),
    /// Two operations on the same operands, which the backend may merge.
    Pair(Instruction<'m>, Instruction<'m>),
    /// A call without its callee's name, or inline assembly without its text.
    Anonymous(Instruction<'m>),
    Signature(Function<'m>),
    /// An empty function with these attributes, and this many bytes on its stack.
    Frame(Function<'m>, u64),
    /// An empty function with this one's processor and features, and no other attribute.
    Subtarget(Function<'m>),
    /// A call to the function, in this calling convention.
    Call(Function<'m>, u32),
    /// An operation that cannot stand alone. The first function that has one stands in for the rest.
    InContext(Instruction<'m>),
}

/// What only the optimiser reads. Ignoring these lets one probe stand for many more.
static OPTIMIZER_ONLY_ATTRIBUTES: LazyLock<AttributeKinds> = LazyLock::new(|| {
    let of_functions =
        "memory mustprogress nocallback nofree norecurse nosync willreturn inlinehint noinline";
    let of_values = "captures dereferenceable dereferenceable_or_null initializes noalias nocapture nonnull noundef readonly writeonly";
    AttributeKinds::named(&of_functions.split(' ').chain(of_values.split(' ')).collect::<Vec<_>>())
});

/// Equal for probes that the backend treats alike.
#[derive(Clone, PartialEq, Eq, Hash, Default)]
struct Shape {
    numbers: Vec<u64>,
    parts: Vec<Id>,
}

impl Shape {
    fn add_operation(&mut self, instruction: Instruction, is_anonymous: bool) {
        let Some(function) = instruction.function() else { return };
        let callee = instruction.callee().filter(|_| !is_anonymous).map(|callee| callee.name());
        let assembly = instruction
            .inline_assembly()
            .map(|assembly| (assembly.constraints, (!is_anonymous).then_some(assembly.template)));
        let is_memory_intrinsic = callee.as_ref().is_some_and(|name| name.starts_with("llvm.mem"));
        let is_direct = instruction.called().is_some_and(|called| called.is_constant());
        // By name, since a replay may see one declaration take the address of another.
        let called = FxBuildHasher.hash_one((&callee, &assembly, is_direct));
        self.numbers.extend([instruction.opcode() as u64, instruction.settings(), called]);
        self.numbers.push(u64::from(instruction.is_atomic() && instruction.users().next().is_none()));
        self.numbers.push(function.hash_function_attributes(&OPTIMIZER_ONLY_ATTRIBUTES));
        self.numbers.push(instruction.hash_parameter_attributes(&OPTIMIZER_ONLY_ATTRIBUTES));
        // Whether a call touches memory decides whether it may become an instruction.
        self.parts.extend([instruction.function_attributes(), instruction.ty().id()]);
        for (index, input) in (0..).zip(instruction.inputs()) {
            let is_kept = (!is_anonymous || assembly.is_some()) && instruction.keeps_operand(index);
            self.parts.push(if is_kept { input.id() } else { input.ty().id() });
            if is_memory_intrinsic {
                self.numbers.push(function.module().known_alignment(input));
            }
        }
    }
}

impl<'m> Probe<'m> {
    pub(super) fn add_to(self, copier: &mut Copier<'m>) {
        match self {
            Self::Operation(instruction) => copier.probe_operations(&[instruction], false),
            Self::Pair(first, second) => copier.probe_operations(&[first, second], false),
            Self::Anonymous(instruction) => copier.probe_operations(&[instruction], true),
            Self::Signature(function) => copier.probe_signature(function),
            Self::Frame(function, bytes) => copier.probe_frame(function, bytes),
            Self::Subtarget(function) => copier.probe_subtarget(function),
            Self::Call(function, convention) => copier.probe_call(function, convention),
            Self::InContext(_) => {}
        }
    }

    pub fn instruction(self) -> Option<Instruction<'m>> {
        match self {
            Self::Operation(at) | Self::Pair(at, _) | Self::Anonymous(at) | Self::InContext(at) => Some(at),
            Self::Signature(_) | Self::Frame(..) | Self::Subtarget(_) | Self::Call(..) => None,
        }
    }

    fn assembly_call(self) -> Option<Instruction<'m>> {
        if let Self::Operation(call) = self { call.inline_assembly().map(|_| call) } else { None }
    }

    fn extract(self) -> Extract<'m> {
        match self {
            Self::InContext(instruction) if let Some(function) = instruction.function() => {
                Extract::Body(*function)
            }
            probe => Extract::Probes(vec![probe]),
        }
    }

    fn shape(self) -> Shape {
        let mut shape = Shape::default();
        let (tag, detail) = match self {
            Self::Operation(instruction) | Self::InContext(instruction) => {
                shape.add_operation(instruction, false);
                (0, u64::from(matches!(self, Self::InContext(_))))
            }
            Self::Anonymous(instruction) => {
                shape.add_operation(instruction, true);
                (1, 0)
            }
            Self::Pair(first, second) => {
                shape.add_operation(first, false);
                shape.add_operation(second, false);
                (2, 0)
            }
            Self::Signature(function) => {
                shape.parts.push(function.value_type().id());
                shape.numbers.push(function.hash_function_attributes(&OPTIMIZER_ONLY_ATTRIBUTES));
                shape.numbers.push(function.hash_parameter_attributes(&OPTIMIZER_ONLY_ATTRIBUTES));
                (3, function.calling_convention().into())
            }
            Self::Frame(function, bytes) => {
                shape.numbers.push(function.hash_function_attributes(&OPTIMIZER_ONLY_ATTRIBUTES));
                shape.numbers.push(function.calling_convention().into());
                (4, bytes)
            }
            Self::Call(function, convention) => {
                shape.parts.extend([function.function_attributes(), function.value_type().id()]);
                (5, convention.into())
            }
            Self::Subtarget(function) => {
                shape.parts.push(function.function_attributes());
                (6, 0)
            }
        };
        shape.numbers.extend([tag, detail]);
        shape
    }
}

/// Sorts instructions into lists whose functions have the same attributes, as far as a backend reads them.
pub(super) fn alike_for_backend<'m>(instructions: &[Instruction<'m>]) -> Vec<Vec<Instruction<'m>>> {
    // A backend's time grows faster than the length of a block.
    const LONGEST: usize = 32;
    let attributes =
        |at: &Instruction| Some(at.function()?.hash_function_attributes(&OPTIMIZER_ONLY_ATTRIBUTES));
    let mut sorted = instructions.to_vec();
    sorted.sort_by_cached_key(attributes);
    let lists = sorted.chunk_by(|one, other| attributes(one) == attributes(other));
    lists.flat_map(|alike| alike.chunks(LONGEST)).map(<[_]>::to_vec).collect()
}

/// What the backend made of a probe.
#[derive(Clone)]
pub enum ProbeResult {
    Judged(Verdict),
    /// The operation makes no valid probe, so its function must be compiled.
    NeedsContext,
    /// The gap has been recorded.
    Unchecked,
}

impl ProbeResult {
    pub fn verdict(&self) -> Option<&Verdict> {
        if let Self::Judged(verdict) = self { Some(verdict) } else { None }
    }
}

/// Remembers results, for as long as the module's context lives.
#[derive(Default)]
pub struct ProbeCache {
    index: FxHashMap<Shape, usize>,
    results: Vec<ProbeResult>,
}

impl ProbeCache {
    /// The result of each probe. Only symbols that are `wanted` are told, and a cache must be given
    /// the same rule each time.
    pub fn run<'m>(
        &mut self,
        backend: Backend<'_, 'm>,
        probes: &[Probe<'m>],
        wanted: &dyn Fn(&str) -> bool,
    ) -> Vec<&ProbeResult> {
        let mut fresh = Vec::new();
        let mut index_of = |&probe: &Probe<'m>| {
            let next = self.index.len();
            *self.index.entry(probe.shape()).or_insert_with(|| {
                fresh.push(probe);
                next
            })
        };
        let indices: Vec<_> = probes.iter().map(&mut index_of).collect();
        self.results.extend(compile_in_groups(backend, &fresh, wanted));
        indices.into_iter().map(|index| &self.results[index]).collect()
    }
}

/// Setting a backend up costs more than a probe, so probes are compiled together. A group is split
/// only if it is rejected, or needs a symbol that cannot be traced to one of them.
fn compile_in_groups<'m>(
    backend: Backend<'_, 'm>,
    probes: &[Probe<'m>],
    wanted: &dyn Fn(&str) -> bool,
) -> Vec<ProbeResult> {
    const SMALLEST_GROUP: usize = 6;
    // From so many statements on, it pays to save the backend's work on a function for each.
    const MUCH_ASSEMBLY: usize = 24;
    let wanted = &|symbol: &str| is_needed_from_library(backend.cx.triple(), symbol) && wanted(symbol);
    let mut results = vec![ProbeResult::Unchecked; probes.len()];
    let (alone, together): (Vec<_>, Vec<_>) =
        (0..probes.len()).partition(|&index| matches!(probes[index], Probe::InContext(_)));
    let assembly_calls = |group: &[usize]| -> Vec<_> {
        group.iter().filter_map(|&index| probes[index].assembly_call()).collect()
    };
    let has_much_assembly = assembly_calls(&together).len() >= MUCH_ASSEMBLY;
    let (assembly, others): (Vec<_>, Vec<_>) =
        together.into_iter().partition(|&index| has_much_assembly && probes[index].assembly_call().is_some());
    let mut groups: Vec<_> = [others, assembly].into_iter().filter(|group| !group.is_empty()).collect();
    groups.extend(alone.into_iter().map(|index| vec![index]));
    while !groups.is_empty() {
        let extract = |group: &Vec<usize>| match group[..] {
            [only] => probes[only].extract(),
            _ if group.len() >= MUCH_ASSEMBLY && assembly_calls(group).len() == group.len() => {
                Extract::Assembly(assembly_calls(group))
            }
            _ => Extract::Probes(group.iter().map(|&index| probes[index]).collect()),
        };
        let extracts: Vec<_> = groups.iter().map(extract).collect();
        let answers = extracts.iter().zip(backend.try_compile(&extracts));
        for (group, (extract, answer)) in std::mem::take(&mut groups).into_iter().zip(answers) {
            let shares = match answer {
                Err(why) if !why.is_about_copy() => {
                    backend.record_gap(extract, &why);
                    continue;
                }
                answer => share_out(answer, group.len(), wanted),
            };
            match shares {
                Some(shares) => {
                    group.into_iter().zip(shares).for_each(|(index, share)| results[index] = share)
                }
                None => {
                    let size = if group.len() < 2 * SMALLEST_GROUP {
                        1
                    } else {
                        group.len().div_ceil(4).max(SMALLEST_GROUP)
                    };
                    groups.extend(group.chunks(size).map(<[usize]>::to_vec));
                }
            }
        }
    }
    results
}

/// The result of each of `count` probes that were compiled together, if the answer shows it.
fn share_out(
    answer: Result<Verdict, Unanswered>,
    count: usize,
    wanted: &dyn Fn(&str) -> bool,
) -> Option<Vec<ProbeResult>> {
    match answer {
        Ok(Verdict::Emitted(mut object)) => {
            let mut undefined = std::mem::take(&mut object.undefined);
            undefined.retain(|symbol| wanted(symbol));
            let references = std::mem::take(&mut object.references);
            let shares =
                if count == 1 { vec![undefined] } else { references.share_out(&undefined, count)? };
            let result = |share| {
                let mut own = object.clone();
                own.undefined = share;
                ProbeResult::Judged(Verdict::Emitted(own))
            };
            Some(shares.into_iter().map(result).collect())
        }
        _ if count > 1 => None,
        Ok(rejected) => Some(vec![ProbeResult::Judged(rejected)]),
        Err(_) => {
            log!("an operation makes no valid probe");
            Some(vec![ProbeResult::NeedsContext])
        }
    }
}
