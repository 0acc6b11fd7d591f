//! The two halves of an offload program: what the host registers and maps, and what the device has.

pub mod contract;
pub mod device;
mod embedded;
pub mod entry;
pub mod host;
pub mod names;
mod native;
mod table;

use serde::{Deserialize, Serialize};

use crate::subject::Subject;
pub use contract::Contract;
use device::Device;
pub use embedded::embedded_images;
use host::Host;
pub use native::of_machine_code;

#[derive(Default, Serialize, Deserialize)]
pub enum Half {
    /// It has nothing to do with offloading, but may define what an offloading file uses.
    #[default]
    Neither,
    Host(Box<Host>),
    Device(Box<Device>),
}

impl Half {
    /// Whether it registers anything, or is device code.
    pub fn is_present(&self) -> bool {
        match self {
            Self::Neither => false,
            Self::Host(host) => !host.registrations.entries.is_empty(),
            Self::Device(_) => true,
        }
    }

    pub fn gather(subject: &Subject, is_device: bool) -> Self {
        if is_device {
            let history = subject.setting.history;
            Self::Device(Box::new(Device::gather(subject.module, subject.triple(), history)))
        } else {
            Host::gather(subject).map_or(Self::Neither, |host| Self::Host(Box::new(host)))
        }
    }
}
