//! Where a backend's calling convention puts the values of a probe.

use std::ffi::c_void;

use serde::{Deserialize, Serialize};

use super::ffi::{self, LocationSink, RawLocation, RawRole};
use super::{Machine, OwnedModule};
use crate::model::to_text;

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub struct MachineRegister {
    pub name: String,
    /// Registers that overlap share a unit.
    pub units: Vec<u32>,
}

impl MachineRegister {
    pub fn overlaps(&self, other: &Self) -> bool {
        self.units.iter().any(|unit| other.units.contains(unit))
    }
}

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize)]
pub enum Location {
    Register(MachineRegister),
    /// From the start of the arguments on the stack.
    Stack(i64),
}

/// What instruction selection made of a function that stores its arguments, makes one call, and stores the result.
#[derive(Default)]
pub struct LocatedValues {
    /// The address of each store, with each place that its value comes from, and the bytes of that place.
    pub stored: Vec<(u64, Location, u64)>,
    /// Each register that the call uses, with the address that its value was loaded from, or zero.
    pub passed: Vec<(u64, MachineRegister)>,
    /// The registers that the function stores among its arguments on the stack, each with the offset and its bytes.
    pub spilled: Vec<(MachineRegister, i64, u64)>,
    /// A bit for each register that the call leaves as it was.
    pub preserved: Vec<u32>,
    /// The bytes that the callee takes off the stack.
    pub popped: i64,
}

impl Machine {
    /// None if the backend has no such instruction selection. LLVM aborts on what it cannot select.
    pub fn locate_values(&self, mut probe: OwnedModule) -> Option<LocatedValues> {
        unsafe extern "C" fn receive(state: *mut c_void, raw: RawLocation) {
            // SAFETY: `state` is the result below, and the shim lends the name and the units.
            let (found, name, units) = unsafe {
                let units = (raw.unitCount > 0).then(|| std::slice::from_raw_parts(raw.units, raw.unitCount));
                (&mut *state.cast::<LocatedValues>(), raw.name.get(), units.unwrap_or_default().to_vec())
            };
            let register = MachineRegister { name: to_text(name).to_lowercase(), units };
            match raw.role {
                RawRole::Stored if name.is_empty() => {
                    found.stored.push((raw.address, Location::Stack(raw.offset), raw.size))
                }
                RawRole::Stored => found.stored.push((raw.address, Location::Register(register), raw.size)),
                RawRole::Passed => found.passed.push((raw.address, register)),
                RawRole::Spilled => found.spilled.push((register, raw.offset, raw.size)),
                RawRole::Preserved => found.preserved = register.units,
                RawRole::Popped => found.popped = raw.offset,
            }
        }
        self.adopt(&mut probe, "");
        let mut found = LocatedValues::default();
        let sink = LocationSink { state: (&raw mut found).cast(), receive: Some(receive) };
        // SAFETY: the probe is ours, and is dropped afterwards; the result outlives the call.
        unsafe { ffi::irlint_locate_values(self.view().raw(), probe.view().raw(), sink) }.then_some(found)
    }
}
