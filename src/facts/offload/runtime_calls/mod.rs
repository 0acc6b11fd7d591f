//! What the host side of a CUDA or HIP file asks of its runtime, as far as the arguments are constants.
//!
//! One tracer propagates constants through both IR and x86-64 machine code, which is all that nvcc
//! leaves of the host. Records store the types in this file, so a change to one needs a new version.

mod api;
mod ir;
mod listing;
mod memory;
mod requests;
mod summary;
mod traced;
mod tracer;
mod x86;

use serde::{Deserialize, Serialize};

use super::layout::ParameterLayout;
use crate::analysis::ModuleContext;
use crate::facts::Fact;
use crate::model::Site;
pub(super) use x86::{EntryAddress, MachineCode};

#[derive(Default, Serialize, Deserialize)]
pub struct RuntimeCalls {
    /// One for each of the host's entries, in their order. Empty if the host's code could not be read.
    pub entries: Vec<EntryUse>,
    pub symbol_calls: Vec<SymbolCall>,
    pub launches: Vec<KernelLaunch>,
    pub opt_ins: Vec<SharedOptIn>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct EntryUse {
    /// Where the bundle or fat binary that it is registered with starts in the file, if that shows.
    pub container: Option<u64>,
    /// Whether this file does more with it than register it.
    pub is_used: bool,
    /// The symbols by which other files can use it: a variable's shadow, or a kernel's stub.
    pub host_names: Vec<String>,
    /// For a kernel, what its stub passes. None for a parameter whose type does not show.
    pub parameters: Vec<Option<ParameterLayout>>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HostAddress {
    pub object: HostObject,
    pub offset: Option<i64>,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum HostObject {
    /// The shadow or the stub of the host's entry with this index.
    Entry(usize),
    /// A function or a variable that this file does not register.
    Global {
        name: String,
        is_local: bool,
        is_defined: bool,
    },
    /// A constant with no name, such as a string.
    Literal,
    Stack,
}

/// A call of `cudaMemcpyToSymbol` or its kin.
#[derive(Serialize, Deserialize)]
pub struct SymbolCall {
    pub function: String,
    pub symbol: HostAddress,
    pub bytes: Option<u64>,
    pub offset: Option<u64>,
    pub origin: CallOriginSite,
}

#[derive(Serialize, Deserialize)]
pub struct KernelLaunch {
    pub kernel: HostObject,
    pub grid: [Option<u32>; 3],
    pub block: [Option<u32>; 3],
    pub shared_bytes: Option<u64>,
    pub addresses: Vec<PassedAddress>,
    pub origin: CallOriginSite,
}

/// The address of a global among a launch's arguments.
#[derive(Serialize, Deserialize)]
pub struct PassedAddress {
    /// The parameter's index and the offset in it. None if another file has the stub.
    /// Machine code does not show where arguments end, so this may lie past what the kernel takes.
    pub place: Option<(usize, u64)>,
    pub object: HostObject,
}

/// A call that may raise a kernel's limit on dynamic shared memory.
#[derive(Serialize, Deserialize)]
pub struct SharedOptIn {
    pub kernel: Option<HostObject>,
    pub bytes: Option<u64>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct CallOriginSite {
    pub site: Site,
    /// The call in another function that supplies some of the constants.
    pub caller: Option<Site>,
}

impl SymbolCall {
    /// The offset that a copy reaches at least.
    pub fn end(&self) -> Option<u64> {
        Some(self.bytes?.saturating_add(self.offset.unwrap_or(0)))
    }
}

impl Fact for RuntimeCalls {
    fn gather(cx: &ModuleContext) -> Self {
        if super::is_device(cx) { Self::default() } else { ir::calls(cx) }
    }
}
