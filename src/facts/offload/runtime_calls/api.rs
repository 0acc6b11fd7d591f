//! The functions of the CUDA and HIP runtimes that the tracer knows, and the places of their arguments.
//!
//! A place counts 64-bit words. A `dim3` takes two, as it does on x86-64, AArch64 and PowerPC.

use crate::facts::offload::entry::Registrar;

#[derive(Clone, Copy)]
pub(super) enum LaunchStep {
    /// `<<<grid, block, bytes>>>`, which the stub that is called next takes up.
    PushConfiguration,
    PopConfiguration,
    /// With the kernel, the grid, the block, the array of arguments and the bytes.
    Launch,
    /// With a `cudaLaunchConfig_t`, the kernel and the array of arguments.
    LaunchWithStructure,
    /// The stubs of CUDA 9 and older pass each argument by this, and then launch by the next.
    SetUpArgument,
    LaunchConfigured,
}

#[derive(Clone, Copy)]
pub(super) enum RuntimeFunction {
    Launching(LaunchStep),
    /// The stubs of nvcc 13 get a handle for their kernel by this, and launch by the handle.
    GetKernel,
    SetAttribute,
    /// The driver's counterpart, which takes a handle of its own.
    SetDriverAttribute,
    /// A copy has its length at `length`, and its offset after that.
    Symbol {
        symbol: usize,
        length: Option<usize>,
    },
    Register(&'static Registrar),
    /// It writes only through its first argument: a pointer, or as many bytes as the argument at this place gives.
    Writes {
        length: Option<usize>,
    },
    /// It writes nothing that a launch is made from.
    Harmless,
}

impl RuntimeFunction {
    pub fn named(name: &str) -> Option<Self> {
        use RuntimeFunction::*;
        match name {
            "cuFuncSetAttribute" | "cuKernelSetAttribute" => return Some(SetDriverAttribute),
            "__cxa_guard_acquire" | "__cxa_guard_release" | "printf" | "puts" | "malloc" => {
                return Some(Harmless);
            }
            _ => {}
        }
        Some(match stem(name)? {
            "PushCallConfiguration" | "ConfigureCall" => Launching(LaunchStep::PushConfiguration),
            "PopCallConfiguration" => Launching(LaunchStep::PopConfiguration),
            "LaunchKernel" | "LaunchCooperativeKernel" => Launching(LaunchStep::Launch),
            "LaunchKernelExC" => Launching(LaunchStep::LaunchWithStructure),
            "SetupArgument" => Launching(LaunchStep::SetUpArgument),
            "Launch" | "LaunchByPtr" => Launching(LaunchStep::LaunchConfigured),
            "GetKernel" => GetKernel,
            "FuncSetAttribute" => SetAttribute,
            "KernelSetAttributeForDevice" => SetDriverAttribute,
            "MemcpyToSymbol" | "MemcpyToSymbolAsync" => Symbol { symbol: 0, length: Some(2) },
            "MemcpyFromSymbol" | "MemcpyFromSymbolAsync" => Symbol { symbol: 1, length: Some(2) },
            "GraphAddMemcpyNodeToSymbol" => Symbol { symbol: 4, length: Some(6) },
            "GraphAddMemcpyNodeFromSymbol" => Symbol { symbol: 5, length: Some(6) },
            "GetSymbolAddress" | "GetSymbolSize" => Symbol { symbol: 1, length: None },
            "Malloc" | "MallocHost" | "MallocManaged" | "EventCreate" | "StreamCreate" => {
                Writes { length: None }
            }
            "Memcpy" | "MemcpyAsync" | "Memset" => Writes { length: Some(2) },
            "RegisterFatBinary" | "RegisterFatBinaryEnd" | "EventRecord" | "GetLastError" => Harmless,
            _ => Register(Registrar::ALL.iter().find(|registrar| registrar.function == name)?),
        })
    }

    /// Whether its callers launch, copy or opt in.
    pub fn is_request(self) -> bool {
        !matches!(self, Self::Register(_) | Self::Writes { .. } | Self::Harmless)
    }

    /// Whether a file that calls it is worth tracing.
    pub fn is_traced(self) -> bool {
        self.is_request() || matches!(self, Self::Register(_))
    }
}

/// As the programmer wrote it: a stream for each thread adds a suffix.
pub(super) fn plain_name(name: &str) -> &str {
    ["_ptsz", "_ptds", "_spt"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name)
}

fn stem(name: &str) -> Option<&str> {
    let name = name.strip_prefix("__").unwrap_or(name);
    name.strip_prefix("cuda").or_else(|| name.strip_prefix("hip")).map(plain_name)
}

/// Whether it is one of the runtime's C++ templates, which only pass their arguments on.
pub(super) fn is_wrapper(name: &str) -> bool {
    let rest = name.strip_prefix("_Z").map(|rest| rest.trim_start_matches('L')).unwrap_or_default();
    let (digits, rest) = rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count());
    digits
        .parse()
        .ok()
        .and_then(|length| RuntimeFunction::named(rest.get(..length)?))
        .is_some_and(RuntimeFunction::is_request)
}

pub(super) fn is_stub(name: &str) -> bool {
    name.contains("_device_stub_")
}

/// Whether it is a small function of the runtime's headers that arguments pass through.
pub(super) fn is_helper(name: &str) -> bool {
    constructs_dim3(name) || name.contains("__cudaAddressOf") || name.starts_with("_ZL10cudaMallocI")
}

pub(super) fn constructs_dim3(name: &str) -> bool {
    name.starts_with("_ZN4dim3C")
}
