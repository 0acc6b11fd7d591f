//! The two sides of an offload program: what the host registers and maps, and what the device has.

pub mod device;
mod embedded;
pub mod entry;
pub mod host;
pub mod layout;
mod map_type;
pub mod names;
mod native;
mod regions;
pub mod runtime_calls;
mod table;

use serde::{Deserialize, Serialize};

use super::Fact;
use crate::analysis::ModuleContext;
use crate::llvm::ModuleHandle;
use crate::model::Gap;
use device::Device;
pub(super) use embedded::embedded_images;
use host::Host;
pub use map_type::MapType;
pub use native::{NativeSide, of_machine_code};
pub use regions::HostRegions;
pub use runtime_calls::RuntimeCalls;

#[derive(Default, Serialize, Deserialize)]
pub enum Side {
    /// It has nothing to do with offloading, but may define what an offloading file uses.
    #[default]
    Neither,
    Host(Box<Host>),
    Device(Box<Device>),
}

/// It holds nothing. A lint that judges what the host registers or maps asks for it, to be told
/// what machine code does not show of that.
#[derive(Default, Serialize, Deserialize)]
pub struct HostDetail;

impl Fact for HostDetail {
    fn gather(_: &ModuleContext) -> Self {
        Self
    }
}

impl Side {
    pub fn as_host(&self) -> Option<&Host> {
        if let Self::Host(host) = self { Some(host) } else { None }
    }

    /// Whether it registers anything, or is device code.
    pub fn is_present(&self) -> bool {
        match self {
            Self::Neither => false,
            Self::Host(host) => !host.registrations.entries.is_empty(),
            Self::Device(_) => true,
        }
    }
}

pub(super) fn is_device(cx: &ModuleContext) -> bool {
    cx.triple().is_gpu() || cx.triple().is_amd_spirv() || cx.module.flag("openmp-device").is_some()
}

impl Fact for Side {
    fn gather(cx: &ModuleContext) -> Self {
        if table::has_unknown_row(cx.module) {
            cx.gap(Gap::input("some rows of `!omp_offload.info`", "irlint does not know their kind"));
        }
        if is_device(cx) {
            let (module, triple, history) = (cx.module, cx.triple(), cx.compilation.history);
            let mut device = match cx.compilation.outlasts_facts.then(|| ModuleHandle::new(module)).flatten()
            {
                Some(handle) => Device::gather_lazily(module, triple, history, move || {
                    handle.with(device::read_references).expect("the module outlasts its facts")
                }),
                None => Device::gather(module, triple, history),
            };
            device.awaits_lto = !cx.is_final();
            Self::Device(Box::new(device))
        } else {
            Host::gather(cx).map_or(Self::Neither, |host| Self::Host(Box::new(host)))
        }
    }
}
