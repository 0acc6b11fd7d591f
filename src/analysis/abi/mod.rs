//! What a module's code takes for granted about the functions and variables that it uses, and what
//! its own are really like. This is plain data, so that the two can be compared across files.

mod demand;
mod functions;
mod members;
mod signature;
mod source;
mod supply;
mod tables;
mod variables;

use serde::{Deserialize, Serialize};

pub use super::SourceLanguage;
use super::{BuildOptions, Compilation, ModuleContext, Stage};
use crate::llvm::{Module, Triple};
use crate::model::{Position, Site};
pub use demand::{ByteSet, Demand};
pub use members::Members;
pub use signature::{AbiSignature, AbiType, AbiValue, Leaf, LeafClass, Passing};
pub use supply::Supply;
use tables::InterfaceBuilder;

/// An index in one of an [`Interface`]'s tables.
pub type TableIndex = u32;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Interface {
    pub options: AbiOptions,
    pub functions: Vec<DefinedFunction>,
    pub calls: Vec<CallUse>,
    pub variables: Vec<VariableUse>,
    /// All the enumerations that the debug information has.
    pub enumerations: Vec<SizedType>,
    texts: Vec<String>,
    signatures: Vec<AbiSignature>,
    source_types: Vec<SourceType>,
}

/// Which uses to gather.
#[derive(Clone, Copy, PartialEq)]
pub enum InterfaceScope {
    /// The calls that disagree with a definition in the module itself.
    Inner,
    /// All that the module shares with others.
    Outer,
    Both,
    /// Both, for a module in which LTO may have put uses and definitions together.
    Joined,
}

/// What the compile's options have done to the ABI.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AbiOptions {
    pub triple: String,
    /// The module flag `target-abi`.
    pub abi: String,
    pub wchar_bytes: Option<u64>,
    pub smallest_enum_bytes: Option<u64>,
    pub register_parameters: u64,
    pub language: SourceLanguage,
    pub is_big_endian: bool,
    pub is_for_lto: bool,
    /// Whether LTO has had the module, which may now hold the code of several files.
    pub is_joined: bool,
    pub has_debug_info: bool,
}

/// A place in the module. The names are indices of texts.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Spot {
    function: Option<TableIndex>,
    /// The directory and the file.
    file: Option<[TableIndex; 2]>,
    line: u32,
    column: u32,
}

/// A function as a definition or a call has it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Prototype {
    pub signature: TableIndex,
    /// The text of the attributes that choose the subtarget.
    pub subtarget: TableIndex,
    pub source_type: Option<TableIndex>,
    /// Of the definition or the declaration.
    pub spot: Spot,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct DefinedFunction {
    pub name: TableIndex,
    pub sharing: Sharing,
    pub prototype: Prototype,
    /// For each value of the signature. That of the result is empty.
    pub demands: Vec<Demand>,
    /// None if it never returns.
    pub result: Option<Supply>,
    /// How far it may write into the memory for its result.
    pub result_bytes_written: u64,
    pub reads_variable_arguments: bool,
}

/// How a symbol stands to those of its name in other modules.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Sharing {
    Local,
    Declared,
    Strong,
    Weak,
    /// One of several copies, which must all be alike.
    OneDefinition,
}

