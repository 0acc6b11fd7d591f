//! The host side of an OpenMP offload file, cut down to what it does with integers, pointers and memory.
//!
//! This is plain data, so that the mappings of a program can be followed across its files once their
//! modules are gone. The host has a copy of each kernel to fall back on, so the kernels are here too.
//! Records store these types, and a change to one needs a new version of the record.

mod body;
mod captures;
mod globals;
mod layout;
mod locals;
mod purposes;
mod runtime;
mod slots;
mod steps;

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::looks_optimised;
use crate::llvm::Module;
use crate::model::Position;

/// The runtime's functions that launch a kernel. They return zero if the device has run it.
pub const LAUNCHERS: [&str; 2] = ["__tgt_target_kernel", "__tgt_target_kernel_nowait"];

/// Empty for a module that is no host side of an offload compile.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct HostCode {
    /// They are shared between the watch and the facts.
    pub globals: Rc<Vec<CodeGlobal>>,
    /// Indices in `globals`.
    pub constructors: Vec<u32>,
    /// Whether passes have had it. They move loads to where the source has none.
    pub is_optimised: bool,
    pub is_fortran: bool,
    /// Each directory and file.
    files: Vec<[String; 2]>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CodeGlobal {
    pub name: String,
    pub is_local: bool,
    /// Whether another file's definition may take its place.
    pub is_weak: bool,
    /// For a function, whether an entry for the runtime has its address, as for `declare target indirect`.
    pub is_indirect: bool,
    pub definition: CodeDefinition,
    /// The globals that its definition names.
    pub references: Vec<u32>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum CodeDefinition {
    DeclaredFunction {
        returns_pointer: bool,
    },
    DeclaredVariable,
    Function(Body),
    /// A function whose control flow has no nest of loops, or a variable that each thread has for itself.
    Unread,
    Alias(u32),
    Variable {
        bytes: u64,
        is_constant: bool,
        initial: Operand,
        name: VariableName,
    },
    /// The runtime's description of a list item or a directive, such as `;a[0:n];main.c;7;10;;`.
    Description(String),
}

/// What debug information says of a variable.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct VariableName {
    pub name: String,
    /// The offset and the name of each member that is a pointer.
    pub pointers: Vec<(u64, String)>,
}

/// A register is set by one step, and read only inside the loop that has that step. Any other value is
/// kept in a variable, as are a `phi` and most scalar `alloca`s.
#[derive(Clone, Serialize, Deserialize)]
pub struct Body {
    /// These are the first registers.
    pub parameters: u32,
    pub registers: u32,
    /// In reverse postorder, without what only an exception reaches.
    pub blocks: Vec<CodeBlock>,
}

