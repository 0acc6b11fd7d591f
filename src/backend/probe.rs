//! Probes: functions of one operation, compiled once for each distinct shape.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Backend, Outcome, Piece};
use crate::llvm::{AttributeKinds, Copier, Function, Id, Instruction};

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
    /// A call to the function, in this calling convention.
    Call(Function<'m>, u32),
    /// An operation that cannot stand alone. The first function that has one stands in for the rest.
    InContext(Instruction<'m>),
}

/// What only the optimiser reads. Ignoring these lets one probe stand for many more.
static PROMISES: LazyLock<AttributeKinds> = LazyLock::new(|| {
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
        self.numbers.push(function.hash_function_attributes(&PROMISES));
        self.numbers.push(instruction.hash_parameter_attributes(&PROMISES));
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
            Self::Call(function, convention) => copier.probe_call(function, convention),
            Self::InContext(_) => {}
        }
    }

    pub fn instruction(self) -> Option<Instruction<'m>> {
        match self {
            Self::Operation(at) | Self::Pair(at, _) | Self::Anonymous(at) | Self::InContext(at) => Some(at),
            Self::Signature(_) | Self::Frame(..) | Self::Call(..) => None,
        }
    }

    fn piece(self) -> Piece<'m> {
        match self {
            Self::InContext(instruction) if let Some(function) = instruction.function() => {
                Piece::Body(*function)
            }
            probe => Piece::Probes(vec![probe]),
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
                shape.numbers.push(function.hash_function_attributes(&PROMISES));
                shape.numbers.push(function.hash_parameter_attributes(&PROMISES));
                (3, function.calling_convention().into())
            }
            Self::Frame(function, bytes) => {
                shape.numbers.push(function.hash_function_attributes(&PROMISES));
                shape.numbers.push(function.calling_convention().into());
                (4, bytes)
            }
            Self::Call(function, convention) => {
                shape.parts.extend([function.function_attributes(), function.value_type().id()]);
                (5, convention.into())
            }
        };
        shape.numbers.extend([tag, detail]);
        shape
    }
}

/// Remembers outcomes, for as long as the module's context lives.
#[derive(Default)]
pub struct Prober {
    index: FxHashMap<Shape, usize>,
    outcomes: Vec<Outcome>,
}

impl Prober {
    /// The outcome of each probe. Only symbols that are `wanted` are told, and a prober must be
    /// given the same rule each time.
    pub fn run<'m>(
        &mut self,
        backend: &Backend<'m>,
        probes: &[Probe<'m>],
        wanted: &dyn Fn(&str) -> bool,
    ) -> Vec<&Outcome> {
        let mut fresh = Vec::new();
        let mut index_of = |&probe: &Probe<'m>| {
            let next = self.index.len();
            *self.index.entry(probe.shape()).or_insert_with(|| {
                fresh.push(probe);
                next
            })
        };
        let indices: Vec<_> = probes.iter().map(&mut index_of).collect();
        self.outcomes.extend(compile_in_groups(backend, &fresh, wanted));
        indices.into_iter().map(|index| &self.outcomes[index]).collect()
    }
}

/// Setting a backend up costs more than a probe, so probes are compiled together. A group is split
/// only if it fails, or needs a symbol that cannot be traced to one of them.
fn compile_in_groups<'m>(
    backend: &Backend<'m>,
    probes: &[Probe<'m>],
    wanted: &dyn Fn(&str) -> bool,
) -> Vec<Outcome> {
    const SMALLEST_GROUP: usize = 6;
    let mut outcomes = vec![Outcome::Unknown; probes.len()];
    let (alone, together): (Vec<_>, Vec<_>) =
        (0..probes.len()).partition(|&index| matches!(probes[index], Probe::InContext(_)));
    let mut groups: Vec<_> = alone.into_iter().map(|index| vec![index]).collect();
    groups.extend((!together.is_empty()).then_some(together));
    while !groups.is_empty() {
        let piece = |group: &Vec<usize>| match group[..] {
            [only] => probes[only].piece(),
            _ => Piece::Probes(group.iter().map(|&index| probes[index]).collect()),
        };
        let results = backend.compile(&groups.iter().map(piece).collect::<Vec<_>>());
        for (group, mut outcome) in std::mem::take(&mut groups).into_iter().zip(results) {
            let mut shares = None;
            if let Outcome::Emitted { undefined, needs, .. } = &mut outcome {
                undefined.retain(|symbol| wanted(symbol));
                shares = std::mem::take(needs).share_out(undefined, group.len());
            }
            if let [only] = group[..] {
                outcomes[only] = outcome;
            } else if let Some(shares) = shares {
                for (index, share) in group.into_iter().zip(shares) {
                    outcomes[index] = outcome.clone();
                    if let Outcome::Emitted { undefined, .. } = &mut outcomes[index] {
                        *undefined = share;
                    }
                }
            } else {
                let size = if group.len() < 2 * SMALLEST_GROUP {
                    1
                } else {
                    group.len().div_ceil(4).max(SMALLEST_GROUP)
                };
                groups.extend(group.chunks(size).map(<[usize]>::to_vec));
            }
        }
    }
    outcomes
}