/// It stands for all of a module's calls that go to one callee in one way, and that ask no more than it.
#[derive(Clone, Serialize, Deserialize)]
pub struct CallUse {
    pub callee: CalleeRef,
    pub prototype: Prototype,
    /// For each value of the signature. That of the result is unknown.
    pub supplies: Vec<Supply>,
    pub result: Demand,
    /// Whether an argument points to a variable of the caller's own.
    pub passes_object: bool,
    pub spot: Spot,
    /// Whether it was seen before any pass had run.
    pub is_in_input: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum CalleeRef {
    Function(FunctionRef),
    /// The function whose address this variable holds, at this offset.
    Stored {
        variable: TableIndex,
        offset: i64,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FunctionRef {
    /// The one that the link gives this name.
    Named(TableIndex),
    /// An index in [`Interface::functions`].
    Own(TableIndex),
}

/// A variable as the module declares or defines it, with what the module's code does to it.
#[derive(Clone, Serialize, Deserialize)]
pub struct VariableUse {
    pub name: TableIndex,
    pub sharing: Sharing,
    /// Zero if the module does not know it.
    pub bytes: u64,
    pub alignment: u64,
    pub form: VariableForm,
    pub is_constant: bool,
    pub is_thread_local: bool,
    pub has_section: bool,
    pub source_type: Option<TableIndex>,
    pub spot: Spot,
    pub accesses: VariableAccesses,
    /// The functions whose addresses it starts with or is given, each with its offset.
    pub holds: Vec<(i64, FunctionRef)>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum VariableForm {
    Scalar(LeafClass),
    /// A pointer that starts with the address of an array.
    PointerToArray,
    /// With the class and the size of its elements, if they are scalars.
    Array(Option<(LeafClass, u64)>),
    /// A structure, or anything in a language whose IR types do not follow the source.
    Other,
}

/// Each has the first place of its kind.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct VariableAccesses {
    pub any: Option<Spot>,
    /// A load, a store or a copy.
    pub direct: Option<Spot>,
    pub written: Option<Spot>,
    /// An access at an offset, or of a size, that is not constant.
    pub indexed: Option<Spot>,
    pub escaped: Option<Spot>,
    /// The farthest byte that a constant access ends at.
    pub farthest: Option<(u64, Spot)>,
    /// The same for the accesses that no test of an index can guard.
    pub farthest_certain: Option<(u64, Spot)>,
    /// The greatest alignment that an access can depend on.
    pub most_aligned: Option<(u64, Spot)>,
    /// Whether it may come to hold anything but the functions of [`VariableUse::holds`].
    pub may_change: bool,
}

/// The type of a function or a variable, in the source's own words.
#[derive(Clone, Serialize, Deserialize)]
pub struct SourceType {
    /// The texts of a variable's type, or of a function's result and parameters.
    pub parts: Vec<TableIndex>,
    /// Those that lie in the memory that it holds or points to.
    pub in_memory: Vec<SizedType>,
    /// For each of a function's parts that is a structure, by its index.
    pub members: Vec<(usize, Members)>,
    /// The indices of the parts that are `unsigned int`.
    pub unsigned: Vec<usize>,
}

/// A type whose size is up to an option: an enumeration, or `wchar_t`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct SizedType {
    pub name: TableIndex,
    /// What tells an enumeration from another of its name. None for `wchar_t`.
    pub first_enumerator: Option<TableIndex>,
    pub bytes: u64,
}

impl Interface {
    /// `earlier` has the inner calls as they were before the pipeline, which may have hidden them since.
    pub fn of(cx: &ModuleContext, scope: InterfaceScope, earlier: Option<Self>) -> Self {
        let mut builder = InterfaceBuilder::new(cx, scope, earlier.unwrap_or_default());
        builder.add_functions();
        builder.add_variables();
        builder.finish()
    }

    /// The inner calls of a module on which no pass has run yet.
    pub fn of_input(module: Module) -> Self {
        let build = BuildOptions::default();
        let cx = ModuleContext::new(module, &build, Compilation::at(Stage::BeforeLink));
        let mut interface = Self::of(&cx, InterfaceScope::Inner, None);
        interface.calls.iter_mut().for_each(|call| call.is_in_input = true);
        interface
    }

    pub fn text(&self, index: TableIndex) -> &str {
        &self.texts[index as usize]
    }

    pub fn signature(&self, prototype: &Prototype) -> &AbiSignature {
        &self.signatures[prototype.signature as usize]
    }

    pub fn source_type(&self, index: Option<TableIndex>) -> Option<&SourceType> {
        Some(&self.source_types[index? as usize])
    }

    pub fn site(&self, spot: Spot) -> Site {
        let Spot { function, file, line, column } = spot;
        let text = |index| self.text(index).to_owned();
        let position = |[directory, file]: [TableIndex; 2]| Position {
            file: text(file),
            line,
            column,
            directory: text(directory),
        };
        Site { position: file.map(position), function: function.map(text), ..Site::default() }
    }
}

impl AbiOptions {
    pub fn target(&self) -> Triple {
        Triple::new(&self.triple)
    }

    fn of(cx: &ModuleContext, scope: InterfaceScope, language: SourceLanguage) -> Self {
        let module = cx.module;
        Self {
            triple: cx.triple().text.clone(),
            abi: module.flag_value("target-abi").map(|name| name.string().into_owned()).unwrap_or_default(),
            wchar_bytes: module.flag("wchar_size"),
            smallest_enum_bytes: module.flag("min_enum_size"),
            register_parameters: module.flag("NumRegisterParameters").unwrap_or_default(),
            language,
            is_big_endian: module.is_big_endian(),
            is_for_lto: Stage::is_for_lto(module),
            is_joined: scope == InterfaceScope::Joined,
            has_debug_info: module.named_metadata("llvm.dbg.cu").next().is_some(),
        }
    }
}