impl Body {
    fn empty() -> Self {
        let block = CodeBlock { exit: BlockExit::Return(Operand::Unknown), ..CodeBlock::default() };
        Self { parameters: 0, registers: 0, blocks: vec![block] }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CodeBlock {
    pub steps: Vec<Step>,
    pub exit: BlockExit,
    /// The header of the innermost loop that it is in. A header is in its own loop.
    pub header: Option<u32>,
    /// For a header, the header of the next loop out.
    pub outer_header: Option<u32>,
    /// For a header, the variables that one round of the loop can leave to the next.
    pub carried: Vec<u32>,
    /// If it runs only where a launch has failed, the first block that does.
    pub fallback: Option<u32>,
    /// Whether it leads straight to an `unreachable`.
    pub is_dead_end: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub enum BlockExit {
    Return(Operand),
    #[default]
    Unreachable,
    /// Takes the edge of the case that equals the operand, or else the default.
    Branch {
        on: Operand,
        cases: Vec<(i64, CodeEdge)>,
        default: CodeEdge,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CodeEdge {
    pub target: u32,
    /// The values that the target's `phi`s take.
    pub moves: Vec<(u32, Operand)>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Operand {
    /// Anything that holds no address of a known object, such as a floating-point number.
    Unknown,
    /// Sign-extended, except that `true` is 1.
    Integer(i64),
    Register(u32),
    Variable(u32),
    Global(u32, i64),
    /// The box halves the size of an operand, and is stored as its content.
    Aggregate(Box<AggregateParts>),
    /// In place of the address of a list that only the runtime reads, its content. That of a launch has others in it.
    List(Box<AggregateParts>),
}

/// Each with its offset and its size.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AggregateParts(pub Vec<(u32, u32, Operand)>);

impl Operand {
    fn aggregate(parts: Vec<(u32, u32, Operand)>) -> Self {
        Self::Aggregate(Box::new(AggregateParts(parts)))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Step {
    pub result: Option<u32>,
    pub kind: StepKind,
    pub place: SourcePlace,
}

/// The line is zero if it is not known.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SourcePlace {
    file: u32,
    line: u32,
    column: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum StepKind {
    Move(Operand),
    Assign(u32, Operand),
    Binary {
        operator: Operator,
        bits: u32,
        operands: [Operand; 2],
    },
    /// The outcomes are those for less, equal and greater.
    Compare {
        outcomes: [bool; 3],
        is_unsigned: bool,
        operands: [Operand; 2],
    },
    ZeroExtend {
        from_bits: u32,
        value: Operand,
    },
    Truncate {
        bits: u32,
        value: Operand,
    },
    Select([Operand; 3]),
    ElementAddress {
        base: Operand,
        constant: i64,
        scaled: Vec<(Operand, i64)>,
    },
    Insert {
        aggregate: Operand,
        offset: u32,
        bytes: u32,
        value: Operand,
    },
    Extract {
        aggregate: Operand,
        offset: u32,
        bytes: u32,
    },
    Allocate {
        bytes: u64,
        count: Operand,
        name: Option<Box<VariableName>>,
    },
    Load {
        pointer: Operand,
        bytes: u32,
        may_be_pointer: bool,
        purpose: LoadPurpose,
    },
    Store {
        pointer: Operand,
        bytes: u32,
        may_be_pointer: bool,
        value: Operand,
    },
    Copy {
        to: Operand,
        from: Operand,
        length: Operand,
    },
    Fill {
        to: Operand,
        byte: Operand,
        length: Operand,
    },
    Call {
        callee: Operand,
        arguments: Vec<Operand>,
    },
    Launch {
        arguments: Vec<Operand>,
        fallback: Fallback,
        lost: Vec<LostWrite>,
    },
    /// Does something else with these values.
    Opaque(Vec<Operand>),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    ShiftLeft,
    ShiftRight,
    And,
    Or,
    Xor,
    Minimum,
    Maximum,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum LoadPurpose {
    Use,
    /// The value is passed to a kernel, as a `firstprivate` scalar.
    Capture,
    /// The program may not want the value.
    Incidental,
    /// It is the kernel's, and passes have moved it to just after the launch.
    Fallback,
    /// Passes have made one load of the kernel's and the host's, and select its address by the launch's result.
    Merged,
}

/// Where the host's copy of a kernel is.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Fallback {
    Block(u32),
    /// Passes have left only loads of it, in the launch's own block.
    Hoisted,
    Missing,
}

/// A kernel sets its copy of a `firstprivate` scalar, and makes no use of that.
#[derive(Clone, Serialize, Deserialize)]
pub struct LostWrite {
    /// Its place in the lists of the launch.
    pub item: u32,
    pub variable: Operand,
    pub bytes: u32,
    pub place: SourcePlace,
}

impl HostCode {
    /// Whether the module has any. A file with no construct may still stand between two that have some.
    pub fn is_in(module: Module) -> bool {
        module.flag("openmp").is_some()
            && module.flag("openmp-device").is_none()
            && module.pointer_bits() == 64
            && !module.is_big_endian()
            && (module.named_metadata("llvm.embedded.objects").next().is_some()
                || module.named_metadata("omp_offload.info").next().is_some()
                || module.functions().any(|function| function.name_starts_with("__tgt_target_")))
    }

    pub fn of(module: Module) -> Self {
        if !Self::is_in(module) {
            return Self::default();
        }
        let is_fortran = module.producers().any(|producer| producer.contains("flang"));
        globals::Lowering::run(
            module,
            Self { is_optimised: looks_optimised(module), is_fortran, ..Self::default() },
        )
    }

    pub fn is_empty(&self) -> bool {
        self.globals.is_empty()
    }

    pub fn position(&self, SourcePlace { file, line, column }: SourcePlace) -> Option<Position> {
        let [directory, file] = self.files.get(file as usize).filter(|_| line > 0)?.clone();
        Some(Position { file, line, column, directory })
    }
}
